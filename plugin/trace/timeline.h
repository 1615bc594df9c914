/* The time of each item of one window.
 *
 * Between two clock readings with tracing on throughout, items are spread evenly. Where tracing
 * stopped in between, or no reading follows, an item is given one TSC tick and the rest of the time
 * goes to the stop. So time never decreases, and never passes the next reading. */
#ifndef PTRAIL_TRACE_TIMELINE_H
#define PTRAIL_TRACE_TIMELINE_H

#include "trace/index.h"
#include "trace/window.h"

struct ptrail_pace {
    uint64_t first_id;
    struct ptrail_time time; /* of that item */
    double ns_per_item;
};

/* A zeroed one knows no time. */
struct ptrail_timeline {
    PTRAIL_ARRAY(struct ptrail_anchor) anchors; /* the window's own; its loader fills these in */
    PTRAIL_ARRAY(struct ptrail_pace) paces;
    size_t last_used;
};

struct ptrail_error *ptrail_timeline_build(struct ptrail_timeline *timeline,
                                           const struct ptrail_window *window,
                                           const struct ptrail_index *index,
                                           const struct ptrail_clock *clock, uint64_t origin_tsc);
bool ptrail_timeline_time(struct ptrail_timeline *timeline, uint64_t id, struct ptrail_time *time);
void ptrail_timeline_deinit(struct ptrail_timeline *timeline);

#endif
