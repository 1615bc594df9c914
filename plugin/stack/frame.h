/* Stacks as lists of counted frames, innermost first. A checkpoint is one more reference, so it
 * costs nothing however deep the stack is. A frame that is shared never changes. */
#ifndef PTRAIL_STACK_FRAME_H
#define PTRAIL_STACK_FRAME_H

#include "stack/walk.h"

enum ptrail_frame_flag {
    /* It, or the frame that it replaced, interrupted its caller, which resumes at `site`. */
    PTRAIL_FRAME_INTERRUPTS = 1,
    PTRAIL_FRAME_RETURNED = 2, /* a signal handler, now on its way to the sigreturn call */
    PTRAIL_FRAME_CALLED_SETJMP = 4,
    PTRAIL_FRAME_PRESUMED = 8, /* taken for the same call as one before a gap */
    PTRAIL_FRAME_STUB = 16,    /* its callee could not be foreseen */
};

/* Stands where a caller is unknown. It is a frame with no function, whose `caller`, `site` and
 * `return_address` are what they presumably are, going by the stack before a gap.
 *
 * Boundaries live as long as their pool. Unlike frames they gain facts, as the first walk goes on;
 * no walk's frames depend on those, so every walk builds the same stacks. */
struct ptrail_boundary {
    struct ptrail_frame frame;
    uint64_t since_id; /* from here on, the frames above it are known */
    /* What a later return showed, and where in it or 0. Its own caller is the next boundary. */
    struct ptrail_frame *learnt;
    uint64_t learnt_site;
    uint64_t learnt_doubt_id;          /* before this id, it may be another coroutine's frame */
    struct ptrail_boundary *successor; /* took its place after a gap */
    bool learnt_is_new;                /* it is none of the presumed frames */
    bool learnt_skips;                 /* an unwind showed it, and may have passed others */
    bool learnt_by_signal;             /* a signal's return showed it */
    bool presumed_skips;               /* unknown frames may come before the presumed ones */
    bool follows_gap;
};

/* A zeroed pool is empty. Ending its arena ends all frames. */
struct ptrail_frame_pool {
    struct ptrail_frame *unused;
    struct ptrail_arena arena;
};

static inline struct ptrail_frame *ptrail_frame_retain(struct ptrail_frame *frame) {
    if (frame)
        frame->references++;
    return frame;
}

static inline void ptrail_frame_release(struct ptrail_frame_pool *pool,
                                        struct ptrail_frame *frame) {
    while (frame && --frame->references == 0) {
        struct ptrail_frame *caller = frame->caller;
        frame->caller = pool->unused;
        pool->unused = frame;
        frame = caller;
    }
}

/* A frame like `model`, which hands over a reference to its caller. Null if memory runs out. */
static inline struct ptrail_frame *ptrail_frame_create(struct ptrail_frame_pool *pool,
                                                       struct ptrail_frame model) {
    struct ptrail_frame *frame = pool->unused;
    if (frame)
        pool->unused = frame->caller;
    else if (!(frame = ptrail_arena_allocate(&pool->arena, sizeof *frame)))
        return NULL;
    *frame = model;
    frame->references = 1;
    return frame;
}

static inline struct ptrail_boundary *ptrail_as_boundary(const struct ptrail_frame *frame) {
    return frame && !frame->function ? (struct ptrail_boundary *)frame : NULL;
}

/* The `tail_calls` frames below one are those that it replaced. The last was really called. */
static inline struct ptrail_frame *ptrail_frame_called(const struct ptrail_frame *frame) {
    for (unsigned count = frame->tail_calls; count; count--)
        frame = frame->caller;
    return (struct ptrail_frame *)frame;
}

/* The next frame or boundary on the real stack, or null. */
static inline struct ptrail_frame *ptrail_frame_below(const struct ptrail_frame *frame) {
    return ptrail_frame_called(frame)->caller;
}

/* Whether code of `function` may be running in `frame`. */
static inline bool ptrail_frame_runs(const struct ptrail_frame *frame,
                                     const struct ptrail_function *function) {
    const struct ptrail_function *own = frame->function;
    if (!own || own == function)
        return own;
    if (own->kind == PTRAIL_FUNCTION_UNBOUNDED && function->kind == PTRAIL_FUNCTION_UNBOUNDED)
        return own->module == function->module;
    return (function->possible_owner && function->possible_owner == own->address) ||
           (own->possible_owner && own->possible_owner == function->address);
}

#endif
