/* Code that is missing costs only its own instructions: the walk skips outcomes until a packet
 * gives an address in code that is there. Other disagreements mean damage or the wrong code, and
 * end the block, since what follows could not be trusted. */
#include "decode/walker/walker.h"

enum { TRIAL_BYTES = 64, SHORT_TNT_BITS = 6, LONG_TNT_BITS = 47 };

void ptrail_recovery_begin(struct ptrail_walker *walker) {
    walker->flow.is_skipping = walker->flow.has_skipped = true;
    walker->flow.last_tnt_full = true;
    walker->flow.bits = PTRAIL_NO_BITS;
    /* A fast path would have taken these already, and the result must not depend on it. */
    walker->has_next &= walker->next.kind != PTRAIL_TOKEN_BITS;
    walker->packetless.length = 0;
    walker->trial.until_offset = 0;
}

void ptrail_recovery_try(struct ptrail_walker *walker, uint64_t address) {
    struct ptrail_flow *flow = &walker->flow;
    if (!flow->owner.process)
        return;
    if (!ptrail_epoch_has_code(walker, address)) {
        ptrail_recovery_fail(walker, pte_nomap, address);
        return;
    }
    /* A thread that comes back to where it left still has its own calls to return to. */
    if (address != flow->expected_address ||
        ptrail_owner_thread(walker) != flow->expected_address_thread)
        flow->depth = 0;
    flow->is_skipping = false;
    ptrail_walker_jump(walker, address, false);
}

static void try_target(struct ptrail_walker *walker, const struct ptrail_token *target) {
    struct ptrail_flow *flow = &walker->flow;
    flow->address = target->to;
    ptrail_owner_at_branch(walker, &target->time);
    /* Some of the skipped outcomes may belong after a deferred target. */
    if (flow->has_deferred && flow->last_tnt_full)
        return;
    ptrail_recovery_try(walker, target->to);
    const struct ptrail_path *path = walker->path;
    if (!flow->is_skipping && flow->is_in_gap)
        walker->trial =
            (struct ptrail_trial){walker->reader.position.offset + TRIAL_BYTES, path->item_count,
                                  path->blocks.count, path->anchors.count};
}

void ptrail_recovery_advance(struct ptrail_walker *walker) {
    const struct ptrail_token *token = ptrail_walker_peek(walker);
    walker->has_next = false;
    if (token->kind == PTRAIL_TOKEN_DAMAGE)
        ptrail_emit_last_error(walker, (unsigned)token->value, 0);
    else if (!walker->flow.is_enabled)
        ptrail_emit_last_error(walker, pte_no_enable, 0);
    else if (token->kind == PTRAIL_TOKEN_BITS)
        walker->flow.last_tnt_full =
            token->value >> SHORT_TNT_BITS == 1 || token->value >> LONG_TNT_BITS;
    else if (token->has_to)
        try_target(walker, token);
}

static bool takes_back_trial(struct ptrail_walker *walker, unsigned code) {
    const struct ptrail_trial *trial = &walker->trial;
    if ((code != pte_bad_query && code != pte_bad_retcomp) ||
        walker->reader.position.offset >= trial->until_offset)
        return false;
    walker->path->item_count = trial->item_count;
    walker->path->blocks.count = trial->blocks;
    walker->path->anchors.count = trial->anchors;
    walker->flow.is_in_gap = true;
    walker->flow.depth = 0;
    return true;
}

void ptrail_recovery_fail(struct ptrail_walker *walker, unsigned code, uint64_t address) {
    struct ptrail_flow *flow = &walker->flow;
    if (code == pte_nomap) {
        if (!flow->is_in_gap)
            ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, code, address);
        flow->is_in_gap = true;
    } else if (code == pte_noip || (code == pte_retstack_empty && flow->has_skipped)) {
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, code, address);
        flow->is_in_gap = true;
    } else if (!takes_back_trial(walker, code)) {
        ptrail_emit_last_error(walker, code, address);
        return;
    }
    if (!flow->is_skipping)
        ptrail_recovery_begin(walker);
}
