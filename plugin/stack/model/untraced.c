/* Code outside the address filters leaves no packets. It gets no frames, and may do three things:
 * return, call back into traced code, or unwind. */
#include "stack/model/model.h"

/* Untraced code takes the place of the top frame, and will return where that would have. */
static struct ptrail_error *give_way(struct ptrail_stack_model *model) {
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_frame *top = state->stack.top;
    state->untraced_site = ptrail_frame_called(top)->site;
    state->untraced_return_address = ptrail_frame_resume_address(ptrail_frame_called(top));
    state->previous.effect = (struct ptrail_effect){0};
    state->has_jumped_out = false;
    return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
}

struct ptrail_error *ptrail_stack_model_enter_untraced(struct ptrail_stack_model *model) {
    struct ptrail_stack_model_state *state = &model->state;
    enum ptrail_effect_kind kind = state->previous.effect.kind;
    if (kind == PTRAIL_EFFECT_RETURN)
        return give_way(model);
    state->previous.effect.starts_binding = false;
    state->untraced_site = state->previous.last;
    state->untraced_return_address = kind == PTRAIL_EFFECT_CALL ? state->previous.end : 0;
    /* The frame of a PLT stub stays, as it names the function that was called. */
    state->has_jumped_out =
        kind == PTRAIL_EFFECT_NONE && !(state->stack.top->flags & PTRAIL_FRAME_STUB);
    return NULL;
}

/* A jump out of the filters was a tail call, unless it led to a cold part that comes back. */
static bool comes_back(const struct ptrail_stack_model_state *state, const struct ptrail_leg *to) {
    const struct ptrail_frame *top = state->stack.top;
    return to->address != top->return_address && !ptrail_leg_is_entry(to) &&
           ptrail_frame_runs(top, to->function);
}

struct ptrail_error *ptrail_stack_model_leave_untraced(struct ptrail_stack_model *model,
                                                       const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_functions *functions = model->effects->functions;
    if (state->has_jumped_out && comes_back(state, to))
        return NULL;
    if (state->has_jumped_out)
        PTRAIL_TRY(give_way(model));
    const struct ptrail_frame *top = state->stack.top;
    if (!top || (ptrail_leg_is_entry(to) && to->function->kind == PTRAIL_FUNCTION_START))
        return ptrail_stack_model_cross_gap(model, to);
    if (top->function && to->address == state->untraced_return_address)
        return NULL;
    if (top->flags & PTRAIL_FRAME_STUB && to->address == top->return_address)
        return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    /* It calls back, or the recording ends in it. */
    if (ptrail_leg_is_entry(to) || (!to->end && !ptrail_space_is_traced(to->space, to->address))) {
        struct ptrail_frame frame = {
            .site = state->untraced_site,
            .entry = PTRAIL_ENTRY_CALL,
            .flags = PTRAIL_FRAME_HIDES_CALLERS | PTRAIL_FRAME_FROM_UNTRACED,
            .return_address = top->function ? state->untraced_return_address : 0};
        return ptrail_stack_model_enter(model, to, frame);
    }
    bool is_pad = ptrail_is_landing_pad(functions, to->space, to->address);
    if (!top->function)
        return ptrail_stack_model_reveal(model, to, NULL,
                                         is_pad ? PTRAIL_REVEALED_BY_UNWIND
                                                : PTRAIL_REVEALED_BY_UNTRACED_RETURN);
    if (!is_pad)
        return ptrail_stack_model_cross_gap(model, to);
    bool lands_in_top =
        ptrail_landing_pad_for(functions, to->space, state->untraced_site) == to->address;
    return lands_in_top ? NULL : ptrail_stack_model_nonlocal_return(model, to);
}
