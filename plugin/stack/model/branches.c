#include "stack/model/model.h"

/* Control has passed into other code with no call or return. */
static struct ptrail_error *jump(struct ptrail_stack_model *model, const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_frame *top = state->stack.top;
    const struct ptrail_function *function = to->function;
    bool is_in_stub = top->entered_id != PTRAIL_NO_ID && top->entered_id >= model->walk.id;
    if (is_in_stub || top->flags & PTRAIL_FRAME_RETURNED)
        return NULL;
    if (to->effect.is_stub) {
        if (!state->previous.effect.is_stub)
            state->stub_site = state->previous.last;
        return NULL;
    }
    bool is_indirect = state->previous.effect.branch >= PTRAIL_BRANCH_RETURN;
    bool loads_stack = (is_indirect && state->previous.effect.loads_stack) ||
                       ptrail_stack_model_has_loaded_stack(model);
    if (loads_stack && !ptrail_frame_runs(top, function))
        return ptrail_stack_model_nonlocal_return(model, to);
    if (ptrail_jump_keeps_call(top->function, function, is_indirect))
        return NULL;
    if (ptrail_leg_is_entry(to) && function->kind == PTRAIL_FUNCTION_START) {
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, NULL, PTRAIL_EXIT_TAIL_CALL));
        return ptrail_stack_model_begin_stack(model, to, false);
    }
    if (ptrail_leg_is_entry(to) || top->flags & PTRAIL_FRAME_STUB ||
        state->previous.effect.starts_binding)
        return ptrail_stack_model_tail_call(model, to);
    return is_indirect && !ptrail_frame_runs(top, function)
               ? ptrail_stack_model_nonlocal_return(model, to)
               : NULL;
}

static struct ptrail_error *unusual_return(struct ptrail_stack_model *model,
                                           const struct ptrail_leg *to) {
    const struct ptrail_frame *top = model->state.stack.top;
    const struct ptrail_frame *called = ptrail_frame_called(top);
    /* A runtime may make a signal look like a call from where it came. */
    if (top->flags & PTRAIL_FRAME_INTERRUPTS && to->address && to->address == called->site)
        return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    if (called->flags & PTRAIL_FRAME_FROM_UNTRACED) {
        /* The untraced code has left by a tail call. */
        PTRAIL_TRY(ptrail_stack_model_enter_untraced(model));
        return ptrail_stack_model_leave_untraced(model, to);
    }
    bool is_surely_handler = !(top->flags & (PTRAIL_FRAME_PRESUMED | PTRAIL_FRAME_RETURNED));
    if (top->flags & PTRAIL_FRAME_INTERRUPTS &&
        (is_surely_handler || to->effect.kind == PTRAIL_EFFECT_SIGNAL_RETURN))
        return ptrail_stack_model_flag_top(model, PTRAIL_FRAME_RETURNED);
    bool switches = top->function->kind == PTRAIL_FUNCTION_SWAP_CONTEXT ||
                    top->function->kind == PTRAIL_FUNCTION_SET_CONTEXT;
    if (switches || !ptrail_as_boundary(ptrail_frame_below(top)))
        return ptrail_stack_model_nonlocal_return(model, to);
    PTRAIL_TRY(ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN));
    return ptrail_stack_model_reveal(model, to, NULL, PTRAIL_REVEALED_BY_RETURN);
}

struct ptrail_error *ptrail_stack_model_follow(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_frame *top = state->stack.top;
    if (state->previous.effect.kind == PTRAIL_EFFECT_CALL) {
        struct ptrail_frame frame = {.site = state->previous.last,
                                     .entry = PTRAIL_ENTRY_CALL,
                                     .return_address = state->previous.end};
        return ptrail_stack_model_enter(model, to, frame);
    }
    if (state->previous.effect.switches_stack)
        return ptrail_stack_model_nonlocal_return(model, to);
    if (state->previous.effect.loads_stack &&
        state->previous.effect.branch == PTRAIL_BRANCH_CONDITIONAL)
        state->stack_load_id = model->walk.id;
    if (state->previous.effect.kind != PTRAIL_EFFECT_RETURN)
        return to->function == state->previous.function ? NULL : jump(model, to);
    /* Two coroutines often wait at the same address, so a swap can look like a return. */
    if (to->address != top->return_address || !to->address ||
        top->function->kind == PTRAIL_FUNCTION_SWAP_CONTEXT)
        return unusual_return(model, to);
    return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
}
