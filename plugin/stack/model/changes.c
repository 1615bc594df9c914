#include "base/progress.h"
#include "stack/model/model.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { DEEP = 256 };

/* The first frame that later returns put in a boundary's place. */
static const struct ptrail_frame *foreseen(const struct ptrail_frame *boundary_frame) {
    const struct ptrail_boundary *boundary = ptrail_as_boundary(boundary_frame);
    return boundary && boundary->revealed_is_new ? boundary->revealed : NULL;
}

struct ptrail_error *ptrail_stack_model_announce(struct ptrail_stack_model *model,
                                                 const struct ptrail_frame *end) {
    if (!model->visitor.enter)
        return NULL;
    struct ptrail_stack *stack = &model->state.stack;
    model->scratch.count = 0;
    for (const struct ptrail_frame *frame = stack->top; frame != end;
         frame = ptrail_frame_below(frame)) {
        if (frame->function && !PTRAIL_PUSH(&model->scratch, frame))
            return ptrail_out_of_memory();
        for (const struct ptrail_frame *outer = frame; (outer = foreseen(outer));
             outer = outer->caller)
            if (!PTRAIL_PUSH(&model->scratch, outer))
                return ptrail_out_of_memory();
    }
    int64_t depth = stack->depth;
    struct ptrail_error *error = NULL;
    for (size_t i = model->scratch.count; i-- && !error;) {
        const struct ptrail_frame *frame = model->scratch.items[i];
        bool is_new = frame->entered_id == model->walk.id && i == 0;
        stack->depth = depth - (int64_t)i;
        error = ptrail_stack_model_tell_entry(model, frame, is_new);
    }
    stack->depth = depth;
    return error;
}

static struct ptrail_error *dismiss_foreseen(struct ptrail_stack_model *model,
                                             const struct ptrail_frame *frame,
                                             enum ptrail_exit exit) {
    for (; (frame = foreseen(frame)); frame = frame->caller)
        PTRAIL_TRY(ptrail_stack_model_tell_exit(model, exit));
    return NULL;
}

struct ptrail_error *ptrail_stack_model_dismiss(struct ptrail_stack_model *model,
                                                enum ptrail_exit exit) {
    if (!model->visitor.leave)
        return NULL;
    struct ptrail_stack *stack = &model->state.stack;
    int64_t depth = stack->depth;
    for (const struct ptrail_frame *frame = stack->top; frame; frame = ptrail_frame_below(frame)) {
        PTRAIL_TRY(frame->function ? ptrail_stack_model_tell_exit(model, exit)
                                   : dismiss_foreseen(model, frame, exit));
        stack->depth -= frame->function != NULL;
    }
    stack->depth = depth;
    return NULL;
}

struct ptrail_error *ptrail_stack_model_tell_suspension(struct ptrail_stack_model *model) {
    const struct ptrail_visitor *visitor = &model->visitor;
    if (visitor->suspend)
        return visitor->suspend(visitor->context, ptrail_stack_model_walk(model));
    return ptrail_stack_model_dismiss(model, PTRAIL_EXIT_SUSPENDED);
}

struct ptrail_error *ptrail_stack_model_tell_resumption(struct ptrail_stack_model *model) {
    const struct ptrail_visitor *visitor = &model->visitor;
    bool is_kept = false;
    if (visitor->resume)
        PTRAIL_TRY(visitor->resume(visitor->context, ptrail_stack_model_walk(model), &is_kept));
    if (is_kept || !visitor->enter)
        return NULL;
    /* On a deep stack, a few instructions can make a lot of work. */
    if (model->state.stack.depth > DEEP)
        PTRAIL_TRY(ptrail_progress_report(
            ptrail_trace_progress(ptrail_thread_trace(model->future.thread)),
            PTRAIL_FOLLOWING_CALLS, model->walk.id, ptrail_window_item_count(model->walk.window)));
    return ptrail_stack_model_announce(model, NULL);
}

struct ptrail_error *ptrail_stack_model_pop_to(struct ptrail_stack_model *model,
                                               const struct ptrail_frame *frame,
                                               enum ptrail_exit exit) {
    for (struct ptrail_frame *top; (top = model->state.stack.top) != frame;) {
        if (top->function) {
            PTRAIL_TRY(ptrail_stack_model_pop(model, exit));
        } else {
            PTRAIL_TRY(dismiss_foreseen(model, top, exit));
            ptrail_stack_model_set_top(model, ptrail_frame_retain(top->caller));
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_stack_model_flag_top(struct ptrail_stack_model *model,
                                                 enum ptrail_frame_flag flag) {
    struct ptrail_frame *top = model->state.stack.top;
    if (top->references > 1 && !(top->flags & flag)) {
        if (!(top = ptrail_frame_create(model->pool, *top)))
            return ptrail_out_of_memory();
        ptrail_frame_retain(top->caller);
        ptrail_stack_model_set_top(model, top);
    }
    top->flags |= flag;
    return NULL;
}

struct ptrail_error *ptrail_stack_model_unusual(struct ptrail_stack_model *model,
                                                struct ptrail_unusual_event unusual) {
    const struct ptrail_visitor *visitor = &model->visitor;
    model->saw_unusual = true;
    if (!visitor->unusual)
        return NULL;
    unusual.from_space = unusual.from_space ? unusual.from_space : model->state.previous.space;
    unusual.space = unusual.space ? unusual.space : unusual.from_space;
    return visitor->unusual(visitor->context, ptrail_stack_model_walk(model), &unusual);
}

bool ptrail_stack_model_state_copy(const struct ptrail_stack_model_state *state,
                                   struct ptrail_stack_model_state *copy) {
    struct ptrail_stack_model_state result = *state;
    result.suspended.items = NULL;
    result.suspended.count = result.suspended.capacity = 0;
    if (state->suspended.count && !PTRAIL_RESERVE(&result.suspended, state->suspended.count))
        return false;
    for (; result.suspended.count < state->suspended.count; result.suspended.count++) {
        const struct ptrail_stack *stack = &state->suspended.items[result.suspended.count];
        result.suspended.items[result.suspended.count] = *stack;
        ptrail_frame_retain(stack->top);
    }
    ptrail_frame_retain(result.stack.top);
    ptrail_frame_retain(result.transaction.top);
    *copy = result;
    return true;
}

void ptrail_stack_model_state_deinit(struct ptrail_stack_model_state *state,
                                     struct ptrail_frame_pool *pool) {
    ptrail_frame_release(pool, state->stack.top);
    ptrail_frame_release(pool, state->transaction.top);
    for (size_t i = 0; i < state->suspended.count; i++)
        ptrail_frame_release(pool, state->suspended.items[i].top);
    free(state->suspended.items);
    *state = (struct ptrail_stack_model_state){0};
}
