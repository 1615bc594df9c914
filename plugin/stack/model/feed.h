/* Feeding windows and digests to a stack model, in order. */
#ifndef PTRAIL_STACK_MODEL_FEED_H
#define PTRAIL_STACK_MODEL_FEED_H

#include "stack/model/model.h"

/* How the stack behaved while some items ran. */
struct ptrail_stack_summary {
    int64_t least_depth, greatest_depth;
    /* That whose code ran at the least depth, if any did. */
    const struct ptrail_function *outer_function;
    bool has_more_outer_functions;
    bool has_unusual;
    bool loses_depth; /* by a gap or a switch of stacks */
};

struct ptrail_feed {
    struct ptrail_stack_model model;
    uint64_t first_id, end_id;                    /* of what the visitor is to see */
    const struct ptrail_visitor *waiting_visitor; /* until `first_id` is reached; may be null */
    struct ptrail_stack_summary *summary;         /* if set, legs are added to it */
};

struct ptrail_error *ptrail_feed_window(struct ptrail_feed *feed, size_t index);

/* The digest is not abandoned, and lies within the visitor's ids. `end_window` comes after it. */
struct ptrail_error *ptrail_feed_digest(struct ptrail_feed *feed,
                                        const struct ptrail_digest *digest, size_t end_window);

#endif
