#include "navigate/real_stack.h"

#include "stack/checkpoint.h"

enum { SYSTEM_CALL_SIZE = 2 };

struct matcher {
    const struct ptrail_ending *ending;
    size_t next;
    bool may_skip; /* frames that the model does not have may come next */
};

/* A system call that a signal interrupted may be about to start again. */
static bool is_return_of(const struct ptrail_frame *called, uint64_t address) {
    if (called->flags & PTRAIL_FRAME_INTERRUPTS)
        return address == called->site || address == called->site - SYSTEM_CALL_SIZE;
    return address == called->return_address;
}

static bool match(struct matcher *matcher, const struct ptrail_frame *called) {
    matcher->may_skip |= called->flags & (PTRAIL_FRAME_INTERRUPTS | PTRAIL_FRAME_HIDES_CALLERS);
    if (called->flags & PTRAIL_FRAME_FROM_UNTRACED && !called->return_address)
        return true;
    while (matcher->next < matcher->ending->return_address_count) {
        if (is_return_of(called, matcher->ending->return_addresses[matcher->next++])) {
            matcher->may_skip = false;
            return true;
        }
        if (!matcher->may_skip)
            break;
    }
    return false;
}

struct ptrail_error *ptrail_match_real_stack(struct ptrail_history *history,
                                             struct ptrail_thread *thread,
                                             struct ptrail_real_stack *real) {
    const struct ptrail_stack *stack;
    struct matcher matcher = {&ptrail_recorded_thread_of(thread)->ending};
    *real = (struct ptrail_real_stack){0};
    PTRAIL_TRY(ptrail_stack_at_end(ptrail_thread_history(history, thread), &stack));
    if (!stack->top || !stack->top->function || !matcher.ending->return_address_count)
        return NULL;
    const struct ptrail_frame *called = ptrail_frame_called(stack->top);
    for (; called->caller && called->caller->function; called = ptrail_frame_called(called->caller))
        if (!match(&matcher, called))
            return NULL;
    *real = (struct ptrail_real_stack){matcher.may_skip ? NULL : ptrail_as_boundary(called->caller),
                                       matcher.next,
                                       called->flags & PTRAIL_FRAME_FROM_UNTRACED,
                                       called->entered_id,
                                       stack->id,
                                       stack->doubt_id};
    return NULL;
}
