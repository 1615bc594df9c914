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

static struct ptrail_boundary *create_boundary(struct ptrail_stack_model *model,
                                               struct ptrail_frame presumed) {
    struct ptrail_boundary *boundary = ptrail_arena_allocate(&model->pool->arena, sizeof *boundary);
    if (!boundary)
        return NULL;
    boundary->frame = (struct ptrail_frame){.site = presumed.site,
                                            .flags = presumed.flags & PTRAIL_FRAME_INTERRUPTS,
                                            .references = 2, /* one is never released */
                                            .caller = ptrail_frame_retain(presumed.caller)};
    boundary->since_id = model->walk.id;
    return boundary;
}

/* The top again, as a frame whose callers are only presumed. */
static struct ptrail_frame *create_continuation(struct ptrail_stack_model *model) {
    struct ptrail_frame frame = *model->state.stack.top;
    const struct ptrail_frame *called = ptrail_frame_called(model->state.stack.top);
    struct ptrail_boundary *earlier = ptrail_as_boundary(called->caller);
    struct ptrail_boundary *boundary = create_boundary(model, earlier ? earlier->frame : *called);
    if (!boundary)
        return NULL;
    boundary->follows_gap = !earlier || earlier->follows_gap;
    if (earlier) {
        boundary->presumed_skips = earlier->presumed_skips;
        earlier->successor = boundary;
    }
    if (frame.tail_calls)
        frame.entry = PTRAIL_ENTRY_CALL;
    boundary->presumed_skips |= called->flags & PTRAIL_FRAME_HIDES_CALLERS;
    frame.flags &= ~(PTRAIL_FRAME_HIDES_CALLERS | PTRAIL_FRAME_FROM_UNTRACED);
    frame.flags |= PTRAIL_FRAME_PRESUMED;
    frame.tail_calls = 0;
    frame.site = frame.return_address = 0;
    frame.caller = &boundary->frame;
    return ptrail_frame_create(model->pool, frame);
}

/* A frame for `to` that is none of those on the stack, which the gap cut off at `site`. */
static struct ptrail_frame *create_stranger(struct ptrail_stack_model *model,
                                            const struct ptrail_leg *to, uint64_t site,
                                            bool is_entered) {
    struct ptrail_frame presumed = {.site = site, .caller = model->state.stack.top};
    struct ptrail_boundary *boundary = create_boundary(model, presumed);
    if (!boundary)
        return NULL;
    boundary->presumed_skips = true;
    boundary->follows_gap = presumed.caller;
    return ptrail_frame_create(model->pool,
                               (struct ptrail_frame){
                                   .function = to->function,
                                   .entered_id = is_entered ? model->walk.id : PTRAIL_NO_ID,
                                   .entry = is_entered ? PTRAIL_ENTRY_CALL : PTRAIL_ENTRY_UNSEEN,
                                   .caller = &boundary->frame,
                               });
}

/* Makes `frame`, which stands for the top, the top. */
static struct ptrail_error *continue_as(struct ptrail_stack_model *model,
                                        struct ptrail_frame *frame) {
    const struct ptrail_boundary *boundary = ptrail_as_boundary(frame->caller);
    /* Its return will show that it is another call, under frames that are not announced yet. */
    bool is_other_call = boundary->revealed_is_new;
    if (is_other_call)
        PTRAIL_TRY(ptrail_stack_model_tell_exit(model, PTRAIL_EXIT_LOST));
    ptrail_stack_model_set_top(model, ptrail_frame_retain(frame));
    return is_other_call ? ptrail_stack_model_announce(model, boundary->frame.caller) : NULL;
}

/* Each walk must meet the boundaries that the first one made, as they hold what it revealed. */
static struct ptrail_error *find_origin(struct ptrail_stack_model *model,
                                        const struct ptrail_leg *to, bool continues,
                                        struct ptrail_frame **frame) {
    uint64_t key = model->walk.id * 2 + !to->end;
    if ((*frame = ptrail_map_get(model->origins, key)))
        return NULL;
    bool has_returned = model->state.previous.effect.kind == PTRAIL_EFFECT_RETURN;
    uint64_t site = has_returned ? 0 : model->state.previous.last;
    *frame = continues ? create_continuation(model)
                       : create_stranger(model, to, site, ptrail_leg_is_entry(to));
    if (*frame && ptrail_map_put(model->origins, key, *frame))
        return NULL;
    return ptrail_out_of_memory();
}

static struct ptrail_error *push_stranger(struct ptrail_stack_model *model,
                                          const struct ptrail_leg *to) {
    struct ptrail_frame *frame;
    PTRAIL_TRY(find_origin(model, to, false, &frame));
    ptrail_stack_model_set_top(model, ptrail_frame_retain(frame));
    model->state.stack.depth++;
    return ptrail_stack_model_announce(model, frame->caller->caller);
}

struct ptrail_error *ptrail_stack_model_begin_stack(struct ptrail_stack_model *model,
                                                    const struct ptrail_leg *to, bool has_callers) {
    model->state.stack = (struct ptrail_stack){.id = model->walk.id};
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
        struct ptrail_frame *frame;
        PTRAIL_TRY(ptrail_stack_model_pop_to(model, match, PTRAIL_EXIT_LOST));
        PTRAIL_TRY(find_origin(model, to, true, &frame));
        return continue_as(model, frame);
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
        boundary->revealed = match ? create_continuation(model)
                                   : create_stranger(model, to, boundary->frame.site, false);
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
        return continue_as(model, boundary->revealed);
    ptrail_stack_model_set_top(model, ptrail_frame_retain(boundary->revealed));
    return NULL;
}
