/* Stacks as lists of counted frames, innermost first. A checkpoint is one more reference, so it
 * costs nothing however deep the stack is. A frame that is shared never changes. */
#ifndef PTRAIL_STACK_MODEL_FRAME_H
#define PTRAIL_STACK_MODEL_FRAME_H

#include "stack/effects.h"
#include "stack/walk.h"

enum ptrail_frame_flag {
    /* It, or the frame that it replaced, interrupted its caller, which resumes at `site`. */
    PTRAIL_FRAME_INTERRUPTS = 1,
    PTRAIL_FRAME_RETURNED = 2, /* a signal handler, now on its way to the sigreturn call */
    PTRAIL_FRAME_CALLED_SETJMP = 4,
    PTRAIL_FRAME_PRESUMED = 8, /* taken for the same call as one before a gap */
    PTRAIL_FRAME_STUB = 16,    /* its callee could not be foreseen */
    /* Frames that the trace does not show may lie between it and its caller. With the second flag,
     * they are of untraced code, and `site` and `return_address` are those of the call into that.
     */
    PTRAIL_FRAME_HIDES_CALLERS = 32,
    PTRAIL_FRAME_FROM_UNTRACED = 64,
};

/* Stands where a caller is unknown. It is a frame with no function, whose `caller`, `site` and
 * `return_address` are what they presumably are, going by the stack before a gap.
 *
 * Unlike frames, boundaries gain facts as the first walk goes on. No walk's frames depend on those,
 * so every walk builds the same stacks. Each pointer in one is a counted reference, and the last
 * reference to a boundary is always that of boundaries.h. */
struct ptrail_boundary {
    struct ptrail_frame frame;
    uint64_t since_id; /* from here on, the frames above it are known */
    /* What a later return showed, and where in it or 0. Its own caller is the next boundary. */
    struct ptrail_frame *revealed;
    uint64_t revealed_site, revealed_resume_address;
    uint64_t revealed_doubt_id;        /* before this id, it may be another coroutine's frame */
    struct ptrail_boundary *successor; /* took its place after a gap */
    bool revealed_is_new;              /* it is none of the presumed frames */
    bool revealed_skips;               /* unknown frames may come before it */
    bool revealed_by_signal;           /* a signal's return showed it */
    bool presumed_skips;               /* unknown frames may come before the presumed ones */
};

/* A zeroed pool is empty. Ending its arena ends all frames. */
struct ptrail_frame_pool {
    struct ptrail_frame *unused;
    struct ptrail_boundary *unused_boundaries;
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

/* Where the caller of a frame that was really called goes on, or 0. */
static inline uint64_t ptrail_frame_resume_address(const struct ptrail_frame *called) {
    return called->flags & PTRAIL_FRAME_INTERRUPTS ? called->site : called->return_address;
}

/* The next frame or boundary on the real stack, or null. */
static inline struct ptrail_frame *ptrail_frame_below(const struct ptrail_frame *frame) {
    return ptrail_frame_called(frame)->caller;
}

/* Whether code of `function` may be running in `frame`. */
static inline bool ptrail_frame_runs(const struct ptrail_frame *frame,
                                     const struct ptrail_function *function) {
    return frame->function && ptrail_function_may_run(frame->function, function);
}

#endif
