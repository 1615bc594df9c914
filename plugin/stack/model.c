#include "stack/lookahead.h"

/* Finds the function that `frame` is for, seeing through stubs, and when it begins. */
static struct ptrail_error *identify(struct ptrail_stack_model *model,
                                     const struct ptrail_arrival *to, struct ptrail_frame *frame) {
    struct ptrail_arrival callee = {0};
    frame->entered_id = model->walk.id;
    if (to->facts.is_stub || model->state.facts.starts_binding) {
        PTRAIL_TRY(ptrail_lookahead_callee(model, to, &callee, &frame->entered_id));
        if (callee.block)
            to = &callee;
        else
            frame->flags |= PTRAIL_FRAME_STUB;
    }
    if (!to->block)
        PTRAIL_TRY(ptrail_lookahead_resumption(model, to->address, &frame->entered_id));
    frame->function = to->facts.function;
    if (to->address == frame->function->address)
        return NULL;
    return ptrail_function_called(model->functions, to->space, to->address, &frame->function);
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
                                              const struct ptrail_arrival *to,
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

static struct ptrail_error *tail_call(struct ptrail_stack_model *model,
                                      const struct ptrail_arrival *to) {
    struct ptrail_stack_model_state *state = &model->state;
    if (state->stack.top->tail_calls == 4 * PTRAIL_KEPT_TAIL_CALLS)
        PTRAIL_TRY(forget_tail_calls(model));
    const struct ptrail_frame *top = state->stack.top;
    bool through_stub = state->facts.is_stub && !(top->flags & PTRAIL_FRAME_STUB);
    struct ptrail_frame frame = {
        .site = through_stub ? state->stub_site : ptrail_block_last(state->previous),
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

/* Control has passed into other code with no call or return. */
static struct ptrail_error *jump(struct ptrail_stack_model *model,
                                 const struct ptrail_arrival *to) {
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_frame *top = state->stack.top;
    const struct ptrail_function *function = to->facts.function;
    bool is_in_stub = top->entered_id != PTRAIL_NO_ID && top->entered_id >= model->walk.id;
    if (is_in_stub || top->flags & PTRAIL_FRAME_RETURNED)
        return NULL;
    if (to->facts.is_stub) {
        if (!state->facts.is_stub)
            state->stub_site = ptrail_block_last(state->previous);
        return NULL;
    }
    bool is_indirect = state->previous->branch >= PTRAIL_BRANCH_RETURN;
    if (function == top->function || (!is_indirect && ptrail_frame_runs(top, function)))
        return NULL;
    if (ptrail_arrives_at_entry(to) && function->kind == PTRAIL_FUNCTION_START) {
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, NULL, PTRAIL_EXIT_TAIL_CALL));
        return ptrail_stack_model_begin_stack(model, to, false);
    }
    if (ptrail_arrives_at_entry(to) || top->flags & PTRAIL_FRAME_STUB ||
        state->facts.starts_binding)
        return tail_call(model, to);
    return is_indirect && !ptrail_frame_runs(top, function)
               ? ptrail_stack_model_nonlocal_return(model, to)
               : NULL;
}

static struct ptrail_error *unusual_return(struct ptrail_stack_model *model,
                                           const struct ptrail_arrival *to) {
    const struct ptrail_frame *top = model->state.stack.top;
    bool is_surely_handler = !(top->flags & (PTRAIL_FRAME_PRESUMED | PTRAIL_FRAME_RETURNED));
    if (top->flags & PTRAIL_FRAME_INTERRUPTS &&
        (is_surely_handler || to->facts.action == PTRAIL_ACTION_SIGNAL_RETURN))
        return ptrail_stack_model_flag_top(model, PTRAIL_FRAME_RETURNED);
    bool switches = top->function->kind == PTRAIL_FUNCTION_SWAP_CONTEXT ||
                    top->function->kind == PTRAIL_FUNCTION_SET_CONTEXT;
    if (switches || !ptrail_as_boundary(ptrail_frame_below(top)))
        return ptrail_stack_model_nonlocal_return(model, to);
    PTRAIL_TRY(ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN));
    return ptrail_stack_model_learn(model, to, NULL, PTRAIL_BY_RETURN);
}

struct ptrail_error *ptrail_stack_model_follow(struct ptrail_stack_model *model,
                                               const struct ptrail_arrival *to) {
    const struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_frame *top = state->stack.top;
    if (state->facts.action == PTRAIL_ACTION_CALL) {
        struct ptrail_frame frame = {.site = ptrail_block_last(state->previous),
                                     .entry = PTRAIL_ENTRY_CALL,
                                     .return_address = ptrail_block_end(state->previous)};
        return ptrail_stack_model_enter(model, to, frame);
    }
    if (state->facts.switches_stack)
        return ptrail_stack_model_nonlocal_return(model, to);
    if (state->facts.action != PTRAIL_ACTION_RETURN)
        return to->facts.function == state->facts.function ? NULL : jump(model, to);
    /* Two coroutines often wait at the same address, so a swap can look like a return. */
    if (to->address != top->return_address || !to->address ||
        top->function->kind == PTRAIL_FUNCTION_SWAP_CONTEXT)
        return unusual_return(model, to);
    return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
}
