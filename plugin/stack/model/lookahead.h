/* Looking ahead from the leg at which a model is arriving, for what registers would tell.
 *
 * Each look is bounded, and ends early at anything that it does not understand. It gives the same
 * answer in a digest as in the windows. */
#ifndef PTRAIL_STACK_MODEL_LOOKAHEAD_H
#define PTRAIL_STACK_MODEL_LOOKAHEAD_H

#include "stack/digest/digest.h"
#include "stack/walk.h"

enum { PTRAIL_LOOKAHEAD_CALLS = 64 };

/* A place in a window or in a digest. */
struct ptrail_walk_place {
    const struct ptrail_window *window;
    const struct ptrail_digest *digest;
    uint64_t first_id; /* of the digest */
    size_t end_window; /* the one that follows */
    /* The next block or entry. In a window, the marks from `mark` on may belong before it. */
    size_t index, mark;
};

/* What a walk has yet to see. */
struct ptrail_future {
    struct ptrail_thread *thread;
    struct ptrail_effects *effects;
    const struct ptrail_walk *walk;
    /* Sets `place` to the start of a digest that begins at that window, if there is one. */
    bool (*find_digest)(const void *context, size_t window, struct ptrail_walk_place *place);
    const void *context;
    struct ptrail_walk_place place;
    struct ptrail_window *spare; /* made when first needed; the walk destroys it */
};

struct ptrail_lookahead {
    struct ptrail_future *future;
    struct ptrail_walk_place place;
    struct ptrail_leg leg; /* its `end` is 0 once the look has ended */
    uint64_t id;           /* of the leg's first instruction */
    size_t depth;          /* of calls since the look began */
    uint64_t return_addresses[PTRAIL_LOOKAHEAD_CALLS];
};

void ptrail_lookahead_init(struct ptrail_lookahead *lookahead, struct ptrail_future *future,
                           const struct ptrail_leg *to);

/* Where the next return from a frame that is older than the look goes, or 0. */
struct ptrail_error *ptrail_lookahead_outer_return(struct ptrail_lookahead *lookahead,
                                                   uint64_t *address);

/* The first leg after a stub or the lazy binder. `callee->end` is 0 if it is not found. */
struct ptrail_error *ptrail_lookahead_callee(struct ptrail_future *future,
                                             const struct ptrail_leg *to, struct ptrail_leg *callee,
                                             uint64_t *id);

/* The id at which a signal handler that begins now returns to `address`, or PTRAIL_NO_ID. */
struct ptrail_error *ptrail_lookahead_resumption(struct ptrail_future *future, uint64_t address,
                                                 uint64_t *id);

#endif
