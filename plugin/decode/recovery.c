/* Code that is missing costs only its own instructions: the walk skips outcomes until a packet
 * gives an address in code that is there. Other disagreements mean damage or the wrong code, and
 * end the block, since what follows could not be trusted. */
#include "decode/walk.h"

enum { TRIAL_BYTES = 64, SHORT_TNT_BITS = 6, LONG_TNT_BITS = 47 };

void ptrail_recovery_begin(struct ptrail_walk *walk) {
    walk->flow.is_skipping = walk->flow.has_skipped = true;
    walk->flow.last_tnt_full = true;
    walk->flow.bits = PTRAIL_NO_BITS;
    /* A sprint would have taken these already, and the result must not depend on it. */
    walk->has_next &= walk->next.kind != PTRAIL_TOKEN_BITS;
    walk->silence.length = 0;
    walk->trial.until_offset = 0;
}

void ptrail_recovery_try(struct ptrail_walk *walk, uint64_t address) {
    struct ptrail_flow *flow = &walk->flow;
    if (!flow->owner.process)
        return;
    if (!ptrail_epoch_has_code(walk, address)) {
        ptrail_recovery_fail(walk, pte_nomap, address);
        return;
    }
    /* A thread that comes back to where it left still has its own calls to return to. */
    if (address != flow->comeback || ptrail_owner_thread(walk) != flow->comeback_thread)
        flow->depth = 0;
    flow->is_skipping = false;
    ptrail_walk_jump(walk, address, false);
}

static void try_target(struct ptrail_walk *walk, const struct ptrail_token *target) {
    struct ptrail_flow *flow = &walk->flow;
    flow->address = target->to;
    ptrail_owner_at_branch(walk, &target->time);
    /* Some of the skipped outcomes may belong after a deferred target. */
    if (flow->has_deferred && flow->last_tnt_full)
        return;
    ptrail_recovery_try(walk, target->to);
    const struct ptrail_path *path = walk->path;
    if (!flow->is_skipping && flow->is_in_gap)
        walk->trial =
            (struct ptrail_trial){walk->source.position.offset + TRIAL_BYTES, path->item_count,
                                  path->steps.count, path->anchors.count};
}

void ptrail_recovery_step(struct ptrail_walk *walk) {
    const struct ptrail_token *token = ptrail_walk_peek(walk);
    walk->has_next = false;
    if (token->kind == PTRAIL_TOKEN_DAMAGE)
        ptrail_emit_last_error(walk, (unsigned)token->value, 0);
    else if (!walk->flow.is_enabled)
        ptrail_emit_last_error(walk, pte_no_enable, 0);
    else if (token->kind == PTRAIL_TOKEN_BITS)
        walk->flow.last_tnt_full =
            token->value >> SHORT_TNT_BITS == 1 || token->value >> LONG_TNT_BITS;
    else if (token->has_to)
        try_target(walk, token);
}

static bool takes_back_trial(struct ptrail_walk *walk, unsigned code) {
    const struct ptrail_trial *trial = &walk->trial;
    if ((code != pte_bad_query && code != pte_bad_retcomp) ||
        walk->source.position.offset >= trial->until_offset)
        return false;
    walk->path->item_count = trial->item_count;
    walk->path->steps.count = trial->steps;
    walk->path->anchors.count = trial->anchors;
    walk->flow.is_in_gap = true;
    walk->flow.depth = 0;
    return true;
}

void ptrail_recovery_fail(struct ptrail_walk *walk, unsigned code, uint64_t address) {
    struct ptrail_flow *flow = &walk->flow;
    if (code == pte_nomap) {
        if (!flow->is_in_gap)
            ptrail_emit_mark(walk, PTRAIL_MARK_ERROR, code, address);
        flow->is_in_gap = true;
    } else if (code == pte_noip || (code == pte_retstack_empty && flow->has_skipped)) {
        ptrail_emit_mark(walk, PTRAIL_MARK_ERROR, code, address);
        flow->is_in_gap = true;
    } else if (!takes_back_trial(walk, code)) {
        ptrail_emit_last_error(walk, code, address);
        return;
    }
    if (!flow->is_skipping)
        ptrail_recovery_begin(walk);
}
