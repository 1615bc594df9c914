/* Marks tell that control may not go on where the last block led. A trace of user code has no
 * record of a signal: it pauses at one address and goes on at a handler. */
#include "decode/problem.h"
#include "history/scout.h"

enum { SYSTEM_CALL_SIZE = 2 };

static bool is_unmapped(const struct ptrail_machine_state *state, uint64_t address) {
    return state->previous && state->previous->branch != PTRAIL_BRANCH_NONE &&
           state->facts.action != PTRAIL_ACTION_SYSTEM_CALL &&
           !ptrail_space_find(state->previous->space, address);
}

static struct ptrail_error *note_address(struct ptrail_machine *machine, uint64_t address) {
    struct ptrail_machine_state *state = &machine->state;
    if (state->pause & (PTRAIL_PAUSE_INTERRUPTED | PTRAIL_PAUSE_GAP))
        return NULL;
    state->pause_address = address;
    if (!is_unmapped(state, address))
        return NULL;
    return ptrail_machine_surprise(machine, (struct ptrail_surprise){
                                                .kind = PTRAIL_SURPRISE_UNMAPPED,
                                                .id = state->previous_id,
                                                .from = ptrail_block_last(state->previous),
                                                .to = address,
                                                .cause_id = PTRAIL_NO_ID,
                                            });
}

struct ptrail_error *ptrail_machine_mark(struct ptrail_machine *machine,
                                         const struct ptrail_mark *mark) {
    struct ptrail_machine_state *state = &machine->state;
    switch (mark->kind) {
    case PTRAIL_EVENT_DISABLED_BY_SOFTWARE:
    case PTRAIL_MARK_DIVERTED:
        PTRAIL_TRY(note_address(machine, mark->value));
        state->pause |= PTRAIL_PAUSE_INTERRUPTED;
        break;
    case PTRAIL_EVENT_DISABLED_BY_HARDWARE:
        state->pause |= PTRAIL_PAUSE_OFF;
        break;
    case PTRAIL_MARK_ERROR:
        if (!ptrail_mark_is_missing_code(mark)) {
            state->pause &= ~(unsigned)PTRAIL_PAUSE_NO_CODE;
        } else if (!(state->pause & PTRAIL_PAUSE_GAP)) {
            PTRAIL_TRY(note_address(machine, mark->value));
            state->pause |= PTRAIL_PAUSE_NO_CODE;
        }
        state->pause |= PTRAIL_PAUSE_GAP;
        machine->lost_depth = true;
        break;
    case PTRAIL_MARK_TRANSACTION_BEGIN:
        state->pause |= PTRAIL_PAUSE_TRANSACTION;
        break;
    case PTRAIL_MARK_TRANSACTION_ABORT:
        state->pause |= PTRAIL_PAUSE_ABORT;
        break;
    case PTRAIL_MARK_TRANSACTION_COMMIT:
        ptrail_machine_forget_transaction(machine);
        break;
    default:
        break;
    }
    return NULL;
}

static struct ptrail_error *surprise_at(struct ptrail_machine *machine,
                                        enum ptrail_surprise_kind kind, uint64_t from,
                                        const struct ptrail_arrival *to) {
    return ptrail_machine_surprise(machine, (struct ptrail_surprise){.kind = kind,
                                                                     .id = machine->walk.id,
                                                                     .from = from,
                                                                     .to = to->address,
                                                                     .cause_id = PTRAIL_NO_ID});
}

static bool may_be_handler(const struct ptrail_arrival *to) {
    enum ptrail_function_kind kind = to->facts.function->kind;
    return (ptrail_arrives_at_entry(to) && kind != PTRAIL_FUNCTION_START) ||
           kind == PTRAIL_FUNCTION_UNBOUNDED || to->facts.is_stub;
}

static struct ptrail_error *enter_handler(struct ptrail_machine *machine, uint64_t site,
                                          const struct ptrail_arrival *to) {
    PTRAIL_TRY(surprise_at(machine, PTRAIL_SURPRISE_SIGNAL, site, to));
    struct ptrail_frame frame = {
        .site = site, .entry = PTRAIL_ENTRY_SIGNAL, .flags = PTRAIL_FRAME_INTERRUPTS};
    return ptrail_machine_enter(machine, to, frame);
}

static struct ptrail_error *after_interruption(struct ptrail_machine *machine,
                                               const struct ptrail_arrival *to) {
    struct ptrail_machine_state *state = &machine->state;
    uint64_t address = state->pause_address;
    if (to->address == address)
        return ptrail_machine_follow(machine, to);
    if (!may_be_handler(to))
        return ptrail_machine_cross_gap(machine, to);
    if (is_unmapped(state, address))
        return enter_handler(machine, ptrail_block_last(state->previous), to);
    /* The last block's branch took effect before the signal came. */
    struct ptrail_arrival interrupted = {.address = address, .space = state->previous->space};
    PTRAIL_TRY(ptrail_function_at(machine->functions, interrupted.space, address,
                                  &interrupted.facts.function));
    interrupted.facts.is_stub = interrupted.facts.function->kind == PTRAIL_FUNCTION_STUB;
    PTRAIL_TRY(ptrail_machine_follow(machine, &interrupted));
    state->facts.starts_binding = false;
    return enter_handler(machine, address, to);
}

static struct ptrail_error *after_system_call(struct ptrail_machine *machine,
                                              const struct ptrail_arrival *to) {
    const struct ptrail_machine_state *state = &machine->state;
    uint64_t end = ptrail_block_end(state->previous);
    if (to->address == end || to->address == ptrail_block_last(state->previous))
        return NULL;
    if (!(state->pause & PTRAIL_PAUSE_OFF)) { /* the kernel is traced too */
        struct ptrail_frame frame = {
            .site = end, .entry = PTRAIL_ENTRY_CALL, .flags = PTRAIL_FRAME_INTERRUPTS};
        return ptrail_machine_enter(machine, to, frame);
    }
    return may_be_handler(to) ? enter_handler(machine, end, to)
                              : ptrail_machine_cross_gap(machine, to);
}

/* An entry is where the code was interrupted, unless another signal was waiting. Only that
 * function's return tells which. */
static struct ptrail_error *resume_unknown(struct ptrail_machine *machine,
                                           const struct ptrail_arrival *to) {
    if (ptrail_arrives_at_entry(to)) {
        struct ptrail_scout scout;
        uint64_t return_address;
        ptrail_scout_init(&scout, machine, to);
        PTRAIL_TRY(ptrail_scout_outer_return(&scout, &return_address));
        if (!return_address)
            return ptrail_machine_cross_gap(machine, to);
        if (scout.facts.action == PTRAIL_ACTION_SIGNAL_RETURN)
            return enter_handler(machine, 0, to);
    }
    return ptrail_machine_learn(machine, to, NULL, PTRAIL_BY_SIGNAL_RETURN);
}

static struct ptrail_error *stay_or_leap(struct ptrail_machine *machine,
                                         const struct ptrail_arrival *to) {
    const struct ptrail_frame *top = machine->state.stack.top;
    if (!top)
        return ptrail_machine_cross_gap(machine, to);
    return ptrail_frame_runs(top, to->facts.function) ? NULL : ptrail_machine_leap(machine, to);
}

static struct ptrail_error *after_signal_return(struct ptrail_machine *machine,
                                                const struct ptrail_arrival *to) {
    struct ptrail_stack *stack = &machine->state.stack;
    const struct ptrail_frame *handler = stack->top;
    for (uint64_t limit = ptrail_machine_search_limit(machine);
         handler && handler->function && !(handler->flags & PTRAIL_FRAME_INTERRUPTS);)
        handler = limit-- ? ptrail_frame_below(handler) : NULL;
    if (!handler) { /* a far return used as a jump, to serialise or to change mode */
        machine->state.failed_search_id = machine->walk.id;
        return stay_or_leap(machine, to);
    }
    uint64_t site = ptrail_frame_called(handler)->site;
    PTRAIL_TRY(ptrail_machine_pop_to(
        machine, handler->function ? ptrail_frame_below(handler) : handler, PTRAIL_EXIT_RETURN));
    if (ptrail_as_boundary(stack->top))
        return resume_unknown(machine, to);
    if (to->address == site || to->address == site - SYSTEM_CALL_SIZE)
        return NULL;
    if (ptrail_arrives_at_entry(to)) /* another signal was waiting */
        return enter_handler(machine, site, to);
    return stay_or_leap(machine, to);
}

/* An abort undoes calls, and returns too. */
static struct ptrail_error *after_abort(struct ptrail_machine *machine,
                                        const struct ptrail_arrival *to) {
    struct ptrail_machine_state *state = &machine->state;
    PTRAIL_TRY(surprise_at(machine, PTRAIL_SURPRISE_ABORT, ptrail_block_last(state->previous), to));
    struct ptrail_stack saved = state->transaction;
    if (!saved.top)
        return ptrail_machine_cross_gap(machine, to);
    const struct ptrail_frame *frame = state->stack.top;
    for (int64_t depth = state->stack.depth; frame && depth > saved.depth; depth--)
        frame = ptrail_frame_below(frame);
    bool is_nested = frame == saved.top;
    PTRAIL_TRY(is_nested ? ptrail_machine_pop_to(machine, frame, PTRAIL_EXIT_UNWOUND)
                         : ptrail_machine_dismiss(machine, PTRAIL_EXIT_SUSPENDED));
    ptrail_machine_set_top(machine, NULL);
    state->stack = saved;
    state->transaction.top = NULL;
    return is_nested ? NULL : ptrail_machine_announce(machine, NULL);
}

/* Missing code that returns to its caller, as the vdso does, costs no frames. */
static struct ptrail_error *after_gap(struct ptrail_machine *machine,
                                      const struct ptrail_arrival *to) {
    struct ptrail_machine_state *state = &machine->state;
    if (state->pause & PTRAIL_PAUSE_NO_CODE) {
        if (state->facts.action == PTRAIL_ACTION_CALL &&
            to->address == ptrail_block_end(state->previous))
            return NULL;
        if (state->facts.action == PTRAIL_ACTION_NONE &&
            to->address == state->stack.top->return_address)
            return ptrail_machine_pop(machine, PTRAIL_EXIT_RETURN);
    }
    return ptrail_machine_cross_gap(machine, to);
}

/* Tracing was off with no cause in sight, as with an address filter. */
static struct ptrail_error *after_silence(struct ptrail_machine *machine,
                                          const struct ptrail_arrival *to) {
    const struct ptrail_machine_state *state = &machine->state;
    if (to->address == ptrail_block_end(state->previous))
        return NULL;
    if (to->address == state->stack.top->return_address)
        return ptrail_machine_pop(machine, PTRAIL_EXIT_RETURN);
    return ptrail_machine_cross_gap(machine, to);
}

static struct ptrail_error *go_on(struct ptrail_machine *machine, const struct ptrail_arrival *to) {
    const struct ptrail_machine_state *state = &machine->state;
    if (!state->previous)
        return ptrail_machine_cross_gap(machine, to);
    if (state->pause & PTRAIL_PAUSE_GAP)
        return after_gap(machine, to);
    if (state->pause & PTRAIL_PAUSE_ABORT)
        return after_abort(machine, to);
    if (state->facts.action == PTRAIL_ACTION_SYSTEM_CALL)
        return after_system_call(machine, to);
    if (state->facts.action == PTRAIL_ACTION_SIGNAL_RETURN)
        return after_signal_return(machine, to);
    if (state->pause & PTRAIL_PAUSE_INTERRUPTED)
        return after_interruption(machine, to);
    if (state->pause & PTRAIL_PAUSE_OFF)
        return after_silence(machine, to);
    return ptrail_machine_follow(machine, to);
}

struct ptrail_error *ptrail_machine_resume(struct ptrail_machine *machine,
                                           const struct ptrail_arrival *to) {
    struct ptrail_machine_state *state = &machine->state;
    PTRAIL_TRY(go_on(machine, to));
    if (state->pause & PTRAIL_PAUSE_TRANSACTION && !(state->pause & PTRAIL_PAUSE_ABORT)) {
        ptrail_machine_forget_transaction(machine);
        state->transaction = state->stack;
        ptrail_frame_retain(state->transaction.top);
    }
    state->pause = 0;
    return NULL;
}
