/* Exceptions, longjmp and coroutines all end in a return or an indirect jump that does not lead to
 * the caller. The frame that resumes is on this stack or on a suspended one. */
#include "stack/model/model.h"

#include <string.h>

enum {
    RUNTIME_FRAMES = 8, /* how many frames a throw, a longjmp or a switch may take */
    MAX_CANDIDATES = 2 * PTRAIL_MAX_SUSPENDED,
    COMPARED_FRAMES = 64,
};

struct candidate {
    struct ptrail_stack *stack;
    const struct ptrail_frame *frame;
    int64_t depth;
    const struct ptrail_frame *cursor; /* the next of its frames to return */
};

struct candidates {
    size_t count;
    bool is_switch;    /* they are coroutines, of which the trace need not have seen every one */
    int64_t confirmed; /* how many of their frames are seen to return as expected */
    struct candidate items[MAX_CANDIDATES];
};

/* From the best evidence to the weakest. */
enum clue { WAITS_THERE, CALLED_SETJMP, CALLED_FROM_THERE, RUNS_THAT_CODE };

/* The call by which the program asked for this non-local return, or null. */
static const struct ptrail_frame *find_cause(const struct ptrail_frame *frame) {
    const struct ptrail_frame *cause = NULL;
    for (unsigned i = 0; i < RUNTIME_FRAMES && frame && frame->function; i++) {
        bool is_cause = frame->function->kind >= PTRAIL_FUNCTION_LONGJMP;
        if (is_cause)
            cause = frame;
        if ((cause && !is_cause) || frame->entry == PTRAIL_ENTRY_SIGNAL ||
            frame->entry == PTRAIL_ENTRY_INTERRUPT)
            break;
        frame = frame->caller;
    }
    return cause;
}

static struct ptrail_unusual_event describe(const struct ptrail_stack_model *model,
                                            enum ptrail_unusual_kind kind,
                                            const struct ptrail_frame *cause,
                                            const struct ptrail_leg *to) {
    bool has_site = cause && cause->site;
    return (struct ptrail_unusual_event){
        .kind = kind,
        .id = model->walk.id,
        .from = has_site ? cause->site : model->state.previous.last,
        .to = to->address,
        .cause_id = has_site ? cause->entered_id : PTRAIL_NO_ID,
        .from_space = has_site && cause->caller && cause->caller->function
                          ? cause->caller->function->space
                          : NULL,
        .space = to->space,
    };
}

/* Unwinds to `frame`; if that is null, to one that is older than all that are known. */
static struct ptrail_error *unwind(struct ptrail_stack_model *model,
                                   const struct ptrail_frame *frame, const struct ptrail_leg *to) {
    const struct ptrail_frame *end = model->state.stack.top;
    while (end && end != frame && end->function)
        end = ptrail_frame_below(end);
    PTRAIL_TRY(ptrail_stack_model_pop_to(model, end, PTRAIL_EXIT_UNWOUND));
    if (!end)
        return ptrail_stack_model_begin_stack(model, to, true);
    return end->function ? NULL
                         : ptrail_stack_model_reveal(model, to, frame, PTRAIL_REVEALED_BY_UNWIND);
}

/* With recursion, only the exception tables tell which of a function's frames catches. */
static const struct ptrail_frame *find_catcher(const struct ptrail_stack_model *model,
                                               const struct ptrail_leg *to) {
    const struct ptrail_frame *callee = model->state.stack.top;
    for (const struct ptrail_frame *frame; (frame = ptrail_frame_below(callee)); callee = frame)
        if (ptrail_frame_runs(frame, to->function) &&
            (!callee->function ||
             ptrail_landing_pad_for(model->effects->functions, to->space,
                                    ptrail_frame_called(callee)->site) == to->address))
            return frame;
    return NULL;
}

/* The exception that a cleanup passes on by calling `cause`, or null. */
static struct ptrail_throw *find_throw(struct ptrail_stack_model_state *state,
                                       const struct ptrail_frame *cause) {
    if (!cause || cause->function->kind != PTRAIL_FUNCTION_RESUME_THROW || !cause->caller)
        return NULL;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(state->throws); i++)
        if (state->throws[i].site && state->throws[i].landed_in == cause->caller->entered_id)
            return &state->throws[i];
    return NULL;
}

static struct ptrail_error *land(struct ptrail_stack_model *model, const struct ptrail_frame *cause,
                                 const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    struct ptrail_unusual_event unusual = describe(model, PTRAIL_UNUSUAL_EXCEPTION, cause, to);
    struct ptrail_throw *throw = find_throw(state, cause);
    if (throw) {
        unusual.from = throw->site;
        unusual.cause_id = throw->id;
    } else {
        throw = state->throws;
        memmove(throw + 1, throw, sizeof state->throws - sizeof *throw);
    }
    PTRAIL_TRY(ptrail_stack_model_unusual(model, unusual));
    PTRAIL_TRY(unwind(model, find_catcher(model, to), to));
    *throw = (struct ptrail_throw){unusual.from, unusual.cause_id, state->stack.top->entered_id};
    return NULL;
}

static bool fits(const struct ptrail_frame *frame, const struct ptrail_frame *callee,
                 enum clue clue, const struct ptrail_leg *to) {
    if (clue == WAITS_THERE)
        return callee->return_address == to->address && frame->function;
    if (clue == CALLED_FROM_THERE) {
        const struct ptrail_mapping *mapping = ptrail_space_find(to->space, callee->return_address);
        return frame->function && mapping && mapping->module == to->function->module;
    }
    return ptrail_frame_runs(frame, to->function) &&
           (clue == RUNS_THAT_CODE || frame->flags & PTRAIL_FRAME_CALLED_SETJMP);
}

/* Adds the frames of `stack` that fit the clue, looking at no more than `limit`. */
static void collect(struct candidates *found, struct ptrail_stack *stack, enum clue clue,
                    uint64_t limit, const struct ptrail_leg *to) {
    const struct ptrail_frame *callee = stack->top;
    int64_t depth = stack->depth;
    size_t most = PTRAIL_MIN(found->count + COMPARED_FRAMES, MAX_CANDIDATES);
    for (const struct ptrail_frame *frame;
         limit-- && found->count < most && (frame = ptrail_frame_below(callee)); callee = frame) {
        depth -= callee->function != NULL;
        if (!fits(frame, callee, clue, to))
            continue;
        if (found->count == 0) /* recursion lies close by, so the rest need not be searched */
            limit = PTRAIL_MIN(limit, COMPARED_FRAMES * COMPARED_FRAMES);
        found->items[found->count++] = (struct candidate){stack, frame, depth, frame};
    }
}

static void collect_suspended(struct candidates *found, struct ptrail_stack_model_state *state,
                              enum clue clue, uint64_t limit, const struct ptrail_leg *to) {
    for (size_t i = 0; i < state->suspended.count; i++)
        collect(found, &state->suspended.items[i], clue, limit, to);
}

static bool is_scheduler_jump(const struct ptrail_stack_model_state *state,
                              enum ptrail_function_kind cause) {
    return cause == PTRAIL_FUNCTION_PLAIN && state->previous.effect.loads_stack &&
           state->previous.effect.kind == PTRAIL_EFFECT_NONE;
}

/* A jump with no sign that it leaves frames. */
static bool is_bare_jump(const struct ptrail_stack_model *model, enum ptrail_function_kind cause) {
    const struct ptrail_effect *effect = &model->state.previous.effect;
    return cause == PTRAIL_FUNCTION_PLAIN && effect->kind != PTRAIL_EFFECT_RETURN &&
           !effect->loads_stack && !ptrail_stack_model_has_loaded_stack(model);
}

/* Where no table describes the code, such a jump may well stay within its call. */
static bool is_free_jump(const struct ptrail_stack_model *model, enum ptrail_function_kind cause,
                         const struct ptrail_leg *to) {
    return is_bare_jump(model, cause) &&
           (to->function->kind == PTRAIL_FUNCTION_UNBOUNDED ||
            model->state.previous.function->kind == PTRAIL_FUNCTION_UNBOUNDED);
}

static void find_candidates(struct ptrail_stack_model *model, enum ptrail_function_kind cause,
                            const struct ptrail_leg *to, struct candidates *found) {
    struct ptrail_stack_model_state *state = &model->state;
    uint64_t limit =
        is_free_jump(model, cause, to) ? RUNTIME_FRAMES : ptrail_stack_model_search_limit(model);
    found->count = 0;
    found->confirmed = 0;
    collect_suspended(found, state, WAITS_THERE, 1, to);
    /* A switch that looked like a return shows only some returns later. A scheduler, too, leaves
     * its own frames on a coroutine, and may go back to the one that it came from. */
    if (!found->count) {
        collect_suspended(found, state, WAITS_THERE, RUNTIME_FRAMES, to);
        if (is_scheduler_jump(state, cause))
            collect(found, &state->stack, WAITS_THERE, RUNTIME_FRAMES, to);
    }
    found->is_switch = found->count;
    if (found->count || ptrail_leg_is_entry(to))
        return;
    collect(found, &state->stack, CALLED_SETJMP, limit, to);
    collect_suspended(found, state, CALLED_SETJMP, RUNTIME_FRAMES, to);
    found->is_switch = found->count && found->items[0].stack != &state->stack;
    if (cause != PTRAIL_FUNCTION_SWAP_CONTEXT) {
        if (!found->count)
            collect(found, &state->stack, WAITS_THERE, limit, to);
        /* V8 catches in generated code, in a frame that began in its interpreter. */
        if (!found->count && to->function->kind == PTRAIL_FUNCTION_UNBOUNDED &&
            ptrail_stack_model_has_loaded_stack(model))
            collect(found, &state->stack, CALLED_FROM_THERE, limit, to);
        if (!found->count)
            collect(found, &state->stack, RUNS_THAT_CODE, limit, to);
    }
    if (!found->count)
        state->failed_search_id = model->walk.id;
}

/* Keeps those whose next frame returns to `address`, or else those for which that is unknown. */
static bool keep_returning_to(struct candidates *found, uint64_t address) {
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        struct candidate candidate = found->items[i];
        if (!candidate.cursor || candidate.cursor->return_address != address)
            continue;
        candidate.cursor = ptrail_frame_below(candidate.cursor);
        found->items[kept++] = candidate;
    }
    if (kept)
        found->count = kept;
    return kept;
}

/* Drops the candidates that the coming returns rule out. For a switch, that may be all of them. */
static struct ptrail_error *narrow(struct ptrail_stack_model *model, const struct ptrail_leg *to,
                                   struct candidates *found) {
    struct ptrail_lookahead lookahead;
    ptrail_lookahead_init(&lookahead, &model->future, to);
    for (; found->count > !found->is_switch; found->confirmed++) {
        uint64_t address;
        PTRAIL_TRY(ptrail_lookahead_outer_return(&lookahead, &address));
        if (!address)
            break;
        if (!keep_returning_to(found, address)) {
            if (!keep_returning_to(found, 0) && found->is_switch)
                found->count = 0;
            break;
        }
    }
    return NULL;
}

/* How many frames, from the resumed one on, are the same code in both; 0 if all are. */
static int64_t agreement(const struct ptrail_frame *one, const struct ptrail_frame *other) {
    int64_t count = 1;
    for (; count < COMPARED_FRAMES && one->return_address == other->return_address; count++) {
        one = ptrail_frame_below(one);
        other = ptrail_frame_below(other);
        if (!one || !other)
            return one == other ? 0 : count;
    }
    return count;
}

/* A wrong choice leaves each of the others with frames that are not its own, too. Tells whether the
 * first has callers that may be wrong. */
static bool cast_doubt(const struct candidates *found, bool has_unseen_rivals, uint64_t id) {
    int64_t agreed = has_unseen_rivals ? 1 + found->confirmed : INT64_MAX;
    int64_t lowest = has_unseen_rivals ? INT64_MIN : found->items[found->count - 1].depth;
    for (size_t i = 1; i < found->count; i++) {
        if (found->items[i].stack != found->items[0].stack)
            lowest = INT64_MIN;
        int64_t count = agreement(found->items[0].frame, found->items[i].frame);
        agreed = count ? PTRAIL_MIN(agreed, count) : agreed;
    }
    for (size_t i = 0; i < found->count; i++) {
        struct ptrail_stack *stack = found->items[i].stack;
        int64_t depth = agreed == INT64_MAX ? INT64_MIN : found->items[i].depth - agreed + 1;
        stack->agreed_depth = stack->doubt_id ? PTRAIL_MAX(stack->agreed_depth, depth) : depth;
        stack->doubt_depth = stack->doubt_id ? PTRAIL_MIN(stack->doubt_depth, lowest) : lowest;
        stack->doubt_id = id;
    }
    return agreed < found->items[0].depth;
}

static struct ptrail_stack take_suspended(struct ptrail_stack_model_state *state, size_t index) {
    struct ptrail_stack *slot = &state->suspended.items[index], stack = *slot;
    memmove(slot, slot + 1, (--state->suspended.count - index) * sizeof *slot);
    return stack;
}

/* A coroutine's function returns into the code that ends it. */
static bool is_last_return(const struct ptrail_stack_model *model) {
    const struct ptrail_effect *effect = &model->state.previous.effect;
    return effect->kind == PTRAIL_EFFECT_RETURN && !effect->loads_stack &&
           !ptrail_frame_below(model->state.stack.top);
}

/* A coroutine that returns or calls setcontext is over, unless it has noted a way back. */
static bool has_ended(const struct ptrail_stack_model *model) {
    const struct ptrail_frame *frame = model->state.stack.top;
    if (!ptrail_frame_below(frame))
        return is_last_return(model);
    if (frame->function->kind != PTRAIL_FUNCTION_SET_CONTEXT)
        return false;
    for (unsigned i = 0; frame && i < RUNTIME_FRAMES; i++, frame = ptrail_frame_below(frame))
        if (frame->flags & PTRAIL_FRAME_CALLED_SETJMP)
            return false;
    return true;
}

/* Leaves the stack empty. */
static struct ptrail_error *suspend(struct ptrail_stack_model *model) {
    struct ptrail_stack_model_state *state = &model->state;
    ptrail_stack_model_forget_transaction(model);
    if (has_ended(model))
        return ptrail_stack_model_pop_to(model, NULL, PTRAIL_EXIT_RETURN);
    PTRAIL_TRY(ptrail_stack_model_tell_suspension(model));
    if (state->suspended.count == PTRAIL_MAX_SUSPENDED) {
        ptrail_frame_release(model->pool, take_suspended(state, 0).top);
        state->may_lack_stacks = true;
    }
    if (!PTRAIL_PUSH(&state->suspended, state->stack))
        return ptrail_out_of_memory();
    state->stack.top = NULL;
    return NULL;
}

static struct ptrail_error *switch_to(struct ptrail_stack_model *model, struct candidate chosen,
                                      const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    struct ptrail_stack stack =
        take_suspended(state, (size_t)(chosen.stack - state->suspended.items));
    stack.doubts_generated_code = state->stack.doubts_generated_code;
    struct ptrail_error *error = suspend(model);
    ptrail_stack_model_set_top(model, NULL);
    state->stack = stack;
    PTRAIL_TRY(error);
    model->lost_depth = true;
    PTRAIL_TRY(ptrail_stack_model_tell_resumption(model));
    if (ptrail_frame_below(stack.top) == chosen.frame)
        return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    return unwind(model, chosen.frame, to);
}

static struct ptrail_error *nonlocal_return_to_unknown(struct ptrail_stack_model *model,
                                                       enum ptrail_function_kind cause,
                                                       const struct ptrail_leg *to) {
    if (cause == PTRAIL_FUNCTION_LONGJMP)
        return unwind(model, NULL, to);
    bool begins = is_last_return(model) ||
                  (ptrail_leg_is_entry(to) &&
                   (cause != PTRAIL_FUNCTION_PLAIN || model->state.previous.effect.loads_stack));
    PTRAIL_TRY(suspend(model));
    model->state.may_lack_stacks |= !begins;
    return ptrail_stack_model_begin_stack(model, to, !begins);
}

static enum ptrail_unusual_kind classify(const struct ptrail_stack_model *model,
                                         enum ptrail_function_kind cause,
                                         const struct candidates *found) {
    if (cause == PTRAIL_FUNCTION_LONGJMP)
        return PTRAIL_UNUSUAL_LONGJMP;
    if ((found->count && found->is_switch) || cause >= PTRAIL_FUNCTION_SWAP_CONTEXT)
        return PTRAIL_UNUSUAL_SWITCH;
    if (model->state.previous.effect.kind == PTRAIL_EFFECT_RETURN)
        return PTRAIL_UNUSUAL_MISMATCHED_RETURN;
    return found->count ? PTRAIL_UNUSUAL_LONGJMP : PTRAIL_UNUSUAL_SWITCH;
}

/* Runtimes use such jumps to call, to return and to catch, and only a return can be told apart. */
static struct ptrail_error *jump_into_generated_code(struct ptrail_stack_model *model,
                                                     const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    if (to->address == state->stack.top->return_address)
        return ptrail_stack_model_pop(model, PTRAIL_EXIT_RETURN);
    if (to->function->kind != PTRAIL_FUNCTION_UNBOUNDED)
        PTRAIL_TRY(ptrail_stack_model_tail_call(model, to));
    /* Other code only passes a call on in this way. Digests rely on that. */
    if (ptrail_function_is_generated(state->previous.function)) {
        state->stack.doubts_generated_code = true;
        state->guesses++;
    }
    return NULL;
}

struct ptrail_error *ptrail_stack_model_nonlocal_return(struct ptrail_stack_model *model,
                                                        const struct ptrail_leg *to) {
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_frame *top = state->stack.top, *cause = find_cause(top);
    enum ptrail_function_kind kind = state->previous.effect.switches_stack
                                         ? PTRAIL_FUNCTION_SWAP_CONTEXT
                                         : PTRAIL_FUNCTION_PLAIN;
    kind = cause ? cause->function->kind : kind;
    bool is_return = state->previous.effect.kind == PTRAIL_EFFECT_RETURN;
    if ((!cause || kind == PTRAIL_FUNCTION_THROW || kind == PTRAIL_FUNCTION_RESUME_THROW) &&
        ptrail_is_landing_pad(model->effects->functions, to->space, to->address))
        return land(model, cause, to);

    if (is_bare_jump(model, kind) && ptrail_function_is_generated(to->function))
        return jump_into_generated_code(model, to);

    struct candidates found;
    find_candidates(model, kind, to, &found);
    if (!found.count && is_free_jump(model, kind, to))
        return NULL;
    if (!found.count && is_last_return(model) && to->function->module)
        return nonlocal_return_to_unknown(model, PTRAIL_FUNCTION_SET_CONTEXT, to);
    PTRAIL_TRY(narrow(model, to, &found));
    /* A frame that was a guess returns elsewhere because the guess was wrong. */
    if (kind != PTRAIL_FUNCTION_PLAIN || !is_return ||
        !ptrail_stack_doubts(&state->stack, top, state->stack.depth))
        PTRAIL_TRY(ptrail_stack_model_unusual(
            model, describe(model, classify(model, kind, &found), cause, to)));
    if (!found.count)
        return nonlocal_return_to_unknown(model, kind, to);
    bool has_unseen_rivals = state->may_lack_stacks && found.is_switch;
    if (found.count > 1 || has_unseen_rivals)
        state->guesses += cast_doubt(&found, has_unseen_rivals, model->walk.id);
    return found.items[0].stack == &state->stack ? unwind(model, found.items[0].frame, to)
                                                 : switch_to(model, found.items[0], to);
}
