/* Finding the items at which something happened, in either direction, a few at a time. */
#ifndef PTRAIL_NAVIGATE_SEARCH_H
#define PTRAIL_NAVIGATE_SEARCH_H

#include "stack/walk.h"

/* An instruction to look for. */
struct ptrail_point {
    uint64_t address;
    const struct ptrail_module *module; /* null for whatever is there */
    bool is_entry;                      /* of a function: a loop back to it does not count */
    uint32_t tag;                       /* the caller's */
};

struct ptrail_query {
    const struct ptrail_point *points; /* sorted by address */
    size_t point_count;
    bool unusual_events, errors;
    bool forwards;
    uint64_t first_id, end_id; /* no hit lies outside */
};

struct ptrail_hit {
    uint64_t id;
    const struct ptrail_space *space;
    const struct ptrail_point *point; /* null for a unusual event or an error */
    bool is_error;
    struct ptrail_unusual_event unusual;
};

/* Fill in the first three members of a zeroed one. It borrows the query's points. */
struct ptrail_search {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    struct ptrail_query query; /* its range shrinks as the search goes on */

    PTRAIL_ARRAY(struct ptrail_hit) hits; /* of one checkpoint interval */
    size_t taken;
    size_t blocks_checked;
    struct ptrail_map blocks; /* those that hold a point, by index */
    PTRAIL_ARRAY(const struct ptrail_block *) block_list;
};

void ptrail_search_deinit(struct ptrail_search *search);

/* The next hit, which lives until the next call, or null. An item is hit once at most. */
struct ptrail_error *ptrail_search_next(struct ptrail_search *search,
                                        const struct ptrail_hit **hit);

void ptrail_sort_points(struct ptrail_point *points, size_t count);

#endif
