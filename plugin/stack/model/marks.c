/* Marks tell that control may not go on where the last leg led. A trace of user code has no
 * record of a signal: it stops at one address and goes on at a handler. */
#include "decode/problem.h"
#include "stack/model/model.h"

enum { SYSTEM_CALL_SIZE = 2 };

/* A space that has code at an address where nothing ran, or null. */
static const struct ptrail_space *space_with(const struct ptrail_stack_model *model,
                                             uint64_t address) {
    const struct ptrail_space *space = model->state.previous.space;
    if (!space || !ptrail_space_find(space, address))
        space = model->last_space;
    return ptrail_space_find(space, address) ? space : NULL;
}

static bool is_unmapped(const struct ptrail_stack_model *model, uint64_t address) {
    const struct ptrail_effect *effect = &model->state.previous.effect;
    return effect->branch != PTRAIL_BRANCH_NONE && effect->kind != PTRAIL_EFFECT_SYSTEM_CALL &&
           !space_with(model, address);
}

/* There is a previous leg. */
static struct ptrail_error *empty_leg(const struct ptrail_stack_model *model, uint64_t address,
                                      struct ptrail_leg *leg) {
    const struct ptrail_space *space = space_with(model, address);
    *leg = (struct ptrail_leg){address, .space = space ? space : model->state.previous.space};
    PTRAIL_TRY(ptrail_function_at(model->effects->functions, leg->space, address, &leg->function));
    leg->effect.is_stub = leg->function->kind == PTRAIL_FUNCTION_STUB;
    return NULL;
}

static struct ptrail_error *note_address(struct ptrail_stack_model *model, uint64_t address) {
    struct ptrail_stack_model_state *state = &model->state;
    if (state->seen & (PTRAIL_SAW_INTERRUPTION | PTRAIL_SAW_GAP | PTRAIL_SAW_UNTRACED_CODE))
        return NULL;
    state->interrupted_address = address;
    if (!is_unmapped(model, address))
        return NULL;
    return ptrail_stack_model_unusual(model, (struct ptrail_unusual_event){
                                                 .kind = PTRAIL_UNUSUAL_UNMAPPED,
                                                 .id = state->previous_id,
                                                 .from = state->previous.last,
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
        state->seen |= PTRAIL_SAW_INTERRUPTION;
        break;
    case PTRAIL_EVENT_DISABLED_BY_HARDWARE:
        /* Only an address filter stops tracing at a near branch. */
        if (!(state->seen & ~(unsigned)PTRAIL_SAW_TRANSACTION) && state->previous.end &&
            state->previous.effect.kind <= PTRAIL_EFFECT_RETURN) {
            PTRAIL_TRY(ptrail_stack_model_enter_untraced(model));
            state->seen |= PTRAIL_SAW_UNTRACED_CODE;
        }
        state->seen |= PTRAIL_SAW_DISABLE;
        break;
    case PTRAIL_MARK_ERROR:
        if (!ptrail_mark_is_missing_code(mark)) {
            state->seen &= ~(unsigned)PTRAIL_SAW_NO_CODE;
        } else if (!(state->seen & PTRAIL_SAW_GAP)) {
            PTRAIL_TRY(note_address(model, mark->value));
            state->seen |= PTRAIL_SAW_NO_CODE;
        }
        state->seen |= PTRAIL_SAW_GAP;
        model->lost_depth = true;
        break;
    case PTRAIL_MARK_UNCOUNTED_LOOP:
        state->seen |= mark->code ? PTRAIL_SAW_UNCOUNTED_CALLS : 0;
        break;
    case PTRAIL_MARK_TRANSACTION_BEGIN:
        state->seen |= PTRAIL_SAW_TRANSACTION;
        break;
    case PTRAIL_MARK_TRANSACTION_ABORT:
        state->seen |= PTRAIL_SAW_ABORT;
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
                                       const struct ptrail_leg *to) {
    return ptrail_stack_model_unusual(model, (struct ptrail_unusual_event){.kind = kind,
                                                                           .id = model->walk.id,
                                                                           .from = from,
                                                                           .to = to->address,
                                                                           .cause_id = PTRAIL_NO_ID,
                                                                           .space = to->space});
}

static bool may_be_handler(const struct ptrail_leg *to) {
    enum ptrail_function_kind kind = to->function->kind;
    return (ptrail_leg_is_entry(to) && kind != PTRAIL_FUNCTION_START) ||
           kind == PTRAIL_FUNCTION_UNBOUNDED || to->effect.is_stub ||
           ptrail_is_in_kernel(to->address);
}

static struct ptrail_error *enter_handler(struct ptrail_stack_model *model, uint64_t site,
                                          const struct ptrail_leg *to) {
    bool is_interrupt = ptrail_is_in_kernel(to->address);
    PTRAIL_TRY(unusual_at(model, is_interrupt ? PTRAIL_UNUSUAL_INTERRUPT : PTRAIL_UNUSUAL_SIGNAL,
                          site, to));
    struct ptrail_frame frame = {.site = site,
                                 .entry =
                                     is_interrupt ? PTRAIL_ENTRY_INTERRUPT : PTRAIL_ENTRY_SIGNAL,
                                 .flags = PTRAIL_FRAME_INTERRUPTS};
    return ptrail_stack_model_enter(model, to, frame);
}

/* The rounds that the trace does not show have left frames too. */
static struct ptrail_error *note_uncounted_calls(struct ptrail_stack_model *model) {
    struct ptrail_stack_model_state *state = &model->state;
    if (!(state->seen & PTRAIL_SAW_UNCOUNTED_CALLS))
        return NULL;
    state->seen &= ~(unsigned)PTRAIL_SAW_UNCOUNTED_CALLS;
    return ptrail_stack_model_flag_top(model, PTRAIL_FRAME_HIDES_CALLERS);
}

static struct ptrail_error *after_interruption(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    uint64_t address = state->interrupted_address;
    if (to->address == address)
        return ptrail_stack_model_follow(model, to);
    if (!may_be_handler(to))
        return ptrail_stack_model_cross_gap(model, to);
    if (is_unmapped(model, address))
        return enter_handler(model, state->previous.last, to);
    /* The last leg's branch took effect before the signal came. */
    struct ptrail_leg interrupted;
    PTRAIL_TRY(empty_leg(model, address, &interrupted));
    PTRAIL_TRY(ptrail_stack_model_follow(model, &interrupted));
    PTRAIL_TRY(note_uncounted_calls(model));
    state->previous.effect.starts_binding = false;
    return enter_handler(model, address, to);
}

static struct ptrail_error *after_system_call(struct ptrail_stack_model *model,
                                              const struct ptrail_leg *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    uint64_t end = state->previous.end;
    /* The kernel may start the call again, and comes back from a sysenter a little further on. */
    if (to->address == end || to->address == state->previous.last ||
        (to->address == end + SYSTEM_CALL_SIZE && to->function == state->previous.function))
        return NULL;
    if (!(state->seen & PTRAIL_SAW_DISABLE)) { /* the kernel is traced too */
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
                                           const struct ptrail_leg *to) {
    if (ptrail_leg_is_entry(to)) {
        struct ptrail_lookahead lookahead;
        uint64_t return_address;
        ptrail_lookahead_init(&lookahead, &model->future, to);
        PTRAIL_TRY(ptrail_lookahead_outer_return(&lookahead, &return_address));
        if (!return_address)
            return ptrail_stack_model_cross_gap(model, to);
        if (lookahead.leg.effect.kind == PTRAIL_EFFECT_SIGNAL_RETURN)
            return enter_handler(model, 0, to);
    }
    return ptrail_stack_model_reveal(model, to, NULL, PTRAIL_REVEALED_BY_SIGNAL_RETURN);
}

static struct ptrail_error *stay_or_nonlocal_return(struct ptrail_stack_model *model,
                                                    const struct ptrail_leg *to) {
    const struct ptrail_frame *top = model->state.stack.top;
    if (!top)
        return ptrail_stack_model_cross_gap(model, to);
    return ptrail_frame_runs(top, to->function) ? NULL
                                                : ptrail_stack_model_nonlocal_return(model, to);
}

static struct ptrail_error *after_signal_return(struct ptrail_stack_model *model,
                                                const struct ptrail_leg *to) {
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
    if (ptrail_leg_is_entry(to)) /* another signal was waiting */
        return enter_handler(model, site, to);
    return stay_or_nonlocal_return(model, to);
}

/* An abort undoes calls, and returns too. */
static struct ptrail_error *after_abort(struct ptrail_stack_model *model,
                                        const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    PTRAIL_TRY(unusual_at(model, PTRAIL_UNUSUAL_ABORT, state->previous.last, to));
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
                                      const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    if (state->seen & PTRAIL_SAW_NO_CODE && !(state->seen & PTRAIL_SAW_UNTRACED_CODE)) {
        if (state->previous.effect.kind == PTRAIL_EFFECT_CALL && to->address == state->previous.end)
            return NULL;
        if (state->previous.effect.kind == PTRAIL_EFFECT_NONE &&
            to->address == state->stack.top->return_address)
            return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    }
    return ptrail_stack_model_cross_gap(model, to);
}

static struct ptrail_error *go_on(struct ptrail_stack_model *model, const struct ptrail_leg *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    if (!state->previous.end)
        return ptrail_stack_model_cross_gap(model, to);
    if (state->seen & PTRAIL_SAW_GAP)
        return after_gap(model, to);
    if (state->seen & PTRAIL_SAW_ABORT)
        return after_abort(model, to);
    if (state->seen & PTRAIL_SAW_UNTRACED_CODE)
        return ptrail_stack_model_leave_untraced(model, to);
    if (state->previous.effect.kind == PTRAIL_EFFECT_SYSTEM_CALL)
        return after_system_call(model, to);
    if (state->previous.effect.kind == PTRAIL_EFFECT_SIGNAL_RETURN)
        return after_signal_return(model, to);
    if (state->seen & PTRAIL_SAW_INTERRUPTION)
        return after_interruption(model, to);
    return ptrail_stack_model_follow(model, to);
}

struct ptrail_error *ptrail_stack_model_resume(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    PTRAIL_TRY(go_on(model, to));
    PTRAIL_TRY(note_uncounted_calls(model));
    if (state->seen & PTRAIL_SAW_TRANSACTION && !(state->seen & PTRAIL_SAW_ABORT)) {
        ptrail_stack_model_forget_transaction(model);
        state->transaction = state->stack;
        ptrail_frame_retain(state->transaction.top);
    }
    state->seen = 0;
    return NULL;
}

struct ptrail_error *ptrail_stack_model_stop_at(struct ptrail_stack_model *model,
                                                uint64_t address) {
    struct ptrail_leg leg;
    PTRAIL_TRY(empty_leg(model, address, &leg));
    return ptrail_stack_model_arrive(model, &leg);
}
