#include "stack/lookahead.h"

enum { BUDGET_BLOCKS = 1 << 16 };

void ptrail_lookahead_init(struct ptrail_lookahead *lookahead, struct ptrail_stack_model *model,
                           const struct ptrail_arrival *to) {
    lookahead->model = model;
    lookahead->place = model->place;
    lookahead->block = to->block;
    lookahead->facts = to->facts;
    lookahead->id = model->walk.id;
    lookahead->budget = BUDGET_BLOCKS;
    lookahead->depth = 0;
}

static struct ptrail_error *turn_window(struct ptrail_lookahead *lookahead) {
    struct ptrail_stack_model *model = lookahead->model;
    size_t index = lookahead->place.window->index + 1;
    if (!model->spare)
        PTRAIL_TRY(ptrail_window_create(model->thread, false, &model->spare));
    if (model->spare->first_id == model->spare->end_id || model->spare->index != index)
        PTRAIL_TRY(ptrail_window_load(model->spare, index));
    lookahead->place = (struct ptrail_window_place){.window = model->spare};
    return NULL;
}

/* Moves to the next block. `expected` is where an interruption or a system call should go on. */
static struct ptrail_error *advance(struct ptrail_lookahead *lookahead, uint64_t *expected) {
    struct ptrail_window_place *place = &lookahead->place;
    bool is_system_call = lookahead->facts.action == PTRAIL_ACTION_SYSTEM_CALL;
    *expected = is_system_call ? ptrail_block_end(lookahead->block) : 0;
    lookahead->id += lookahead->block->count;
    lookahead->block = NULL;
    if (--lookahead->budget == 0)
        return NULL;
    for (place->block_index++;;) {
        const struct ptrail_window *window = place->window;
        for (; place->mark < window->mark_count &&
               window->marks[place->mark].block_index <= place->block_index;
             place->mark++) {
            const struct ptrail_mark *mark = &window->marks[place->mark];
            if (mark->kind == PTRAIL_MARK_ERROR || mark->kind == PTRAIL_MARK_TRANSACTION_ABORT)
                return NULL;
            if (mark->kind == PTRAIL_EVENT_DISABLED_BY_SOFTWARE ||
                mark->kind == PTRAIL_MARK_DIVERTED)
                *expected = mark->value;
            lookahead->id += ptrail_mark_is_item(mark);
        }
        if (place->block_index < window->block_count)
            break;
        if (window->index + 1 == ptrail_window_count(window))
            return NULL;
        PTRAIL_TRY(turn_window(lookahead));
    }
    lookahead->block = place->window->blocks[place->block_index];
    return ptrail_block_facts(lookahead->model->functions, lookahead->block, &lookahead->facts);
}

static bool is_indirect(const struct ptrail_block *block) {
    return block->branch == PTRAIL_BRANCH_INDIRECT_JUMP || block->branch == PTRAIL_BRANCH_RETURN;
}

/* The same, but keeps count of calls, and ends the look where control leaves their nesting. */
static struct ptrail_error *follow(struct ptrail_lookahead *lookahead, bool *is_outer_return) {
    const struct ptrail_block *from = lookahead->block;
    struct ptrail_block_facts facts = lookahead->facts;
    uint64_t expected;
    *is_outer_return = false;
    PTRAIL_TRY(advance(lookahead, &expected));
    if (!lookahead->block)
        return NULL;
    uint64_t address = lookahead->block->address;
    const struct ptrail_function *function = lookahead->facts.function;
    bool goes_on = (!expected || expected == address) && !facts.switches_stack &&
                   function->kind != PTRAIL_FUNCTION_SWAP_CONTEXT &&
                   function->kind != PTRAIL_FUNCTION_SET_CONTEXT;
    if (facts.action == PTRAIL_ACTION_CALL) {
        if (lookahead->depth < PTRAIL_LOOKAHEAD_CALLS)
            lookahead->return_addresses[lookahead->depth] = ptrail_block_end(from);
        lookahead->depth++;
    } else if (facts.action == PTRAIL_ACTION_RETURN && lookahead->depth == 0) {
        *is_outer_return = true;
    } else if (facts.action == PTRAIL_ACTION_RETURN) {
        if (--lookahead->depth < PTRAIL_LOOKAHEAD_CALLS)
            goes_on &= lookahead->return_addresses[lookahead->depth] == address;
    } else if (is_indirect(from) && !facts.is_stub && !lookahead->facts.is_stub) {
        goes_on &= function == facts.function || function->address == address ||
                   function->kind == PTRAIL_FUNCTION_UNBOUNDED;
    }
    if (!goes_on)
        lookahead->block = NULL;
    return NULL;
}

struct ptrail_error *ptrail_lookahead_outer_return(struct ptrail_lookahead *lookahead,
                                                   uint64_t *address) {
    bool is_outer_return = false;
    while (lookahead->block && !is_outer_return)
        PTRAIL_TRY(follow(lookahead, &is_outer_return));
    *address = lookahead->block ? lookahead->block->address : 0;
    return NULL;
}

struct ptrail_error *ptrail_lookahead_callee(struct ptrail_stack_model *model,
                                             const struct ptrail_arrival *to,
                                             struct ptrail_arrival *callee, uint64_t *id) {
    struct ptrail_lookahead lookahead;
    ptrail_lookahead_init(&lookahead, model, to);
    callee->block = NULL;
    while (lookahead.block) {
        const struct ptrail_block *from = lookahead.block;
        bool may_leave =
            lookahead.depth == 0 && is_indirect(from) && !lookahead.facts.starts_binding;
        uint64_t expected = 0;
        bool is_outer_return = false;
        if (may_leave && lookahead.facts.action == PTRAIL_ACTION_NONE)
            PTRAIL_TRY(advance(&lookahead, &expected));
        else
            PTRAIL_TRY(follow(&lookahead, &is_outer_return));
        if (!lookahead.block || is_outer_return ||
            (expected && expected != lookahead.block->address))
            break;
        if (may_leave && !lookahead.facts.is_stub) {
            *callee = (struct ptrail_arrival){lookahead.block->address, lookahead.block->space,
                                              lookahead.block, lookahead.facts};
            *id = lookahead.id;
            break;
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_lookahead_resumption(struct ptrail_stack_model *model, uint64_t address,
                                                 uint64_t *id) {
    struct ptrail_arrival handler = {.block =
                                         model->place.window->blocks[model->place.block_index]};
    PTRAIL_TRY(ptrail_block_facts(model->functions, handler.block, &handler.facts));
    struct ptrail_lookahead lookahead;
    ptrail_lookahead_init(&lookahead, model, &handler);
    bool has_returned = false;
    for (uint64_t expected; lookahead.block && !has_returned;) {
        has_returned = lookahead.facts.action == PTRAIL_ACTION_SIGNAL_RETURN;
        PTRAIL_TRY(advance(&lookahead, &expected));
        if (lookahead.block && lookahead.facts.function->kind == PTRAIL_FUNCTION_LONGJMP)
            lookahead.block = NULL;
    }
    *id = lookahead.block && lookahead.block->address == address ? lookahead.id : PTRAIL_NO_ID;
    return NULL;
}
