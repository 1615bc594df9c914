/* Looking ahead from the block at which a model is arriving, for what registers would tell.
 *
 * Each look is bounded, and ends early at anything that it does not understand. */
#ifndef PTRAIL_STACK_LOOKAHEAD_H
#define PTRAIL_STACK_LOOKAHEAD_H

#include "stack/model.h"

enum { PTRAIL_LOOKAHEAD_CALLS = 64 };

struct ptrail_lookahead {
    struct ptrail_stack_model *model;
    struct ptrail_window_place place;
    const struct ptrail_block *block; /* null once the look has ended */
    struct ptrail_block_facts facts;
    uint64_t id;     /* of the block's first instruction */
    unsigned budget; /* in blocks */
    size_t depth;    /* of calls since the look began */
    uint64_t return_addresses[PTRAIL_LOOKAHEAD_CALLS];
};

void ptrail_lookahead_init(struct ptrail_lookahead *lookahead, struct ptrail_stack_model *model,
                           const struct ptrail_arrival *to);

/* Where the next return from a frame that is older than the look goes, or 0. */
struct ptrail_error *ptrail_lookahead_outer_return(struct ptrail_lookahead *lookahead,
                                                   uint64_t *address);

/* The first block after a stub or the lazy binder. `callee->block` is null if it is not found. */
struct ptrail_error *ptrail_lookahead_callee(struct ptrail_stack_model *model,
                                             const struct ptrail_arrival *to,
                                             struct ptrail_arrival *callee, uint64_t *id);

/* The id at which a signal handler that begins now returns to `address`, or PTRAIL_NO_ID. */
struct ptrail_error *ptrail_lookahead_resumption(struct ptrail_stack_model *model, uint64_t address,
                                                 uint64_t *id);

#endif
