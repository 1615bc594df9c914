#include "decode/walker/walker.h"

/* Erratum BDM64 is ruled out if the abort's address is reached without the trace within this. */
enum { ABORT_SEARCH_INSTRUCTIONS = 256 };

static bool is_far(const struct ptrail_block *block) {
    return block->branch >= PTRAIL_BRANCH_FAR_CALL;
}

/* Erratum SKD022: entering a guest can be reported as an interrupt just before the entry. */
static void correct_guest_entry(struct ptrail_walker *walker) {
    const struct ptrail_block *block = ptrail_walker_block(walker, walker->event.at);
    if (block && block->count == 1 && block->role == PTRAIL_ROLE_ENTERS_GUEST) {
        walker->event.kind = PTRAIL_TOKEN_DISABLE;
        walker->event.has_at = false;
    }
}

bool ptrail_event_is_due(struct ptrail_walker *walker) {
    const struct ptrail_flow *flow = &walker->flow;
    const struct ptrail_token *event = &walker->event;
    if (flow->is_skipping && flow->is_enabled && event->has_at &&
        (event->kind == PTRAIL_TOKEN_TRANSACTION || event->kind == PTRAIL_TOKEN_PTWRITE))
        ptrail_recovery_try(walker, event->at);
    if (flow->is_skipping)
        return true;
    if (event->kind == PTRAIL_TOKEN_INTERRUPT && event->at == flow->address && flow->is_enabled &&
        walker->stream->errata.skd022)
        correct_guest_entry(walker);
    switch (event->kind) {
    case PTRAIL_TOKEN_DISABLE:
        return false;
    case PTRAIL_TOKEN_PTWRITE:
    case PTRAIL_TOKEN_CONTEXT:
        return !flow->is_enabled;
    case PTRAIL_TOKEN_NOTE:
        return !event->has_at || event->at == flow->address || !flow->is_enabled;
    default:
        return !event->has_at || event->at == flow->address;
    }
}

static bool disables_tracing(const struct ptrail_token *event, const struct ptrail_block *block) {
    if (!event->has_to)
        return is_far(block) || block->role == PTRAIL_ROLE_SETS_CR3;
    return block->branch >= PTRAIL_BRANCH_CONDITIONAL ||
           (block->branch != PTRAIL_BRANCH_NONE && block->target == event->to);
}

static bool caused_event(const struct ptrail_token *event, const struct ptrail_block *block) {
    switch (event->kind) {
    case PTRAIL_TOKEN_DISABLE:
        return disables_tracing(event, block);
    case PTRAIL_TOKEN_PTWRITE:
        return block->role == PTRAIL_ROLE_PTWRITE &&
               (!event->has_at || event->at == ptrail_block_last(block));
    case PTRAIL_TOKEN_CONTEXT:
        return block->role == event->value;
    default:
        return false;
    }
}

bool ptrail_event_falls_in(struct ptrail_walker *walker, const struct ptrail_block *block) {
    const struct ptrail_token *event = &walker->event;
    if (event->has_at && event->kind != PTRAIL_TOKEN_PTWRITE) {
        unsigned before = ptrail_block_find(block, event->at);
        if (before == block->count)
            return false;
        ptrail_walker_add_packetless(walker, block, before);
    } else if (event->kind == PTRAIL_TOKEN_CONTEXT && is_far(block)) {
        /* The branch has packets of its own still to come. */
        if (ptrail_walker_add_packetless(walker, block, block->count - 1U))
            ptrail_event_apply(walker);
    } else if (!caused_event(event, block)) {
        return false;
    } else if (ptrail_walker_add_decided(walker, block)) {
        walker->flow.address = ptrail_block_end(block);
        ptrail_event_apply(walker);
    }
    return true;
}

static bool leads_silently_to(struct ptrail_walker *walker, uint64_t goal) {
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
        address = block->branch ? block->target : ptrail_block_end(block);
    }
    return true;
}

/* Erratum BDM64: the branch just before an abort can be given the wrong target. */
void ptrail_event_after_branch(struct ptrail_walker *walker) {
    if (!walker->stream->errata.bdm64 || !walker->reader.libipt || walker->flow.is_skipping ||
        walker->flow.bits != PTRAIL_NO_BITS)
        return;
    const struct ptrail_token *token =
        walker->has_event ? &walker->event : ptrail_walker_peek(walker);
    if (token->kind == PTRAIL_TOKEN_TRANSACTION && token->value == PTRAIL_MARK_TRANSACTION_ABORT &&
        !leads_silently_to(walker, token->at))
        ptrail_walker_jump(walker, token->at, true);
}

static void expect_expected_address(struct ptrail_walker *walker, uint64_t address) {
    if (walker->flow.is_skipping)
        return;
    walker->flow.expected_address = address;
    walker->flow.expected_address_thread = ptrail_owner_thread(walker);
}

static void disable(struct ptrail_walker *walker, const struct ptrail_token *event) {
    if (!walker->flow.is_enabled) {
        ptrail_emit_last_error(walker, pte_bad_context, 0);
        return;
    }
    walker->flow.is_enabled = false;
    walker->flow.stamps_at_disable = event->time.stamps;
    if (event->has_at) {
        expect_expected_address(walker, event->at);
        ptrail_emit_mark(walker, PTRAIL_EVENT_DISABLED_BY_SOFTWARE, 0, event->at);
    } else {
        ptrail_emit_mark(walker, PTRAIL_EVENT_DISABLED_BY_HARDWARE, 0, 0);
    }
}

static void go_to(struct ptrail_walker *walker, uint64_t address) {
    walker->flow.is_enabled = true;
    walker->flow.address = address;
    if (walker->flow.is_skipping)
        ptrail_recovery_try(walker, address);
}

static void overflow(struct ptrail_walker *walker, const struct ptrail_token *event) {
    ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_overflow, 0);
    walker->flow.is_enabled = false;
    walker->flow.depth = 0;
    walker->flow.expected_address = 0;
    if (event->has_to)
        go_to(walker, event->to);
}

static void take_effect(struct ptrail_walker *walker, const struct ptrail_token *event) {
    struct ptrail_flow *flow = &walker->flow;
    bool is_followed = flow->is_enabled && !flow->is_skipping;
    switch (event->kind) {
    case PTRAIL_TOKEN_ENABLE:
        /* Tracing was stopped and started with nothing to show for the stop. If the address is
         * the one that was due, as after some CPUs' headers, nothing is missing. */
        if (flow->is_enabled && event->to != flow->expected_address)
            ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, pte_bad_context, 0);
        go_to(walker, event->to);
        break;
    case PTRAIL_TOKEN_DISABLE:
    case PTRAIL_TOKEN_INTERRUPT:
        disable(walker, event);
        break;
    case PTRAIL_TOKEN_DIVERT:
        if (!flow->is_enabled) {
            ptrail_emit_last_error(walker, pte_bad_context, 0);
            break;
        }
        expect_expected_address(walker, event->at);
        if (is_followed)
            ptrail_emit_mark(walker, PTRAIL_MARK_DIVERTED, 0, event->at);
        go_to(walker, event->to);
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
        if (flow->is_enabled)
            ptrail_emit_last_error(walker, pte_bad_context, 0);
        break;
    case PTRAIL_TOKEN_BROKEN:
        ptrail_emit_last_error(walker, (unsigned)event->value, 0);
        break;
    default:
        break;
    }
}

void ptrail_event_apply(struct ptrail_walker *walker) {
    const struct ptrail_token *event = &walker->event;
    struct ptrail_flow *flow = &walker->flow;
    walker->has_event = false;
    ptrail_owner_at_event(walker, event);
    if (event->has_tick)
        ptrail_emit_tick(walker, event->tick_tsc, &event->time);
    if (walker->path->detail == PTRAIL_DETAIL_TIMES && event->time.fine_tsc != walker->anchored_tsc)
        ptrail_emit_anchor(walker, walker->path->item_count, event->time.fine_tsc);
    if (event->mode != ptem_unknown && event->mode != flow->mode) {
        flow->mode = event->mode;
        walker->code = NULL;
    }
    take_effect(walker, event);
    ptrail_walker_jump(walker, flow->address, false);
}
