#include "history/scout.h"

enum { BUDGET_BLOCKS = 1 << 16 };

void ptrail_scout_init(struct ptrail_scout *scout, struct ptrail_machine *machine,
                       const struct ptrail_arrival *to) {
    scout->machine = machine;
    scout->place = machine->place;
    scout->block = to->block;
    scout->facts = to->facts;
    scout->id = machine->walk.id;
    scout->budget = BUDGET_BLOCKS;
    scout->depth = 0;
}

static struct ptrail_error *turn_window(struct ptrail_scout *scout) {
    struct ptrail_machine *machine = scout->machine;
    size_t index = scout->place.window->index + 1;
    if (!machine->spare)
        PTRAIL_TRY(ptrail_window_create(machine->thread, false, &machine->spare));
    if (machine->spare->first_id == machine->spare->end_id || machine->spare->index != index)
        PTRAIL_TRY(ptrail_window_load(machine->spare, index));
    scout->place = (struct ptrail_window_place){.window = machine->spare};
    return NULL;
}

/* Moves to the next block. `expected` is where an interruption or a system call should go on. */
static struct ptrail_error *advance(struct ptrail_scout *scout, uint64_t *expected) {
    struct ptrail_window_place *place = &scout->place;
    bool is_system_call = scout->facts.action == PTRAIL_ACTION_SYSTEM_CALL;
    *expected = is_system_call ? ptrail_block_end(scout->block) : 0;
    scout->id += scout->block->count;
    scout->block = NULL;
    if (--scout->budget == 0)
        return NULL;
    for (place->step++;;) {
        const struct ptrail_window *window = place->window;
        for (; place->mark < window->mark_count && window->marks[place->mark].step <= place->step;
             place->mark++) {
            const struct ptrail_mark *mark = &window->marks[place->mark];
            if (mark->kind == PTRAIL_MARK_ERROR || mark->kind == PTRAIL_MARK_TRANSACTION_ABORT)
                return NULL;
            if (mark->kind == PTRAIL_EVENT_DISABLED_BY_SOFTWARE ||
                mark->kind == PTRAIL_MARK_DIVERTED)
                *expected = mark->value;
            scout->id += ptrail_mark_is_item(mark);
        }
        if (place->step < window->step_count)
            break;
        if (window->index + 1 == ptrail_window_count(window))
            return NULL;
        PTRAIL_TRY(turn_window(scout));
    }
    scout->block = place->window->steps[place->step];
    return ptrail_block_facts(scout->machine->functions, scout->block, &scout->facts);
}

static bool is_indirect(const struct ptrail_block *block) {
    return block->branch == PTRAIL_BRANCH_INDIRECT_JUMP || block->branch == PTRAIL_BRANCH_RETURN;
}

/* The same, but keeps count of calls, and ends the look where control leaves their nesting. */
static struct ptrail_error *follow(struct ptrail_scout *scout, bool *is_outer_return) {
    const struct ptrail_block *from = scout->block;
    struct ptrail_block_facts facts = scout->facts;
    uint64_t expected;
    *is_outer_return = false;
    PTRAIL_TRY(advance(scout, &expected));
    if (!scout->block)
        return NULL;
    uint64_t address = scout->block->address;
    const struct ptrail_function *function = scout->facts.function;
    bool goes_on = (!expected || expected == address) && !facts.switches_stack &&
                   function->kind != PTRAIL_FUNCTION_SWAP_CONTEXT &&
                   function->kind != PTRAIL_FUNCTION_SET_CONTEXT;
    if (facts.action == PTRAIL_ACTION_CALL) {
        if (scout->depth < PTRAIL_SCOUT_CALLS)
            scout->return_addresses[scout->depth] = ptrail_block_end(from);
        scout->depth++;
    } else if (facts.action == PTRAIL_ACTION_RETURN && scout->depth == 0) {
        *is_outer_return = true;
    } else if (facts.action == PTRAIL_ACTION_RETURN) {
        if (--scout->depth < PTRAIL_SCOUT_CALLS)
            goes_on &= scout->return_addresses[scout->depth] == address;
    } else if (is_indirect(from) && !facts.is_stub && !scout->facts.is_stub) {
        goes_on &= function == facts.function || function->address == address ||
                   function->kind == PTRAIL_FUNCTION_UNBOUNDED;
    }
    if (!goes_on)
        scout->block = NULL;
    return NULL;
}

struct ptrail_error *ptrail_scout_outer_return(struct ptrail_scout *scout, uint64_t *address) {
    bool is_outer_return = false;
    while (scout->block && !is_outer_return)
        PTRAIL_TRY(follow(scout, &is_outer_return));
    *address = scout->block ? scout->block->address : 0;
    return NULL;
}

struct ptrail_error *ptrail_scout_callee(struct ptrail_machine *machine,
                                         const struct ptrail_arrival *to,
                                         struct ptrail_arrival *callee, uint64_t *id) {
    struct ptrail_scout scout;
    ptrail_scout_init(&scout, machine, to);
    callee->block = NULL;
    while (scout.block) {
        const struct ptrail_block *from = scout.block;
        bool may_leave = scout.depth == 0 && is_indirect(from) && !scout.facts.starts_binding;
        uint64_t expected = 0;
        bool is_outer_return = false;
        if (may_leave && scout.facts.action == PTRAIL_ACTION_NONE)
            PTRAIL_TRY(advance(&scout, &expected));
        else
            PTRAIL_TRY(follow(&scout, &is_outer_return));
        if (!scout.block || is_outer_return || (expected && expected != scout.block->address))
            break;
        if (may_leave && !scout.facts.is_stub) {
            *callee = (struct ptrail_arrival){scout.block->address, scout.block->space, scout.block,
                                              scout.facts};
            *id = scout.id;
            break;
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_scout_resumption(struct ptrail_machine *machine, uint64_t address,
                                             uint64_t *id) {
    struct ptrail_arrival handler = {.block = machine->place.window->steps[machine->place.step]};
    PTRAIL_TRY(ptrail_block_facts(machine->functions, handler.block, &handler.facts));
    struct ptrail_scout scout;
    ptrail_scout_init(&scout, machine, &handler);
    bool has_returned = false;
    for (uint64_t expected; scout.block && !has_returned;) {
        has_returned = scout.facts.action == PTRAIL_ACTION_SIGNAL_RETURN;
        PTRAIL_TRY(advance(&scout, &expected));
        if (scout.block && scout.facts.function->kind == PTRAIL_FUNCTION_LONGJMP)
            scout.block = NULL;
    }
    *id = scout.block && scout.block->address == address ? scout.id : PTRAIL_NO_ID;
    return NULL;
}
