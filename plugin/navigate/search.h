/* Finding the items at which something happened, in either direction, a few at a time. */
#ifndef PTRAIL_NAVIGATE_SEARCH_H
#define PTRAIL_NAVIGATE_SEARCH_H

#include "navigate/point_search.h"

/* Fill in the first three members of a zeroed one. It borrows the query's points. */
struct ptrail_search {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    struct ptrail_query query;

    /* Points and events are found apart, and merged. Each list has the nearest hit last. */
    struct ptrail_point_search point_search;
    struct ptrail_hits points, events;
    uint64_t passed_items; /* of the query's range, in which events have been looked for */
};

void ptrail_search_deinit(struct ptrail_search *search);

/* The next hit, which lives until the next call, or null. An item is hit once at most. */
struct ptrail_error *ptrail_search_next(struct ptrail_search *search,
                                        const struct ptrail_hit **hit);

void ptrail_sort_points(struct ptrail_point *points, size_t count);

#endif
