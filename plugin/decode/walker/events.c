#include "decode/walker/events.h"

#include "decode/walker/loops.h"
#include "decode/walker/owner.h"
#include "decode/walker/recovery.h"

/* Erratum BDM64 is ruled out if the abort's address is reached without the trace within this. */
enum { ABORT_SEARCH_INSTRUCTIONS = 256 };

static bool is_far(const struct ptrail_block *block) {
    return block->branch >= PTRAIL_BRANCH_FAR_CALL;
}

/* Erratum SKD022. */
static void correct_guest_entry(struct ptrail_walker *walker) {
    const struct ptrail_block *block = ptrail_walker_block(walker, walker->event.at);
    if (block && block->count == 1 && block->role == PTRAIL_ROLE_ENTERS_GUEST) {
        walker->event.kind = PTRAIL_TOKEN_DISABLE;
        walker->event.has_at = false;
    }
}

/* Whether the walk can go on at the event's address. It must then use the event up, or it would
 * come back here for ever. */
static bool leads_back(struct ptrail_walker *walker, const struct ptrail_token *event) {
    if (!event->has_at)
        return false;
    if (event->kind != PTRAIL_TOKEN_PTWRITE)
        return event->kind == PTRAIL_TOKEN_TRANSACTION || event->kind == PTRAIL_TOKEN_STATUS;
    const struct ptrail_block *block = ptrail_walker_block(walker, event->at);
    return block && block->count == 1 && block->role == PTRAIL_ROLE_PTWRITE;
}

bool ptrail_event_is_due(struct ptrail_walker *walker) {
    const struct ptrail_flow *flow = &walker->flow;
    const struct ptrail_token *event = &walker->event;
    if (flow->is_skipping && flow->is_enabled && leads_back(walker, event)) {
        ptrail_recovery_arrive(walker, event->at);
        ptrail_walker_jump(walker, event->at, false);
    }
    if (flow->is_skipping || !flow->is_enabled)
        return true;
    if (event->kind == PTRAIL_TOKEN_INTERRUPT && event->at == flow->address &&
        walker->stream->errata.skd022)
        correct_guest_entry(walker);
    /* Walking on to its instruction would list code that did not run, if tracing is off after all.
     */
    if (event->kind == PTRAIL_TOKEN_CONTEXT)
        return flow->may_be_disabled;
    if (event->kind == PTRAIL_TOKEN_DISABLE || event->kind == PTRAIL_TOKEN_PTWRITE)
        return false;
    return !event->has_at || event->at == flow->address;
}

/* With no address in the packet, which erratum SKL014 allows when a filter is left, only the filter
 * tells which branch it was. */
static bool disables_tracing(const struct ptrail_walker *walker, const struct ptrail_block *block) {
    const struct ptrail_token *event = &walker->event;
    const struct ptrail_space *space = walker->flow.owner.space;
    if (block->branch == PTRAIL_BRANCH_NONE)
        return !event->has_to && block->role == PTRAIL_ROLE_SETS_CR3;
    if (block->branch >= PTRAIL_BRANCH_CONDITIONAL)
        return event->has_to || is_far(block) || space->filters->count;
    return event->has_to ? block->target == event->to
                         : !ptrail_space_is_traced(space, block->target);
}

static bool caused_event(const struct ptrail_walker *walker, const struct ptrail_block *block) {
    const struct ptrail_token *event = &walker->event;
    switch (event->kind) {
    case PTRAIL_TOKEN_DISABLE:
        return disables_tracing(walker, block);
    case PTRAIL_TOKEN_PTWRITE:
        return block->role == PTRAIL_ROLE_PTWRITE &&
               (!event->has_at || event->at == ptrail_block_last(block));
    case PTRAIL_TOKEN_CONTEXT:
        return block->role == event->value;
    default:
        return false;
    }
}

static bool is_only_status(const struct ptrail_token *event) {
    return event->kind == PTRAIL_TOKEN_CONTEXT || event->kind == PTRAIL_TOKEN_STATUS;
}

bool ptrail_event_falls_in(struct ptrail_walker *walker, const struct ptrail_block *block) {
    const struct ptrail_token *event = &walker->event;
    unsigned before = event->has_at && event->kind != PTRAIL_TOKEN_PTWRITE
                          ? ptrail_block_find(block, event->at)
                          : block->count;
    if (before < block->count) {
        ptrail_walk_packetless(walker, block, before);
    } else if (caused_event(walker, block)) {
        if (ptrail_walk_decided(walker, block)) {
            walker->flow.address = ptrail_block_end(block);
            ptrail_event_apply(walker);
        }
    } else if (block->branch < PTRAIL_BRANCH_CONDITIONAL) {
        return false;
    } else if (ptrail_walk_packetless(walker, block, block->count - 1U)) {
        /* The branch has packets of its own, and they come after the event. */
        if (is_only_status(event))
            ptrail_event_apply(walker);
        else
            ptrail_recovery_fail(walker, pte_bad_query, ptrail_block_last(block));
    }
    return true;
}

static bool leads_without_trace_to(struct ptrail_walker *walker, uint64_t goal) {
    uint64_t address = walker->flow.address;
    for (unsigned walked = 0; address != goal;) {
        const struct ptrail_block *block = ptrail_walker_block(walker, address);
        if (!block || walked > ABORT_SEARCH_INSTRUCTIONS)
            return false;
        if (ptrail_block_find(block, goal) < block->count)
            break;
        if (block->branch >= PTRAIL_BRANCH_CONDITIONAL)
            return false;
        walked += block->count;
        address = ptrail_block_successor(block);
    }
    return true;
}

void ptrail_event_after_branch(struct ptrail_walker *walker) {
    if (!walker->stream->errata.bdm64 || walker->flow.is_skipping ||
        walker->flow.bits != PTRAIL_NO_BITS || walker->has_event || walker->has_next)
        return;
    struct ptrail_token_reader ahead = walker->reader;
    struct ptrail_token token;
    ahead.time_failures = NULL;
    ptrail_token_reader_read(&ahead, &token);
    if (token.kind == PTRAIL_TOKEN_TRANSACTION && token.value == PTRAIL_MARK_TRANSACTION_ABORT &&
        !leads_without_trace_to(walker, token.at))
        ptrail_walker_jump(walker, token.at, true);
}

static void enable(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    /* Tracing was stopped and started with nothing to show for the stop. */
    if (flow->is_enabled && !flow->may_be_disabled && event->to != flow->expected.address)
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_bad_context, 0);
    flow->is_enabled = true;
    flow->may_be_disabled = false;
    /* Code outside an address filter has returned to its caller. */
    if (event->to == ptrail_return_stack_peek(&flow->returns) &&
        event->to != flow->expected.address && walker->stream->recording->filters.count)
        ptrail_return_stack_pop(&flow->returns);
    ptrail_recovery_arrive(walker, event->to);
}

static void disable(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    if (!flow->is_enabled) {
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_bad_context, 0);
        return;
    }
    flow->is_enabled = false;
    flow->stamps_at_disable = event->time.stamps;
    if (event->has_at)
        ptrail_recovery_expect(walker, event->at);
    ptrail_recovery_show_disable(walker, event->has_at ? &event->at : NULL);
}

static void divert(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    if (!flow->is_enabled) {
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_bad_context, 0);
        flow->is_enabled = true;
        ptrail_walker_skip(walker);
    }
    ptrail_recovery_expect(walker, event->at);
    if (event->has_to && ptrail_recovery_hides(walker, event->to))
        ptrail_recovery_show_disable(walker, &event->at);
    else if (!flow->is_skipping)
        ptrail_emit_mark(walker, PTRAIL_MARK_DIVERTED, 0, event->at);
    if (event->has_to)
        ptrail_recovery_arrive(walker, event->to);
    else if (!flow->is_skipping)
        ptrail_recovery_fail(walker, pte_noip, event->at);
}

/* A FUP after an overflow should mean that tracing is on, and its absence that it is off. Errata
 * SKD010, APL11 and APL12 break both rules, so the next packets decide. */
static void overflow(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_overflow, 0);
    flow->is_enabled = flow->may_be_disabled = true;
    ptrail_return_stack_clear(&flow->returns);
    flow->expected.address = flow->user_expected.address = 0;
    if (event->has_to) {
        ptrail_recovery_arrive(walker, event->to);
        return;
    }
    ptrail_walker_skip(walker);
    flow->address = 0;
    flow->is_hidden = true;
}

static void take_effect(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    bool is_followed = flow->is_enabled && !flow->is_skipping;
    switch (event->kind) {
    case PTRAIL_TOKEN_ENABLE:
        enable(walker, event);
        break;
    case PTRAIL_TOKEN_DISABLE:
    case PTRAIL_TOKEN_INTERRUPT:
        disable(walker, event);
        break;
    case PTRAIL_TOKEN_DIVERT:
        divert(walker, event);
        break;
    case PTRAIL_TOKEN_OVERFLOW:
        overflow(walker, event);
        break;
    case PTRAIL_TOKEN_TRANSACTION:
        if (is_followed)
            ptrail_emit_mark(walker, (unsigned)event->value, 0, 0);
        break;
    case PTRAIL_TOKEN_PTWRITE:
        if (is_followed)
            ptrail_emit_mark(walker, PTRAIL_MARK_PTWRITE, event->payload_size, event->value);
        break;
    case PTRAIL_TOKEN_STOP:
        if (flow->is_enabled && !flow->may_be_disabled)
            ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_bad_context, 0);
        flow->is_enabled = false;
        break;
    default:
        break;
    }
}

void ptrail_event_apply(struct ptrail_walker *walker) {
    const struct ptrail_token *event = &walker->event;
    struct ptrail_flow *flow = &walker->flow;
    walker->has_event = false;
    bool may_end_loop = event->kind == PTRAIL_TOKEN_INTERRUPT ||
                        event->kind == PTRAIL_TOKEN_DIVERT || event->has_loop_count;
    if (may_end_loop && event->has_at && event->at == flow->address && flow->is_enabled &&
        !flow->is_skipping)
        ptrail_loop_finish(walker, event);
    ptrail_owner_at_event(walker, event);
    ptrail_emit_tick(walker, &event->time);
    ptrail_emit_time(walker, walker->path->item_count, &event->time);
    if (event->mode)
        flow->mode = event->mode;
    take_effect(walker, event);
    ptrail_walker_jump(walker, flow->address, false);
}
