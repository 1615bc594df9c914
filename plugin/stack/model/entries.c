#include "stack/model/model.h"

/* Finds the function that `frame` is for, seeing through stubs, and when it begins. */
static struct ptrail_error *identify(struct ptrail_stack_model *model, const struct ptrail_leg *to,
                                     struct ptrail_frame *frame) {
    struct ptrail_leg callee = {0};
    frame->entered_id = model->walk.id;
    if (to->effect.is_stub || model->state.previous.effect.starts_binding) {
        PTRAIL_TRY(ptrail_lookahead_callee(&model->future, to, &callee, &frame->entered_id));
        if (callee.end)
            to = &callee;
        else
            frame->flags |= PTRAIL_FRAME_STUB;
    }
    if (!to->end)
        PTRAIL_TRY(ptrail_lookahead_resumption(&model->future, to->address, &frame->entered_id));
    frame->function = to->function;
    if (to->address == frame->function->address)
        return NULL;
    return ptrail_function_called(model->effects->functions, to->space, to->address,
                                  &frame->function);
}

static inline struct ptrail_error *push(struct ptrail_stack_model *model,
                                        struct ptrail_frame frame) {
    struct ptrail_stack *stack = &model->state.stack;
    frame.caller = stack->top;
    struct ptrail_frame *top = ptrail_frame_create(model->pool, frame);
    if (!top)
        return ptrail_out_of_memory();
    stack->top = top;
    stack->depth++;
    return ptrail_stack_model_tell_entry(model, top, true);
}

struct ptrail_error *ptrail_stack_model_enter(struct ptrail_stack_model *model,
                                              const struct ptrail_leg *to,
                                              struct ptrail_frame frame) {
    PTRAIL_TRY(identify(model, to, &frame));
    if (frame.function->kind == PTRAIL_FUNCTION_SETJMP && model->state.stack.top)
        PTRAIL_TRY(ptrail_stack_model_flag_top(model, PTRAIL_FRAME_CALLED_SETJMP));
    return push(model, frame);
}

/* Keeps the frame that was really called and the latest that replaced it, so that code which
 * dispatches by tail calls needs no more memory than other code. */
static struct ptrail_error *forget_tail_calls(struct ptrail_stack_model *model) {
    const struct ptrail_frame *latest[PTRAIL_KEPT_TAIL_CALLS];
    struct ptrail_frame *top = model->state.stack.top;
    for (unsigned i = 0; i < PTRAIL_KEPT_TAIL_CALLS; i++)
        latest[i] = i ? latest[i - 1]->caller : top;
    top = ptrail_frame_retain(ptrail_frame_called(top));
    for (unsigned i = PTRAIL_KEPT_TAIL_CALLS; i--;) {
        struct ptrail_frame copy = *latest[i];
        copy.caller = top;
        copy.tail_calls = top->tail_calls + 1;
        if (copy.tail_calls == 1)
            copy.site = 0; /* it is in a frame that is forgotten */
        if (!(top = ptrail_frame_create(model->pool, copy))) {
            ptrail_frame_release(model->pool, copy.caller);
            return ptrail_out_of_memory();
        }
    }
    ptrail_stack_model_set_top(model, top);
    return NULL;
}

struct ptrail_error *ptrail_stack_model_tail_call(struct ptrail_stack_model *model,
                                                  const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    if (state->stack.top->tail_calls == 4 * PTRAIL_KEPT_TAIL_CALLS)
        PTRAIL_TRY(forget_tail_calls(model));
    const struct ptrail_frame *top = state->stack.top;
    bool through_stub = state->previous.effect.is_stub && !(top->flags & PTRAIL_FRAME_STUB);
    struct ptrail_frame frame = {
        .site = through_stub ? state->stub_site : state->previous.last,
        .entry = PTRAIL_ENTRY_TAIL_CALL,
        .flags = top->flags & PTRAIL_FRAME_INTERRUPTS,
        .tail_calls = top->tail_calls + 1,
        .return_address = top->return_address,
    };
    PTRAIL_TRY(identify(model, to, &frame));
    PTRAIL_TRY(ptrail_stack_model_tell_exit(model, PTRAIL_EXIT_TAIL_CALL));
    state->stack.depth--;
    return push(model, frame);
}
