#include "history/machine.h"

#include <stdlib.h>

/* The first frame that later returns put in a boundary's place. */
static const struct ptrail_frame *foreseen(const struct ptrail_machine *machine,
                                           const struct ptrail_frame *boundary_frame) {
    const struct ptrail_boundary *boundary = ptrail_as_boundary(boundary_frame);
    return machine->hindsight && boundary && boundary->learnt_is_new ? boundary->learnt : NULL;
}

struct ptrail_error *ptrail_machine_announce(struct ptrail_machine *machine,
                                             const struct ptrail_frame *end) {
    if (!machine->visitor.enter)
        return NULL;
    struct ptrail_stack *stack = &machine->state.stack;
    machine->scratch.count = 0;
    for (const struct ptrail_frame *frame = stack->top; frame != end;
         frame = ptrail_frame_below(frame)) {
        if (frame->function && !PTRAIL_PUSH(&machine->scratch, frame))
            return ptrail_out_of_memory();
        for (const struct ptrail_frame *outer = frame; (outer = foreseen(machine, outer));
             outer = outer->caller)
            if (!PTRAIL_PUSH(&machine->scratch, outer))
                return ptrail_out_of_memory();
    }
    int64_t depth = stack->depth;
    struct ptrail_error *error = NULL;
    for (size_t i = machine->scratch.count; i-- && !error;) {
        const struct ptrail_frame *frame = machine->scratch.items[i];
        bool is_new = frame->entered_id == machine->walk.id && i == 0;
        stack->depth = depth - (int64_t)i;
        error = ptrail_machine_tell_entry(machine, frame, is_new);
    }
    stack->depth = depth;
    return error;
}

static struct ptrail_error *dismiss_foreseen(struct ptrail_machine *machine,
                                             const struct ptrail_frame *frame,
                                             enum ptrail_exit exit) {
    for (; (frame = foreseen(machine, frame)); frame = frame->caller)
        PTRAIL_TRY(ptrail_machine_tell_exit(machine, exit));
    return NULL;
}

struct ptrail_error *ptrail_machine_dismiss(struct ptrail_machine *machine, enum ptrail_exit exit) {
    if (!machine->visitor.leave)
        return NULL;
    struct ptrail_stack *stack = &machine->state.stack;
    int64_t depth = stack->depth;
    for (const struct ptrail_frame *frame = stack->top; frame; frame = ptrail_frame_below(frame)) {
        PTRAIL_TRY(frame->function ? ptrail_machine_tell_exit(machine, exit)
                                   : dismiss_foreseen(machine, frame, exit));
        stack->depth -= frame->function != NULL;
    }
    stack->depth = depth;
    return NULL;
}

struct ptrail_error *ptrail_machine_pop_to(struct ptrail_machine *machine,
                                           const struct ptrail_frame *frame,
                                           enum ptrail_exit exit) {
    for (struct ptrail_frame *top; (top = machine->state.stack.top) != frame;) {
        if (top->function) {
            PTRAIL_TRY(ptrail_machine_pop(machine, exit));
        } else {
            PTRAIL_TRY(dismiss_foreseen(machine, top, exit));
            ptrail_machine_set_top(machine, ptrail_frame_retain(top->caller));
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_machine_flag_top(struct ptrail_machine *machine,
                                             enum ptrail_frame_flag flag) {
    struct ptrail_frame *top = machine->state.stack.top;
    if (top->references > 1 && !(top->flags & flag)) {
        if (!(top = ptrail_frame_create(machine->pool, *top)))
            return ptrail_out_of_memory();
        ptrail_frame_retain(top->caller);
        ptrail_machine_set_top(machine, top);
    }
    top->flags |= flag;
    return NULL;
}

struct ptrail_error *ptrail_machine_surprise(struct ptrail_machine *machine,
                                             struct ptrail_surprise surprise) {
    const struct ptrail_visitor *visitor = &machine->visitor;
    machine->was_surprised = true;
    if (!visitor->surprise)
        return NULL;
    surprise.space = machine->state.previous->space;
    return visitor->surprise(visitor->context, ptrail_machine_walk(machine), &surprise);
}

bool ptrail_machine_state_copy(const struct ptrail_machine_state *state,
                               struct ptrail_machine_state *copy) {
    struct ptrail_machine_state result = *state;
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

void ptrail_machine_state_deinit(struct ptrail_machine_state *state,
                                 struct ptrail_frame_pool *pool) {
    ptrail_frame_release(pool, state->stack.top);
    ptrail_frame_release(pool, state->transaction.top);
    for (size_t i = 0; i < state->suspended.count; i++)
        ptrail_frame_release(pool, state->suspended.items[i].top);
    free(state->suspended.items);
    *state = (struct ptrail_machine_state){0};
}
