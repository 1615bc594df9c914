#include "stack/model/lookahead.h"

enum { FARTHEST_ITEMS = 1 << 19 };

void ptrail_lookahead_init(struct ptrail_lookahead *lookahead, struct ptrail_future *future,
                           const struct ptrail_leg *to) {
    lookahead->future = future;
    lookahead->place = future->place;
    lookahead->leg = *to;
    lookahead->id = future->walk->id;
    lookahead->depth = 0;
}

/* Gives false if the mark ends the look. `*expected` is where control should go on, or 0. */
static bool take_mark(const struct ptrail_mark *mark, uint64_t *expected) {
    if (mark->kind == PTRAIL_EVENT_DISABLED_BY_SOFTWARE || mark->kind == PTRAIL_MARK_DIVERTED)
        *expected = mark->value;
    return mark->kind != PTRAIL_MARK_ERROR && mark->kind != PTRAIL_MARK_TRANSACTION_ABORT &&
           (mark->kind != PTRAIL_EVENT_DISABLED_BY_HARDWARE || *expected);
}

static bool is_within_reach(const struct ptrail_lookahead *lookahead) {
    return lookahead->id - lookahead->future->walk->id <= FARTHEST_ITEMS;
}

/* Both read the leg at the look's place, after the marks that come before it. They set `*runs_out`
 * if there is none. */
static struct ptrail_error *read_in_window(struct ptrail_lookahead *lookahead, uint64_t *expected,
                                           bool *runs_out) {
    struct ptrail_walk_place *place = &lookahead->place;
    const struct ptrail_window *window = place->window;
    for (;
         place->mark < window->mark_count && window->marks[place->mark].block_index <= place->index;
         place->mark++) {
        if (!take_mark(&window->marks[place->mark], expected))
            return NULL;
        lookahead->id += ptrail_mark_is_item(&window->marks[place->mark]);
    }
    if (!is_within_reach(lookahead) || (*runs_out = place->index == window->block_count))
        return NULL;
    return ptrail_leg_of_block(lookahead->future->effects, window->blocks[place->index],
                               &lookahead->leg);
}

static struct ptrail_error *read_in_digest(struct ptrail_lookahead *lookahead, uint64_t *expected,
                                           bool *runs_out) {
    struct ptrail_walk_place *place = &lookahead->place;
    for (; place->index < place->digest->entry_count; place->index++) {
        const struct ptrail_digest_entry *entry = &place->digest->entries[place->index];
        struct ptrail_mark mark = ptrail_digest_mark(entry, place->first_id);
        lookahead->id = mark.id;
        if (!is_within_reach(lookahead) || (!entry->instructions && !take_mark(&mark, expected)))
            return NULL;
        if (entry->instructions)
            return ptrail_digest_leg(entry, lookahead->future->effects, &lookahead->leg);
    }
    lookahead->id = place->first_id + place->digest->items;
    *runs_out = is_within_reach(lookahead);
    return NULL;
}

static struct ptrail_error *read_leg(struct ptrail_lookahead *lookahead, uint64_t *expected) {
    struct ptrail_future *future = lookahead->future;
    struct ptrail_walk_place *place = &lookahead->place;
    lookahead->leg.end = 0;
    for (;;) {
        bool runs_out = false;
        PTRAIL_TRY(place->digest ? read_in_digest(lookahead, expected, &runs_out)
                                 : read_in_window(lookahead, expected, &runs_out));
        if (!runs_out || place->end_window == ptrail_window_count(future->walk->window))
            return NULL;
        if (future->find_digest(future->context, place->end_window, place))
            continue;
        if (!future->spare)
            PTRAIL_TRY(ptrail_window_create(future->thread, false, &future->spare));
        PTRAIL_TRY(ptrail_window_load(future->spare, place->end_window));
        *place = (struct ptrail_walk_place){future->spare, .end_window = place->end_window + 1};
    }
}

/* Moves to the next leg. `expected` is where an interruption or a system call should go on. */
static struct ptrail_error *advance(struct ptrail_lookahead *lookahead, uint64_t *expected) {
    struct ptrail_walk_place *place = &lookahead->place;
    const struct ptrail_leg *leg = &lookahead->leg;
    *expected = leg->effect.kind >= PTRAIL_EFFECT_SYSTEM_CALL ? leg->end : 0;
    if (place->window)
        lookahead->id += place->window->blocks[place->index]->count;
    place->index++;
    return read_leg(lookahead, expected);
}

static bool is_indirect(const struct ptrail_effect *effect) {
    return effect->branch == PTRAIL_BRANCH_INDIRECT_JUMP || effect->branch == PTRAIL_BRANCH_RETURN;
}

/* The same, but keeps count of calls, and ends the look where control leaves their nesting. */
static struct ptrail_error *follow(struct ptrail_lookahead *lookahead, bool *is_outer_return) {
    const struct ptrail_leg from = lookahead->leg, *to = &lookahead->leg;
    uint64_t expected;
    *is_outer_return = false;
    PTRAIL_TRY(advance(lookahead, &expected));
    if (!to->end)
        return NULL;
    bool goes_on = (!expected || expected == to->address) && !from.effect.switches_stack &&
                   to->function->kind != PTRAIL_FUNCTION_SWAP_CONTEXT &&
                   to->function->kind != PTRAIL_FUNCTION_SET_CONTEXT;
    if (from.effect.kind == PTRAIL_EFFECT_CALL) {
        if (lookahead->depth < PTRAIL_LOOKAHEAD_CALLS)
            lookahead->return_addresses[lookahead->depth] = from.end;
        lookahead->depth++;
    } else if (from.effect.kind == PTRAIL_EFFECT_RETURN && lookahead->depth == 0) {
        *is_outer_return = true;
    } else if (from.effect.kind == PTRAIL_EFFECT_RETURN) {
        if (--lookahead->depth < PTRAIL_LOOKAHEAD_CALLS)
            goes_on &= lookahead->return_addresses[lookahead->depth] == to->address;
    } else if (is_indirect(&from.effect) && !from.effect.is_stub && !to->effect.is_stub &&
               to->function != from.function) {
        goes_on &= !from.effect.loads_stack && (to->function->address == to->address ||
                                                to->function->kind == PTRAIL_FUNCTION_UNBOUNDED);
    }
    if (!goes_on)
        lookahead->leg.end = 0;
    return NULL;
}

struct ptrail_error *ptrail_lookahead_outer_return(struct ptrail_lookahead *lookahead,
                                                   uint64_t *address) {
    bool is_outer_return = false;
    while (lookahead->leg.end && !is_outer_return)
        PTRAIL_TRY(follow(lookahead, &is_outer_return));
    *address = lookahead->leg.end ? lookahead->leg.address : 0;
    return NULL;
}

struct ptrail_error *ptrail_lookahead_callee(struct ptrail_future *future,
                                             const struct ptrail_leg *to, struct ptrail_leg *callee,
                                             uint64_t *id) {
    struct ptrail_lookahead lookahead;
    ptrail_lookahead_init(&lookahead, future, to);
    const struct ptrail_leg *leg = &lookahead.leg;
    callee->end = 0;
    while (leg->end) {
        const struct ptrail_function *function = leg->function;
        bool was_stub = leg->effect.is_stub;
        bool may_leave =
            lookahead.depth == 0 && is_indirect(&leg->effect) && !leg->effect.starts_binding;
        uint64_t expected = 0;
        bool is_outer_return = false;
        if (may_leave && leg->effect.kind == PTRAIL_EFFECT_NONE)
            PTRAIL_TRY(advance(&lookahead, &expected));
        else
            PTRAIL_TRY(follow(&lookahead, &is_outer_return));
        if (!leg->end || is_outer_return || (expected && expected != leg->address))
            break;
        if (may_leave && !leg->effect.is_stub && (was_stub || leg->function != function)) {
            *callee = *leg;
            *id = lookahead.id;
            break;
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_lookahead_resumption(struct ptrail_future *future, uint64_t address,
                                                 uint64_t *id) {
    struct ptrail_lookahead lookahead;
    struct ptrail_leg *leg = &lookahead.leg;
    uint64_t expected = 0;
    ptrail_lookahead_init(&lookahead, future, &(struct ptrail_leg){0});
    PTRAIL_TRY(read_leg(&lookahead, &expected));
    for (bool has_returned = false; leg->end && !has_returned;) {
        has_returned = leg->effect.kind == PTRAIL_EFFECT_SIGNAL_RETURN;
        PTRAIL_TRY(advance(&lookahead, &expected));
        if (leg->end && leg->function->kind == PTRAIL_FUNCTION_LONGJMP)
            leg->end = 0;
    }
    *id = leg->end && leg->address == address ? lookahead.id : PTRAIL_NO_ID;
    return NULL;
}
