/* The stack model itself: what each arrival at a leg does to a thread's stack.
 *
 * It sees control flow and code, never registers or memory. Where those would be needed, it looks
 * ahead in the trace; what is still a guess then is recorded as one. The same blocks always give
 * the same stacks, wherever the walk began.
 *
 * Each of its files uses only those that come before it below. */
#ifndef PTRAIL_STACK_MODEL_MODEL_H
#define PTRAIL_STACK_MODEL_MODEL_H

#include "stack/model/boundaries.h"
#include "stack/model/lookahead.h"

#define PTRAIL_FOLLOWING_CALLS "Following calls" /* as a task whose progress is reported */

enum { PTRAIL_KEPT_TAIL_CALLS = 8 };

struct ptrail_stack {
    struct ptrail_frame *top; /* null only before the first block */
    int64_t depth;
    uint64_t id;
    /* Unless it is 0: one of several frames resumed here, and the trace does not say which. Older
     * frames from `doubt_depth` up may be other calls, and below `agreed_depth` other functions. */
    uint64_t doubt_id;
    int64_t doubt_depth, agreed_depth;
    /* The thread's generated code calls or leaves functions by jumps, as Java's does. So frames
     * that seem to wait in such code may be gone. */
    bool doubts_generated_code;
};

static inline bool ptrail_stack_doubts(const struct ptrail_stack *stack,
                                       const struct ptrail_frame *frame, int64_t depth) {
    uint64_t id = ptrail_frame_called(frame)->entered_id;
    return stack->doubt_id && depth >= stack->doubt_depth &&
           (id < stack->doubt_id || id == PTRAIL_NO_ID);
}

/* What the marks since the last leg said. */
enum ptrail_seen {
    PTRAIL_SAW_DISABLE = 1,
    PTRAIL_SAW_INTERRUPTION = 2, /* at `interrupted_address` */
    PTRAIL_SAW_GAP = 4,
    PTRAIL_SAW_NO_CODE = 8, /* the gap began where code is missing */
    PTRAIL_SAW_TRANSACTION = 16,
    PTRAIL_SAW_ABORT = 32,
    PTRAIL_SAW_UNTRACED_CODE = 64,    /* a branch led out of the address filters */
    PTRAIL_SAW_UNCOUNTED_CALLS = 128, /* in a recursion that leaves no packets */
};

/* Where an exception came from, for a cleanup that passes it on. */
struct ptrail_throw {
    uint64_t site, id;
    uint64_t landed_in; /* the entered id of that frame */
};

/* All that a checkpoint keeps. */
struct ptrail_stack_model_state {
    struct ptrail_stack stack;
    PTRAIL_ARRAY(struct ptrail_stack) suspended; /* oldest first */
    bool may_lack_stacks; /* coroutines may have been suspended where the trace does not show it */
    struct ptrail_stack transaction; /* as it was when one began */
    struct ptrail_leg previous;      /* zeroed before the first */
    uint64_t previous_id;            /* of its last instruction */
    uint64_t stub_site;              /* the jump that led into a stub */
    uint64_t interrupted_address;
    uint64_t stack_load_id; /* just after a conditional branch that followed a load, or 0 */
    unsigned seen;          /* enum ptrail_seen */
    /* The innermost call into untraced code, while that code runs. Either may be 0. */
    uint64_t untraced_site, untraced_return_address;
    bool has_jumped_out; /* the top frame went there by a jump */
    uint64_t failed_search_id;
    uint64_t guesses; /* how often a frame has gone on with callers that are only presumed */
    struct ptrail_throw throws[4]; /* newest first; a cleanup may throw and catch others */
};

struct ptrail_stack_model {
    struct ptrail_walk walk; /* comes first, so that a visitor's pointer leads back here */
    struct ptrail_stack_model_state state;
    struct ptrail_visitor visitor;
    struct ptrail_effects *effects;
    struct ptrail_frame_pool *pool;
    struct ptrail_boundaries *boundaries; /* of the present group */
    const struct ptrail_space *last_space;
    struct ptrail_future future;
    bool saw_unusual;
    bool lost_depth; /* depths before and after do not compare */
    PTRAIL_ARRAY(const struct ptrail_frame *) scratch;
};

/* For the visitors that need more than walk.h shows. */
static inline const struct ptrail_stack *ptrail_walk_stack(const struct ptrail_walk *walk) {
    return &((const struct ptrail_stack_model *)walk)->state.stack;
}

/* changes.c: changing the stack and telling the visitor. */
struct ptrail_error *ptrail_stack_model_announce(struct ptrail_stack_model *model,
                                                 const struct ptrail_frame *end);
/* Tells the visitor that all frames leave, and keeps them. */
struct ptrail_error *ptrail_stack_model_dismiss(struct ptrail_stack_model *model,
                                                enum ptrail_exit exit);
/* Tells the visitor that the stack stops running, and that it runs again. */
struct ptrail_error *ptrail_stack_model_tell_suspension(struct ptrail_stack_model *model);
struct ptrail_error *ptrail_stack_model_tell_resumption(struct ptrail_stack_model *model);
/* Pops frames and boundaries until `frame`, which may be null, is the top. */
struct ptrail_error *ptrail_stack_model_pop_to(struct ptrail_stack_model *model,
                                               const struct ptrail_frame *frame,
                                               enum ptrail_exit exit);
struct ptrail_error *ptrail_stack_model_flag_top(struct ptrail_stack_model *model,
                                                 enum ptrail_frame_flag flag);
struct ptrail_error *ptrail_stack_model_unusual(struct ptrail_stack_model *model,
                                                struct ptrail_unusual_event unusual);
/* How many frames a search may look at. Those that succeed pop what they pass, and those that fail
 * use up the allowance, so the total stays linear. */
static inline uint64_t ptrail_stack_model_search_limit(const struct ptrail_stack_model *model) {
    return 256 + model->walk.id - model->state.failed_search_id;
}

bool ptrail_stack_model_state_copy(const struct ptrail_stack_model_state *state,
                                   struct ptrail_stack_model_state *copy);
void ptrail_stack_model_state_deinit(struct ptrail_stack_model_state *state,
                                     struct ptrail_frame_pool *pool);

static inline struct ptrail_walk *ptrail_stack_model_walk(struct ptrail_stack_model *model) {
    model->walk.depth = model->state.stack.depth;
    model->walk.last_id = model->state.previous_id;
    model->walk.stack = model->state.stack.id;
    return &model->walk;
}

static inline struct ptrail_error *ptrail_stack_model_tell_entry(struct ptrail_stack_model *model,
                                                                 const struct ptrail_frame *frame,
                                                                 bool is_new) {
    const struct ptrail_visitor *visitor = &model->visitor;
    if (!visitor->enter)
        return NULL;
    return visitor->enter(visitor->context, ptrail_stack_model_walk(model), frame, is_new);
}

static inline struct ptrail_error *ptrail_stack_model_tell_exit(struct ptrail_stack_model *model,
                                                                enum ptrail_exit exit) {
    const struct ptrail_visitor *visitor = &model->visitor;
    if (!visitor->leave)
        return NULL;
    return visitor->leave(visitor->context, ptrail_stack_model_walk(model), exit);
}

/* Takes over a reference to `top`. */
static inline void ptrail_stack_model_set_top(struct ptrail_stack_model *model,
                                              struct ptrail_frame *top) {
    ptrail_frame_release(model->pool, model->state.stack.top);
    model->state.stack.top = top;
}

/* Also when a transaction passes a boundary or changes stacks, which an abort could not undo. Its
 * abort then counts as a gap. */
static inline void ptrail_stack_model_forget_transaction(struct ptrail_stack_model *model) {
    ptrail_frame_release(model->pool, model->state.transaction.top);
    model->state.transaction.top = NULL;
}

/* The top is a frame, not a boundary. */
static inline struct ptrail_error *ptrail_stack_model_pop(struct ptrail_stack_model *model,
                                                          enum ptrail_exit exit) {
    struct ptrail_stack *stack = &model->state.stack;
    PTRAIL_TRY(ptrail_stack_model_tell_exit(model, exit));
    ptrail_stack_model_set_top(model, ptrail_frame_retain(ptrail_frame_below(stack->top)));
    stack->depth--;
    return NULL;
}

/* entries.c: frames that begin. */

/* Gives `frame` its function and entered id, and pushes it. */
struct ptrail_error *ptrail_stack_model_enter(struct ptrail_stack_model *model,
                                              const struct ptrail_leg *to,
                                              struct ptrail_frame frame);
struct ptrail_error *ptrail_stack_model_tail_call(struct ptrail_stack_model *model,
                                                  const struct ptrail_leg *to);

/* boundary.c: going on where the caller is unknown. */

struct ptrail_error *ptrail_stack_model_cross_gap(struct ptrail_stack_model *model,
                                                  const struct ptrail_leg *to);
/* The stack is empty. */
struct ptrail_error *ptrail_stack_model_begin_stack(struct ptrail_stack_model *model,
                                                    const struct ptrail_leg *to, bool has_callers);

enum ptrail_revealed_by {
    PTRAIL_REVEALED_BY_RETURN,
    PTRAIL_REVEALED_BY_UNTRACED_RETURN,
    PTRAIL_REVEALED_BY_UNWIND,
    PTRAIL_REVEALED_BY_SIGNAL_RETURN,
};

/* The top is a boundary. `match` is the presumed frame that resumes, if it is known already. */
struct ptrail_error *ptrail_stack_model_reveal(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to,
                                               const struct ptrail_frame *match,
                                               enum ptrail_revealed_by by);

/* nonlocal.c: a return or an indirect jump into some other frame than the caller. */

/* Whether the previous leg jumps soon after a load of the stack pointer in an earlier block. */
static inline bool ptrail_stack_model_has_loaded_stack(const struct ptrail_stack_model *model) {
    enum { SOON = 16 };
    const struct ptrail_stack_model_state *state = &model->state;
    return state->stack_load_id && model->walk.id - state->stack_load_id <= SOON &&
           state->previous.effect.branch == PTRAIL_BRANCH_INDIRECT_JUMP;
}

struct ptrail_error *ptrail_stack_model_nonlocal_return(struct ptrail_stack_model *model,
                                                        const struct ptrail_leg *to);

/* untraced.c: code that address filters keep out of the trace. */

/* The previous leg has branched into such code. */
struct ptrail_error *ptrail_stack_model_enter_untraced(struct ptrail_stack_model *model);
struct ptrail_error *ptrail_stack_model_leave_untraced(struct ptrail_stack_model *model,
                                                       const struct ptrail_leg *to);

/* branches.c: calls, returns and jumps. */

struct ptrail_error *ptrail_stack_model_follow(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to);

/* marks.c: signals, transactions, and whatever else marks say. */

struct ptrail_error *ptrail_stack_model_mark(struct ptrail_stack_model *model,
                                             const struct ptrail_mark *mark);
struct ptrail_error *ptrail_stack_model_resume(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to);
/* Control has reached `address`, and nothing has run there. */
struct ptrail_error *ptrail_stack_model_stop_at(struct ptrail_stack_model *model, uint64_t address);

/* Control arrives at `to`. The caller then sets the state's previous leg. */
static inline struct ptrail_error *ptrail_stack_model_arrive(struct ptrail_stack_model *model,
                                                             const struct ptrail_leg *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    bool is_plain =
        !state->seen && state->previous.end && state->previous.effect.kind <= PTRAIL_EFFECT_RETURN;
    return is_plain ? ptrail_stack_model_follow(model, to) : ptrail_stack_model_resume(model, to);
}

#endif
