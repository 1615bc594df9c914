/* The time of each item of one window.
 *
 * Between two clock readings with tracing on throughout, items are spread evenly. Where tracing
 * stopped in between, or no reading follows, an item is given one TSC tick and the rest of the time
 * goes to the stop. So time never decreases, and never passes the next reading. */
#ifndef PTRAIL_TRACE_ITEM_TIMES_H
#define PTRAIL_TRACE_ITEM_TIMES_H

#include "trace/index.h"
#include "trace/window.h"

struct ptrail_time_range {
    uint64_t first_id;
    struct ptrail_time time; /* of that item */
    double ns_per_item;
};

/* A zeroed one knows no time. */
struct ptrail_item_times {
    PTRAIL_ARRAY(struct ptrail_anchor) anchors; /* the window's own; its loader fills these in */
    PTRAIL_ARRAY(struct ptrail_time_range) ranges;
    size_t last_used;
};

struct ptrail_error *ptrail_item_times_build(struct ptrail_item_times *item_times,
                                             const struct ptrail_window *window,
                                             const struct ptrail_index *index,
                                             const struct ptrail_clock *clock, uint64_t origin_tsc);
double ptrail_ns_since(const struct ptrail_clock *clock, uint64_t origin_ns, uint64_t tsc);
bool ptrail_item_times_time(struct ptrail_item_times *item_times, uint64_t id,
                            struct ptrail_time *time);
void ptrail_item_times_deinit(struct ptrail_item_times *item_times);

#endif
