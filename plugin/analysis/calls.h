/* A walk as people think of calls, which every view of a whole trace builds on.
 *
 * It adds three things to the stack model: what each call cost, a choice of calls to see, and tail
 * calls that stay inside their caller, so that a call costs the same however it was compiled. */
#ifndef PTRAIL_ANALYSIS_CALLS_H
#define PTRAIL_ANALYSIS_CALLS_H

#include "stack/walk.h"

/* After this many tail calls in a row, each further one replaces the one before. */
enum { PTRAIL_NESTED_TAIL_CALLS = 8, PTRAIL_PS_PER_NS = 1000 };

/* Times are in picoseconds, so that sums are exact and the shortest calls still differ. They and
 * `pauses` are 0 unless the walk is timed. The clock stands still while the debugger holds the
 * program. */
struct ptrail_cost {
    uint64_t instructions;
    uint64_t ps;
    uint64_t untraced_ps; /* the part of `ps` with tracing off, or in a gap */
    uint64_t pauses;      /* how often that happened */
};

static inline struct ptrail_cost ptrail_cost_sum(struct ptrail_cost a, struct ptrail_cost b) {
    return (struct ptrail_cost){a.instructions + b.instructions, a.ps + b.ps,
                                a.untraced_ps + b.untraced_ps, a.pauses + b.pauses};
}

static inline struct ptrail_cost ptrail_cost_less(struct ptrail_cost a, struct ptrail_cost b) {
    return (struct ptrail_cost){a.instructions - b.instructions, a.ps - b.ps,
                                a.untraced_ps - b.untraced_ps, a.pauses - b.pauses};
}

/* What calls are ranked by. */
static inline uint64_t ptrail_cost_weight(struct ptrail_cost cost, bool timed) {
    return timed ? cost.ps : cost.instructions;
}

/* For qsort(): the costlier comes first. */
static inline int ptrail_cost_order(struct ptrail_cost a, struct ptrail_cost b, bool timed) {
    uint64_t a_weight = ptrail_cost_weight(a, timed), b_weight = ptrail_cost_weight(b, timed);
    return (a_weight < b_weight) - (a_weight > b_weight);
}

struct ptrail_open_call {
    const struct ptrail_function *function;
    uint64_t entered_id, site; /* as in struct ptrail_frame */
    uint64_t first_id;         /* from which this walk has seen it */
    struct ptrail_cost start;  /* the walk's `now` at `first_id` */
    void *note;                /* the visitor's own; null at first */
    uint8_t entry;             /* enum ptrail_entry */
    bool is_new;               /* rather than resumed, or begun before the walk or in a gap */
};

/* Where a walk stands during a callback. */
struct ptrail_calls {
    PTRAIL_ARRAY(struct ptrail_open_call) open; /* outermost first */
    struct ptrail_walk *walk; /* null when calls that never resumed leave, after the walk */
    struct ptrail_cost now;   /* since a fixed point; not kept up for most blocks and marks */
    uint64_t origin_ps;       /* the recording's time when `now.ps` was 0 */
    uint64_t last_id;         /* of the newest instruction; set for `leave` */
};

static inline struct ptrail_open_call *ptrail_calls_top(const struct ptrail_calls *calls) {
    return &calls->open.items[calls->open.count - 1];
}

/* For a call that leaves: the id of its first instruction after any stub, or the first seen. */
static inline uint64_t ptrail_call_id(const struct ptrail_open_call *call,
                                      const struct ptrail_calls *calls) {
    return call->is_new && call->entered_id <= calls->last_id ? call->entered_id : call->first_id;
}

/* GCC may split the slow part off a function. It has the function's name, and is no second call. */
bool ptrail_is_split_part(const struct ptrail_function *function);

/* The innermost open call is the one that enters, leaves or runs. Any callback may be null. */
struct ptrail_call_visitor {
    void *context;
    struct ptrail_error *(*enter)(void *context, struct ptrail_calls *calls);
    struct ptrail_error *(*leave)(void *context, struct ptrail_calls *calls, enum ptrail_exit exit);
    struct ptrail_error *(*run)(void *context, struct ptrail_calls *calls,
                                const struct ptrail_block *const *blocks, size_t count);
    /* Tracing goes off or an error comes. `now` is kept up from here to the next block. Unless
     * the walk is timed or has a `run` callback, only the errors are sure to come. */
    struct ptrail_error *(*pause)(void *context, struct ptrail_calls *calls,
                                  const struct ptrail_mark *mark);
    /* The calls of a suspended coroutine stay open, and `now` stands still for them, so a switch
     * of stacks costs the same at any depth. Otherwise they leave, and are entered again. */
    bool keeps_suspended;
    /* The open calls stop running, or go on. */
    void (*suspend)(void *context, struct ptrail_calls *calls);
    void (*resume)(void *context, struct ptrail_calls *calls);
    /* For a walk that `skips_calls`. What it leaves out counts as the innermost call's own work. */
    struct ptrail_error *(*skip)(void *context, struct ptrail_calls *calls,
                                 struct ptrail_skip skip);
};

/* Which calls a walk sees. What is left out counts as its caller's own work. A zeroed selection
 * is every call of the thread. */
struct ptrail_selection {
    struct ptrail_walk_options walk;
    const struct ptrail_call_span *root; /* if set, only this call and those inside it */
    uint64_t most_levels;                /* 0 for no limit */
    /* If there are any, only the calls of these functions and those inside them. */
    const struct ptrail_function *const *roots;
    size_t root_count;
    /* If there are any, calls from other modules into other modules are left out. */
    const struct ptrail_module *const *modules;
    size_t module_count;
};

/* Whether a call is selected that has `level` selected calls around it, of which the innermost is
 * of `caller`. The selection has no `root`, or `level` is not 0. */
bool ptrail_selects(const struct ptrail_selection *selection, size_t level,
                    const struct ptrail_function *caller, const struct ptrail_function *function);

/* Costs are exact at the ends of a range of ids, though `run` sees whole blocks. */
struct ptrail_error *ptrail_walk_calls(struct ptrail_history *history, struct ptrail_thread *thread,
                                       const struct ptrail_selection *selection,
                                       const struct ptrail_call_visitor *visitor);

/* What a view must say about a thread: how many items are errors, and whether any has a time. */
struct ptrail_error *ptrail_count_errors(struct ptrail_thread *thread, uint64_t *count);
struct ptrail_error *ptrail_has_time(struct ptrail_thread *thread, bool *has_time);

#endif
