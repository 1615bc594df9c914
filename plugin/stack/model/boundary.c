/* The start of a trace, a gap and a stack that was never seen all leave a frame whose caller is
 * unknown. It stands on a boundary, and each return from there shows one more frame. The frames
 * from before a gap stay below the boundary, as a guess that those returns confirm or replace. */
#include "stack/model/model.h"

/* The innermost frame from `top` on that `to` may belong to. */
static const struct ptrail_frame *find_match(struct ptrail_stack_model *model,
                                             const struct ptrail_frame *top,
                                             const struct ptrail_leg *to) {
    uint64_t limit = ptrail_stack_model_search_limit(model);
    for (const struct ptrail_frame *frame = top; frame && limit--;
         frame = ptrail_frame_below(frame))
        if (ptrail_frame_runs(frame, to->function))
            return frame;
    model->state.failed_search_id = model->walk.id;
    return NULL;
}

/* An arrival makes at most one boundary by a return, and one in any other way. */
static uint64_t key_of(const struct ptrail_stack_model *model, const struct ptrail_leg *to,
                       bool is_revealed) {
    return model->walk.id << 2 | (uint64_t)is_revealed << 1 | !to->end;
}

/* It comes with a reference for the frame that will stand on it. */
static struct ptrail_boundary *find_boundary(struct ptrail_stack_model *model, uint64_t key,
                                             struct ptrail_frame presumed, bool skips) {
    const struct ptrail_boundary made = {{.site = presumed.site,
                                          .flags = presumed.flags & PTRAIL_FRAME_INTERRUPTS,
                                          .caller = presumed.caller},
                                         model->walk.id,
                                         .presumed_skips = skips};
    return ptrail_as_boundary(ptrail_frame_retain(
        (struct ptrail_frame *)ptrail_boundaries_find(model->boundaries, model->pool, key, &made)));
}

/* The top again, as a frame whose callers are only presumed. */
static struct ptrail_frame *create_continuation(struct ptrail_stack_model *model, uint64_t key) {
    struct ptrail_frame frame = *model->state.stack.top;
    const struct ptrail_frame *called = ptrail_frame_called(model->state.stack.top);
    struct ptrail_boundary *earlier = ptrail_as_boundary(called->caller);
    bool skips = (earlier && earlier->presumed_skips) || called->flags & PTRAIL_FRAME_HIDES_CALLERS;
    struct ptrail_boundary *boundary =
        find_boundary(model, key, earlier ? earlier->frame : *called, skips);
    if (!boundary)
        return NULL;
    if (earlier && !earlier->successor)
        earlier->successor = ptrail_as_boundary(ptrail_frame_retain(&boundary->frame));
    if (frame.tail_calls)
        frame.entry = PTRAIL_ENTRY_CALL;
    frame.flags &= ~(PTRAIL_FRAME_HIDES_CALLERS | PTRAIL_FRAME_FROM_UNTRACED);
    frame.flags |= PTRAIL_FRAME_PRESUMED;
    frame.tail_calls = 0;
    frame.site = frame.return_address = 0;
    frame.caller = &boundary->frame;
    return ptrail_frame_create(model->pool, frame);
}

/* A frame for `to` that is none of those on the stack, which the gap cut off at `site`. */
static struct ptrail_frame *create_stranger(struct ptrail_stack_model *model, uint64_t key,
                                            const struct ptrail_leg *to, uint64_t site,
                                            bool is_entered) {
    struct ptrail_frame presumed = {.site = site, .caller = model->state.stack.top};
    struct ptrail_boundary *boundary = find_boundary(model, key, presumed, true);
    if (!boundary)
        return NULL;
    return ptrail_frame_create(model->pool,
                               (struct ptrail_frame){
                                   .function = to->function,
                                   .entered_id = is_entered ? model->walk.id : PTRAIL_NO_ID,
                                   .entry = is_entered ? PTRAIL_ENTRY_CALL : PTRAIL_ENTRY_UNSEEN,
                                   .caller = &boundary->frame,
                               });
}

/* Makes `frame`, which stands for the top, the top, and takes over a reference to it. */
static struct ptrail_error *continue_as(struct ptrail_stack_model *model,
                                        struct ptrail_frame *frame) {
    const struct ptrail_boundary *boundary = ptrail_as_boundary(frame->caller);
    /* Its return will show that it is another call, under frames that are not announced yet. */
    bool is_other_call = boundary->revealed_is_new;
    if (is_other_call)
        PTRAIL_TRY(ptrail_stack_model_tell_exit(model, PTRAIL_EXIT_LOST));
    ptrail_stack_model_set_top(model, frame);
    return is_other_call ? ptrail_stack_model_announce(model, boundary->frame.caller) : NULL;
}

static struct ptrail_error *push_stranger(struct ptrail_stack_model *model,
                                          const struct ptrail_leg *to) {
    bool has_returned = model->state.previous.effect.kind == PTRAIL_EFFECT_RETURN;
    struct ptrail_frame *frame =
        create_stranger(model, key_of(model, to, false), to,
                        has_returned ? 0 : model->state.previous.last, ptrail_leg_is_entry(to));
    if (!frame)
        return ptrail_out_of_memory();
    ptrail_stack_model_set_top(model, frame);
    model->state.stack.depth++;
    return ptrail_stack_model_announce(model, frame->caller->caller);
}

struct ptrail_error *ptrail_stack_model_begin_stack(struct ptrail_stack_model *model,
                                                    const struct ptrail_leg *to, bool has_callers) {
    model->state.stack = (struct ptrail_stack){
        .id = model->walk.id, .doubts_generated_code = model->state.stack.doubts_generated_code};
    model->lost_depth = true;
    if (has_callers)
        return push_stranger(model, to);
    return ptrail_stack_model_enter(model, to, (struct ptrail_frame){.entry = PTRAIL_ENTRY_START});
}

struct ptrail_error *ptrail_stack_model_cross_gap(struct ptrail_stack_model *model,
                                                  const struct ptrail_leg *to) {
    struct ptrail_stack *stack = &model->state.stack;
    bool is_entry = ptrail_leg_is_entry(to);
    model->lost_depth = true;
    ptrail_stack_model_forget_transaction(model);
    bool is_start = is_entry && to->function->kind == PTRAIL_FUNCTION_START;
    model->state.may_lack_stacks |= model->state.previous.end || !is_start;
    if (is_start) {
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, NULL, PTRAIL_EXIT_LOST));
        return ptrail_stack_model_begin_stack(model, to, false);
    }
    if (stack->top && model->state.previous.effect.kind == PTRAIL_EFFECT_RETURN)
        PTRAIL_TRY(ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN));
    const struct ptrail_frame *match = is_entry ? NULL : find_match(model, stack->top, to);
    if (match) {
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, match, PTRAIL_EXIT_LOST));
        struct ptrail_frame *frame = create_continuation(model, key_of(model, to, false));
        return frame ? continue_as(model, frame) : ptrail_out_of_memory();
    }
    /* One boundary on another says nothing more, and callbacks from missing code would pile up. */
    if (ptrail_as_boundary(stack->top))
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, stack->top->caller, PTRAIL_EXIT_LOST));
    return push_stranger(model, to);
}

/* Where a frame was waiting, going by where it resumes. An unwind does not tell, and gives 0. */
static uint64_t site_before(const struct ptrail_leg *to, enum ptrail_revealed_by by) {
    if (by == PTRAIL_REVEALED_BY_UNWIND)
        return 0;
    /* After a call, the address before the return address is in that call. */
    return to->address - (by != PTRAIL_REVEALED_BY_SIGNAL_RETURN && !ptrail_leg_is_entry(to));
}

struct ptrail_error *ptrail_stack_model_reveal(struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to,
                                               const struct ptrail_frame *match,
                                               enum ptrail_revealed_by by) {
    struct ptrail_stack *stack = &model->state.stack;
    struct ptrail_boundary *boundary = ptrail_as_boundary(stack->top);
    int64_t depth = stack->depth;
    ptrail_stack_model_forget_transaction(model);
    ptrail_stack_model_set_top(model, ptrail_frame_retain(boundary->frame.caller));
    if (!match && by != PTRAIL_REVEALED_BY_UNWIND)
        match = find_match(model, stack->top, to);
    if (match)
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, match,
                                             by == PTRAIL_REVEALED_BY_UNWIND ? PTRAIL_EXIT_UNWOUND
                                                                             : PTRAIL_EXIT_LOST));
    stack->depth = depth;
    if (!boundary->revealed) {
        uint64_t key = key_of(model, to, true);
        boundary->revealed = match ? create_continuation(model, key)
                                   : create_stranger(model, key, to, boundary->frame.site, false);
        if (!boundary->revealed)
            return ptrail_out_of_memory();
        ptrail_as_boundary(boundary->revealed->caller)->since_id = boundary->since_id;
        if (by == PTRAIL_REVEALED_BY_RETURN && to->effect.kind == PTRAIL_EFFECT_SIGNAL_RETURN)
            boundary->revealed->flags |= PTRAIL_FRAME_RETURNED;
        boundary->revealed_site = site_before(to, by);
        boundary->revealed_resume_address = boundary->revealed_site ? to->address : 0;
        boundary->revealed_doubt_id = depth >= stack->doubt_depth ? stack->doubt_id : 0;
        boundary->revealed_is_new = !match;
        boundary->revealed_skips =
            by == PTRAIL_REVEALED_BY_UNWIND || by == PTRAIL_REVEALED_BY_UNTRACED_RETURN;
        boundary->revealed_by_signal = by == PTRAIL_REVEALED_BY_SIGNAL_RETURN;
    }
    if (match)
        return continue_as(model, ptrail_frame_retain(boundary->revealed));
    ptrail_stack_model_set_top(model, ptrail_frame_retain(boundary->revealed));
    return NULL;
}
