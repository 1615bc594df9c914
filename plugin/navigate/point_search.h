/* Finding the runs of given instructions, a window at a time. search.h builds on this.
 *
 * Groups of windows in which none of their functions ran are passed over. The others are scanned on
 * all cores for the windows that have a hit, and only those are read block by block. */
#ifndef PTRAIL_NAVIGATE_POINT_SEARCH_H
#define PTRAIL_NAVIGATE_POINT_SEARCH_H

#include "navigate/query.h"

/* A zeroed one has not begun. */
struct ptrail_point_search {
    struct ptrail_window *window;
    size_t first_window, end_window; /* those that are left */
    size_t windows_read;
    uint8_t *verdicts;     /* by window; null until the first scan */
    size_t scanned_groups; /* in the latest scan */
    PTRAIL_ARRAY(const struct ptrail_function *) functions; /* in which a point has run */
};

void ptrail_point_search_deinit(struct ptrail_point_search *search);

/* Adds the hits of the next window that has any, in ascending order. It adds none if there are no
 * more, and looks no further than the window that holds `last_id`. */
struct ptrail_error *ptrail_point_search_next(struct ptrail_point_search *search,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *thread,
                                              const struct ptrail_query *query, uint64_t last_id,
                                              struct ptrail_hits *hits);

#endif
