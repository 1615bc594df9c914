/* The stack model itself: what each arrival at a block does to a thread's stack.
 *
 * It sees control flow and code, never registers or memory. Where those would be needed, it looks
 * ahead in the trace; what is still a guess then is recorded as one. The same blocks always give
 * the same stacks, wherever the walk began. */
#ifndef PTRAIL_STACK_MODEL_H
#define PTRAIL_STACK_MODEL_H

#include "stack/frame.h"

enum {
    PTRAIL_KEPT_TAIL_CALLS = 8,
    PTRAIL_MAX_SUSPENDED = 256, /* older ones are forgotten, and resume with unknown callers */
};

struct ptrail_stack {
    struct ptrail_frame *top; /* null only before the first block */
    int64_t depth;
    uint64_t id;
    /* Unless it is 0: one of several frames resumed here, and the trace does not say which. Older
     * frames from `doubt_depth` up may be other calls, and below `agreed_depth` other functions. */
    uint64_t doubt_id;
    int64_t doubt_depth, agreed_depth;
};

static inline bool ptrail_stack_doubts(const struct ptrail_stack *stack,
                                       const struct ptrail_frame *frame, int64_t depth) {
    uint64_t id = ptrail_frame_called(frame)->entered_id;
    return stack->doubt_id && depth >= stack->doubt_depth &&
           (id < stack->doubt_id || id == PTRAIL_NO_ID);
}

/* What the marks since the last block said. */
enum ptrail_pause {
    PTRAIL_PAUSE_OFF = 1,
    PTRAIL_PAUSE_INTERRUPTED = 2, /* at `pause_address` */
    PTRAIL_PAUSE_GAP = 4,
    PTRAIL_PAUSE_NO_CODE = 8, /* the gap began where code is missing */
    PTRAIL_PAUSE_TRANSACTION = 16,
    PTRAIL_PAUSE_ABORT = 32,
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
    const struct ptrail_block *previous;
    struct ptrail_block_facts facts; /* of `previous` */
    uint64_t previous_id;            /* of its last instruction; kept only during a pause */
    uint64_t stub_site;              /* the jump that led into a stub */
    uint64_t pause_address;
    unsigned pause;
    uint64_t failed_search_id;
    struct ptrail_throw throws[4]; /* newest first; a cleanup may throw and catch others */
};

/* A place in a window: `block_index` comes next, after the marks from `mark` on that belong before
 * it. */
struct ptrail_window_place {
    const struct ptrail_window *window;
    size_t block_index, mark;
};

struct ptrail_stack_model {
    struct ptrail_walk walk; /* comes first, so that a visitor's pointer leads back here */
    struct ptrail_stack_model_state state;
    struct ptrail_visitor visitor;
    bool hindsight;
    struct ptrail_functions *functions;
    struct ptrail_frame_pool *pool;
    struct ptrail_map *origins; /* the frames that stacks began or went on with, by id */
    struct ptrail_thread *thread;
    struct ptrail_window_place place;
    struct ptrail_window *spare; /* for looking ahead; made when first needed */
    bool saw_unusual;
    bool lost_depth; /* depths before and after do not compare */
    PTRAIL_ARRAY(const struct ptrail_frame *) scratch;
};

/* For the visitors that need more than walk.h shows. */
static inline const struct ptrail_stack *ptrail_walk_stack(const struct ptrail_walk *walk) {
    return &((const struct ptrail_stack_model *)walk)->state.stack;
}

/* Where control arrives. `block` is null if a signal came before anything ran there. */
struct ptrail_arrival {
    uint64_t address;
    const struct ptrail_space *space;
    const struct ptrail_block *block;
    struct ptrail_block_facts facts;
};

static inline bool ptrail_arrives_at_entry(const struct ptrail_arrival *to) {
    return to->address == to->facts.function->address &&
           to->facts.function->kind != PTRAIL_FUNCTION_UNBOUNDED;
}

/* model.c: calls, returns and jumps. */
struct ptrail_error *ptrail_stack_model_follow(struct ptrail_stack_model *model,
                                               const struct ptrail_arrival *to);
/* Gives `frame` its function and entered id, and pushes it. */
struct ptrail_error *ptrail_stack_model_enter(struct ptrail_stack_model *model,
                                              const struct ptrail_arrival *to,
                                              struct ptrail_frame frame);

/* pause.c: signals, transactions, and whatever else marks say. */
struct ptrail_error *ptrail_stack_model_mark(struct ptrail_stack_model *model,
                                             const struct ptrail_mark *mark);
struct ptrail_error *ptrail_stack_model_resume(struct ptrail_stack_model *model,
                                               const struct ptrail_arrival *to);

/* boundary.c: going on where the caller is unknown. */
struct ptrail_error *ptrail_stack_model_cross_gap(struct ptrail_stack_model *model,
                                                  const struct ptrail_arrival *to);
/* The stack is empty. */
struct ptrail_error *ptrail_stack_model_begin_stack(struct ptrail_stack_model *model,
                                                    const struct ptrail_arrival *to,
                                                    bool has_callers);
/* The top is a boundary. `match` is the presumed frame that resumes, if it is known already. */
enum ptrail_lesson { PTRAIL_BY_RETURN, PTRAIL_BY_UNWIND, PTRAIL_BY_SIGNAL_RETURN };
struct ptrail_error *ptrail_stack_model_learn(struct ptrail_stack_model *model,
                                              const struct ptrail_arrival *to,
                                              const struct ptrail_frame *match,
                                              enum ptrail_lesson lesson);

/* nonlocal.c: a return or an indirect jump into some other frame than the caller. */
struct ptrail_error *ptrail_stack_model_nonlocal_return(struct ptrail_stack_model *model,
                                                        const struct ptrail_arrival *to);

/* stack.c: changing the stack and telling the visitor. */
struct ptrail_error *ptrail_stack_model_announce(struct ptrail_stack_model *model,
                                                 const struct ptrail_frame *end);
/* Tells the visitor that all frames leave, and keeps them. */
struct ptrail_error *ptrail_stack_model_dismiss(struct ptrail_stack_model *model,
                                                enum ptrail_exit exit);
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

#endif
