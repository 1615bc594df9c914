/* Marks tell that control may not go on where the last block led. A trace of user code has no
 * record of a signal: it pauses at one address and goes on at a handler. */
#include "decode/problem.h"
#include "stack/lookahead.h"

enum { SYSTEM_CALL_SIZE = 2 };

static bool is_unmapped(const struct ptrail_stack_model_state *state, uint64_t address) {
    return state->previous && state->previous->branch != PTRAIL_BRANCH_NONE &&
           state->facts.action != PTRAIL_ACTION_SYSTEM_CALL &&
           !ptrail_space_find(state->previous->space, address);
}

static struct ptrail_error *note_address(struct ptrail_stack_model *model, uint64_t address) {
    struct ptrail_stack_model_state *state = &model->state;
    if (state->pause & (PTRAIL_PAUSE_INTERRUPTED | PTRAIL_PAUSE_GAP))
        return NULL;
    state->pause_address = address;
    if (!is_unmapped(state, address))
        return NULL;
    return ptrail_stack_model_unusual(model, (struct ptrail_unusual_event){
                                                 .kind = PTRAIL_UNUSUAL_UNMAPPED,
                                                 .id = state->previous_id,
                                                 .from = ptrail_block_last(state->previous),
                                                 .to = address,
                                                 .cause_id = PTRAIL_NO_ID,
                                             });
}

struct ptrail_error *ptrail_stack_model_mark(struct ptrail_stack_model *model,
                                             const struct ptrail_mark *mark) {
    struct ptrail_stack_model_state *state = &model->state;
    switch (mark->kind) {
    case PTRAIL_EVENT_DISABLED_BY_SOFTWARE:
    case PTRAIL_MARK_DIVERTED:
        PTRAIL_TRY(note_address(model, mark->value));
        state->pause |= PTRAIL_PAUSE_INTERRUPTED;
        break;
    case PTRAIL_EVENT_DISABLED_BY_HARDWARE:
        state->pause |= PTRAIL_PAUSE_OFF;
        break;
    case PTRAIL_MARK_ERROR:
        if (!ptrail_mark_is_missing_code(mark)) {
            state->pause &= ~(unsigned)PTRAIL_PAUSE_NO_CODE;
        } else if (!(state->pause & PTRAIL_PAUSE_GAP)) {
            PTRAIL_TRY(note_address(model, mark->value));
            state->pause |= PTRAIL_PAUSE_NO_CODE;
        }
        state->pause |= PTRAIL_PAUSE_GAP;
        model->lost_depth = true;
        break;
    case PTRAIL_MARK_TRANSACTION_BEGIN:
        state->pause |= PTRAIL_PAUSE_TRANSACTION;
        break;
    case PTRAIL_MARK_TRANSACTION_ABORT:
        state->pause |= PTRAIL_PAUSE_ABORT;
        break;
    case PTRAIL_MARK_TRANSACTION_COMMIT:
        ptrail_stack_model_forget_transaction(model);
        break;
    default:
        break;
    }
    return NULL;
}

static struct ptrail_error *unusual_at(struct ptrail_stack_model *model,
                                       enum ptrail_unusual_kind kind, uint64_t from,
                                       const struct ptrail_arrival *to) {
    return ptrail_stack_model_unusual(model,
                                      (struct ptrail_unusual_event){.kind = kind,
                                                                    .id = model->walk.id,
                                                                    .from = from,
                                                                    .to = to->address,
                                                                    .cause_id = PTRAIL_NO_ID});
}

static bool may_be_handler(const struct ptrail_arrival *to) {
    enum ptrail_function_kind kind = to->facts.function->kind;
    return (ptrail_arrives_at_entry(to) && kind != PTRAIL_FUNCTION_START) ||
           kind == PTRAIL_FUNCTION_UNBOUNDED || to->facts.is_stub;
}

static struct ptrail_error *enter_handler(struct ptrail_stack_model *model, uint64_t site,
                                          const struct ptrail_arrival *to) {
    PTRAIL_TRY(unusual_at(model, PTRAIL_UNUSUAL_SIGNAL, site, to));
    struct ptrail_frame frame = {
        .site = site, .entry = PTRAIL_ENTRY_SIGNAL, .flags = PTRAIL_FRAME_INTERRUPTS};
    return ptrail_stack_model_enter(model, to, frame);
}

static struct ptrail_error *after_interruption(struct ptrail_stack_model *model,
                                               const struct ptrail_arrival *to) {
    struct ptrail_stack_model_state *state = &model->state;
    uint64_t address = state->pause_address;
    if (to->address == address)
        return ptrail_stack_model_follow(model, to);
    if (!may_be_handler(to))
        return ptrail_stack_model_cross_gap(model, to);
    if (is_unmapped(state, address))
        return enter_handler(model, ptrail_block_last(state->previous), to);
    /* The last block's branch took effect before the signal came. */
    struct ptrail_arrival interrupted = {.address = address, .space = state->previous->space};
    PTRAIL_TRY(ptrail_function_at(model->functions, interrupted.space, address,
                                  &interrupted.facts.function));
    interrupted.facts.is_stub = interrupted.facts.function->kind == PTRAIL_FUNCTION_STUB;
    PTRAIL_TRY(ptrail_stack_model_follow(model, &interrupted));
    state->facts.starts_binding = false;
    return enter_handler(model, address, to);
}

static struct ptrail_error *after_system_call(struct ptrail_stack_model *model,
                                              const struct ptrail_arrival *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    uint64_t end = ptrail_block_end(state->previous);
    if (to->address == end || to->address == ptrail_block_last(state->previous))
        return NULL;
    if (!(state->pause & PTRAIL_PAUSE_OFF)) { /* the kernel is traced too */
        struct ptrail_frame frame = {
            .site = end, .entry = PTRAIL_ENTRY_CALL, .flags = PTRAIL_FRAME_INTERRUPTS};
        return ptrail_stack_model_enter(model, to, frame);
    }
    return may_be_handler(to) ? enter_handler(model, end, to)
                              : ptrail_stack_model_cross_gap(model, to);
}

/* An entry is where the code was interrupted, unless another signal was waiting. Only that
 * function's return tells which. */
static struct ptrail_error *resume_unknown(struct ptrail_stack_model *model,
                                           const struct ptrail_arrival *to) {
    if (ptrail_arrives_at_entry(to)) {
        struct ptrail_lookahead lookahead;
        uint64_t return_address;
        ptrail_lookahead_init(&lookahead, model, to);
        PTRAIL_TRY(ptrail_lookahead_outer_return(&lookahead, &return_address));
        if (!return_address)
            return ptrail_stack_model_cross_gap(model, to);
        if (lookahead.facts.action == PTRAIL_ACTION_SIGNAL_RETURN)
            return enter_handler(model, 0, to);
    }
    return ptrail_stack_model_learn(model, to, NULL, PTRAIL_BY_SIGNAL_RETURN);
}

static struct ptrail_error *stay_or_nonlocal_return(struct ptrail_stack_model *model,
                                                    const struct ptrail_arrival *to) {
    const struct ptrail_frame *top = model->state.stack.top;
    if (!top)
        return ptrail_stack_model_cross_gap(model, to);
    return ptrail_frame_runs(top, to->facts.function)
               ? NULL
               : ptrail_stack_model_nonlocal_return(model, to);
}

static struct ptrail_error *after_signal_return(struct ptrail_stack_model *model,
                                                const struct ptrail_arrival *to) {
    struct ptrail_stack *stack = &model->state.stack;
    const struct ptrail_frame *handler = stack->top;
    for (uint64_t limit = ptrail_stack_model_search_limit(model);
         handler && handler->function && !(handler->flags & PTRAIL_FRAME_INTERRUPTS);)
        handler = limit-- ? ptrail_frame_below(handler) : NULL;
    if (!handler) { /* a far return used as a jump, to serialise or to change mode */
        model->state.failed_search_id = model->walk.id;
        return stay_or_nonlocal_return(model, to);
    }
    uint64_t site = ptrail_frame_called(handler)->site;
    PTRAIL_TRY(ptrail_stack_model_pop_to(
        model, handler->function ? ptrail_frame_below(handler) : handler, PTRAIL_EXIT_RETURN));
    if (ptrail_as_boundary(stack->top))
        return resume_unknown(model, to);
    if (to->address == site || to->address == site - SYSTEM_CALL_SIZE)
        return NULL;
    if (ptrail_arrives_at_entry(to)) /* another signal was waiting */
        return enter_handler(model, site, to);
    return stay_or_nonlocal_return(model, to);
}

/* An abort undoes calls, and returns too. */
static struct ptrail_error *after_abort(struct ptrail_stack_model *model,
                                        const struct ptrail_arrival *to) {
    struct ptrail_stack_model_state *state = &model->state;
    PTRAIL_TRY(unusual_at(model, PTRAIL_UNUSUAL_ABORT, ptrail_block_last(state->previous), to));
    struct ptrail_stack saved = state->transaction;
    if (!saved.top)
        return ptrail_stack_model_cross_gap(model, to);
    const struct ptrail_frame *frame = state->stack.top;
    for (int64_t depth = state->stack.depth; frame && depth > saved.depth; depth--)
        frame = ptrail_frame_below(frame);
    bool is_nested = frame == saved.top;
    PTRAIL_TRY(is_nested ? ptrail_stack_model_pop_to(model, frame, PTRAIL_EXIT_UNWOUND)
                         : ptrail_stack_model_dismiss(model, PTRAIL_EXIT_SUSPENDED));
    ptrail_stack_model_set_top(model, NULL);
    state->stack = saved;
    state->transaction.top = NULL;
    return is_nested ? NULL : ptrail_stack_model_announce(model, NULL);
}

/* Missing code that returns to its caller, as the vdso does, costs no frames. */
static struct ptrail_error *after_gap(struct ptrail_stack_model *model,
                                      const struct ptrail_arrival *to) {
    struct ptrail_stack_model_state *state = &model->state;
    if (state->pause & PTRAIL_PAUSE_NO_CODE) {
        if (state->facts.action == PTRAIL_ACTION_CALL &&
            to->address == ptrail_block_end(state->previous))
            return NULL;
        if (state->facts.action == PTRAIL_ACTION_NONE &&
            to->address == state->stack.top->return_address)
            return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    }
    return ptrail_stack_model_cross_gap(model, to);
}

/* Tracing was off with no cause in sight, as with an address filter. */
static struct ptrail_error *after_silence(struct ptrail_stack_model *model,
                                          const struct ptrail_arrival *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    if (to->address == ptrail_block_end(state->previous))
        return NULL;
    if (to->address == state->stack.top->return_address)
        return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    return ptrail_stack_model_cross_gap(model, to);
}

static struct ptrail_error *go_on(struct ptrail_stack_model *model,
                                  const struct ptrail_arrival *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    if (!state->previous)
        return ptrail_stack_model_cross_gap(model, to);
    if (state->pause & PTRAIL_PAUSE_GAP)
        return after_gap(model, to);
    if (state->pause & PTRAIL_PAUSE_ABORT)
        return after_abort(model, to);
    if (state->facts.action == PTRAIL_ACTION_SYSTEM_CALL)
        return after_system_call(model, to);
    if (state->facts.action == PTRAIL_ACTION_SIGNAL_RETURN)
        return after_signal_return(model, to);
    if (state->pause & PTRAIL_PAUSE_INTERRUPTED)
        return after_interruption(model, to);
    if (state->pause & PTRAIL_PAUSE_OFF)
        return after_silence(model, to);
    return ptrail_stack_model_follow(model, to);
}

struct ptrail_error *ptrail_stack_model_resume(struct ptrail_stack_model *model,
                                               const struct ptrail_arrival *to) {
    struct ptrail_stack_model_state *state = &model->state;
    PTRAIL_TRY(go_on(model, to));
    if (state->pause & PTRAIL_PAUSE_TRANSACTION && !(state->pause & PTRAIL_PAUSE_ABORT)) {
        ptrail_stack_model_forget_transaction(model);
        state->transaction = state->stack;
        ptrail_frame_retain(state->transaction.top);
    }
    state->pause = 0;
    return NULL;
}
