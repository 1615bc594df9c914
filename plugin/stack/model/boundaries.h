/* The boundaries that were made in one group of windows. Each walk must meet those that the first
 * one made, as they hold what it revealed.
 *
 * A trace can have millions of gaps. So a group with many boundaries is thinned out to those that
 * some stack still leads to, and the others are made again before the next walk through it. */
#ifndef PTRAIL_STACK_MODEL_BOUNDARIES_H
#define PTRAIL_STACK_MODEL_BOUNDARIES_H

#include "stack/model/frame.h"

/* A zeroed one is empty. */
struct ptrail_boundaries {
    struct ptrail_map by_key; /* holds a reference to each, but those with none are unused */
    bool is_thinned;
};

/* Makes the boundary, like `model`, unless there is one for `key`. Null if memory runs out. */
struct ptrail_boundary *ptrail_boundaries_find(struct ptrail_boundaries *boundaries,
                                               struct ptrail_frame_pool *pool, uint64_t key,
                                               const struct ptrail_boundary *model);

/* Does nothing if there are only a few. Gives false if memory runs out. */
bool ptrail_boundaries_thin(struct ptrail_boundaries *boundaries, struct ptrail_frame_pool *pool);

#endif
