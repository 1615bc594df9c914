/* The stack model as a stream: frames that begin and end, and the blocks that ran in between.
 *
 * Frames nest strictly, and each one that is announced also leaves, so a visitor can keep a plain
 * stack of its own. PLT stubs, lazy binding, retpolines and the return path of a signal are part of
 * the frame that they lead to or from. Cold parts, loops and inlined code make no frames.
 *
 * A walk starts anywhere at once, from a checkpoint. */
#ifndef PTRAIL_STACK_WALK_H
#define PTRAIL_STACK_WALK_H

#include "stack/history.h"
#include "trace/window.h"

/* Older suspended stacks are forgotten, and resume with unknown callers. */
enum { PTRAIL_MAX_SUSPENDED = 256 };

enum ptrail_entry {
    PTRAIL_ENTRY_CALL,
    PTRAIL_ENTRY_TAIL_CALL, /* in place of a frame that left with PTRAIL_EXIT_TAIL_CALL */
    PTRAIL_ENTRY_SIGNAL,
    PTRAIL_ENTRY_INTERRUPT, /* or a fault, in a trace that has the kernel */
    PTRAIL_ENTRY_START,     /* of a program or a coroutine: nothing called it */
    PTRAIL_ENTRY_UNSEEN,    /* before the trace began, or in a gap */
};

enum ptrail_exit {
    PTRAIL_EXIT_RETURN,
    PTRAIL_EXIT_TAIL_CALL,
    PTRAIL_EXIT_UNWOUND,   /* by an exception, a longjmp, an aborted transaction or an exec */
    PTRAIL_EXIT_LOST,      /* it ended in a gap */
    PTRAIL_EXIT_SUSPENDED, /* another stack runs; the frame may be announced again later */
    PTRAIL_EXIT_OPEN,      /* it is still there when the walk ends */
};

static inline bool ptrail_is_in_kernel(uint64_t address) {
    return address >> 63;
}

/* One call. Only what is listed first is for visitors, and only during their callback. */
struct ptrail_frame {
    const struct ptrail_function *function;
    /* The function's own first instruction, after any stub, or PTRAIL_NO_ID if that was not seen.
     * It tells calls apart, also across suspensions. */
    uint64_t entered_id;
    uint64_t site; /* an address in the instruction that led here, or 0 if unknown */
    uint8_t entry; /* enum ptrail_entry */

    uint8_t flags, tail_calls;
    uint32_t references;
    uint64_t return_address;
    struct ptrail_frame *caller;
};

enum ptrail_unusual_kind {
    PTRAIL_UNUSUAL_EXCEPTION, /* control arrives at a catch or a cleanup */
    PTRAIL_UNUSUAL_LONGJMP,
    PTRAIL_UNUSUAL_SIGNAL,
    PTRAIL_UNUSUAL_INTERRUPT,
    PTRAIL_UNUSUAL_SWITCH, /* to another stack */
    PTRAIL_UNUSUAL_ABORT,  /* of a transaction */
    PTRAIL_UNUSUAL_MISMATCHED_RETURN,
    PTRAIL_UNUSUAL_UNMAPPED, /* a branch to where there is no code */
};

/* Control went where calls and returns do not lead. */
struct ptrail_unusual_event {
    enum ptrail_unusual_kind kind;
    uint64_t id;       /* the first instruction at `to`; the branch itself if there is none */
    uint64_t from, to; /* for an unwind, `from` is in the call that threw or jumped */
    uint64_t cause_id; /* where that call was entered, or PTRAIL_NO_ID */
    const struct ptrail_space *from_space, *space; /* the second is that of `to` */
};

/* Where a walk stands during a callback. */
struct ptrail_walk {
    /* The next item: the first of a frame that begins, and one past the last of one that ends.
     * Event items between two instructions go with the frame of the one before. */
    uint64_t id;
    uint64_t instructions; /* how many of the thread's come before `id` */
    uint64_t last_id;      /* of the newest of those */
    /* Holds `id`, except when frames leave at the end of the walk: then it holds `id` - 1. */
    struct ptrail_window *window;
    /* Rises by one with a call, and compares only within one `stack` and between gaps. */
    int64_t depth;
    uint64_t stack; /* differs between the coroutines of a thread */
    /* A callback may set this. Calls that run deeper are then skipped where that is faster, as with
     * the option `skips_calls`. It is INT64_MAX at first. */
    int64_t deepest_wanted;
    bool stop; /* a callback sets this to end the walk soon; open frames still leave */
};

/* Instructions of the innermost frame, and of whole calls from it that are not announced. They are
 * counted from the start of the group of windows that begins at `group_id`. */
struct ptrail_skip {
    uint64_t group_id;
    uint32_t first, end;
};

/* Any callback may be null. An error from one ends the walk at once. */
struct ptrail_visitor {
    void *context;
    /* `is_new` is false for frames that began earlier, which come outermost first: those on the
     * stack when the walk begins, those of a resumed coroutine, and those with an unseen entry.
     * Outer frames that only later returns show are announced from the start. */
    struct ptrail_error *(*enter)(void *context, struct ptrail_walk *walk,
                                  const struct ptrail_frame *frame, bool is_new);
    struct ptrail_error *(*leave)(void *context, struct ptrail_walk *walk, enum ptrail_exit exit);
    /* Blocks that ran in the innermost frame, with consecutive ids from `walk->id` on. */
    struct ptrail_error *(*run)(void *context, struct ptrail_walk *walk,
                                const struct ptrail_block *const *blocks, size_t count);
    /* Every mark. After an error, frames that seem to have survived the gap stay. */
    struct ptrail_error *(*mark)(void *context, struct ptrail_walk *walk,
                                 const struct ptrail_mark *mark);
    /* Comes before the frames change. */
    struct ptrail_error *(*unusual)(void *context, struct ptrail_walk *walk,
                                    const struct ptrail_unusual_event *unusual);
    /* With this pair, a switch of stacks costs the same at any depth. The frames of `walk->stack`
     * do not leave when it is suspended, and are not announced again if the visitor has kept them.
     * It is the visitor's task to end those that never resume. */
    struct ptrail_error *(*suspend)(void *context, struct ptrail_walk *walk);
    struct ptrail_error *(*resume)(void *context, struct ptrail_walk *walk, bool *is_kept);
    struct ptrail_error *(*skip)(void *context, struct ptrail_walk *walk, struct ptrail_skip skip);
};

struct ptrail_walk_options {
    /* Items from `first_id` up to `end_id`, widened to whole blocks. An `end_id` of 0 is no end. */
    uint64_t first_id, end_id;
    bool timed; /* `walk->window` answers ptrail_window_time() */
    /* Leave out ordinary calls that return soon, and marks that do nothing to the stack, wherever
     * that is faster. `skip` tells of those calls. It excludes `timed` and a `run` callback. */
    bool skips_calls;
};

/* Does the work that the first walk over a thread needs. Call it before anything else decodes the
 * thread, as one pass then does both. */
struct ptrail_error *ptrail_walk_prepare(struct ptrail_history *history,
                                         struct ptrail_thread *thread);

/* Reports progress, and can be interrupted. Callbacks must not start another walk. */
struct ptrail_error *ptrail_walk_thread(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_walk_options *options,
                                        const struct ptrail_visitor *visitor);

/* The instruction that stands for an item: itself, else the last before it, else the first.
 * PTRAIL_NO_ID stands for the newest item. Fails for other ids outside the trace. */
struct ptrail_error *ptrail_instruction_near(struct ptrail_thread *thread, uint64_t id,
                                             uint64_t *instruction_id);

/* The innermost call that holds an item, for a walk over just that call: `first_id` is where its
 * frame is announced. It is the last of `level` frames. */
struct ptrail_call_span {
    const struct ptrail_function *function;
    uint64_t entered_id, first_id;
    size_t level;
};

struct ptrail_error *ptrail_call_span(struct ptrail_history *history, struct ptrail_thread *thread,
                                      uint64_t id, struct ptrail_call_span *span);

#endif
