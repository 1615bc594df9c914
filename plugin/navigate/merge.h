/* The hits of several threads in the order of time, as far as the clock can tell it. */
#ifndef PTRAIL_NAVIGATE_MERGE_H
#define PTRAIL_NAVIGATE_MERGE_H

#include "navigate/search.h"

struct ptrail_timed_hit {
    struct ptrail_hit hit;
    size_t lane;
    bool has_time;
    struct ptrail_time time;
    uint32_t cpu;
    bool order_is_unknown; /* it may as well lie on the other side of another thread's hit */
};

/* What one thread has given so far. With it, a later merge goes on where this one stopped. */
struct ptrail_lane_progress {
    bool has_hit;
    struct ptrail_timed_hit last;
};

struct ptrail_lane {
    struct ptrail_search search;
    struct ptrail_lane_progress *progress;
    struct ptrail_cursor *cursor;
    struct ptrail_timed_hit next;
    bool has_next, has_ended;
};

/* The lanes start zeroed but for their searches, which all go one way, and their progress. */
struct ptrail_merge {
    struct ptrail_lane *lanes;
    size_t count;
    bool timed; /* look up times even for a single lane */
};

void ptrail_merge_deinit(struct ptrail_merge *merge);

/* The next hit, which lives until the next call, or null. */
struct ptrail_error *ptrail_merge_next(struct ptrail_merge *merge,
                                       const struct ptrail_timed_hit **hit);

#endif
