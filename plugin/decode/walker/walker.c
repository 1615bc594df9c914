#include "decode/walker/walker.h"

#include "decode/walker/epochs.h"
#include "decode/walker/events.h"
#include "decode/walker/fast_path.h"
#include "decode/walker/loops.h"
#include "decode/walker/owner.h"
#include "decode/walker/recovery.h"

/* Where a branch went, or libipt's code for why the trace does not tell. */
struct decision {
    uint64_t address;
    unsigned failure;
    const struct ptrail_token *token; /* if a new one was taken */
};

static unsigned mismatch(const struct ptrail_token *token) {
    if (token->kind == PTRAIL_TOKEN_DAMAGE)
        return (unsigned)token->value;
    return token->kind == PTRAIL_TOKEN_END ? pte_eos : pte_bad_query;
}

static bool has_bits(struct ptrail_walker *walker, struct decision *decision) {
    if (walker->flow.bits != PTRAIL_NO_BITS)
        return true;
    const struct ptrail_token *token = ptrail_walker_peek(walker);
    if (token->kind != PTRAIL_TOKEN_BITS)
        return false;
    walker->flow.bits = token->value;
    walker->has_next = false;
    decision->token = token;
    return true;
}

/* Outcomes that come first belong to later branches: the CPU has deferred the target. In a kernel,
 * on a CPU that never defers, they show that the code was patched. */
static void take_target(struct ptrail_walker *walker, struct decision *decision) {
    bool is_deferred = has_bits(walker, decision);
    const struct ptrail_token *token = ptrail_walker_peek(walker);
    if (token->kind != PTRAIL_TOKEN_TARGET ||
        (is_deferred && !ptrail_walker_may_defer(walker, walker->flow.address))) {
        decision->failure = mismatch(token);
        return;
    }
    walker->flow.has_deferred |= is_deferred;
    walker->has_next = false;
    *decision = (struct decision){token->to, token->has_to ? 0 : pte_noip, token};
}

static void take_return(struct ptrail_walker *walker, struct decision *decision) {
    struct ptrail_flow *flow = &walker->flow;
    if (!has_bits(walker, decision)) {
        take_target(walker, decision);
        /* Some CPUs put a TIP with no address before a compressed return. */
        if (decision->failure != pte_noip || !ptrail_return_stack_peek(&flow->returns) ||
            !has_bits(walker, decision)) {
            ptrail_return_stack_pop(&flow->returns);
            return;
        }
    }
    bool taken = ptrail_take_bit(&flow->bits);
    decision->failure = !taken                                      ? pte_bad_retcomp
                        : !ptrail_return_stack_peek(&flow->returns) ? pte_retstack_empty
                                                                    : 0;
    decision->address = ptrail_return_stack_peek(&flow->returns);
    ptrail_return_stack_pop(&flow->returns);
}

static struct decision decide(struct ptrail_walker *walker, const struct ptrail_block *block) {
    struct decision decision = {0};
    if (block->branch == PTRAIL_BRANCH_RETURN)
        take_return(walker, &decision);
    else if (block->branch != PTRAIL_BRANCH_CONDITIONAL)
        take_target(walker, &decision);
    else if (!has_bits(walker, &decision))
        decision.failure = mismatch(&walker->next);
    else if (ptrail_take_bit(&walker->flow.bits))
        decision.address = block->target;
    else
        decision.address = ptrail_block_end(block);
    return decision;
}

/* A branch to another mode, privilege level or machine. */
static void cross(struct ptrail_walker *walker, const struct ptrail_token *target) {
    if (target->mode) {
        walker->flow.mode = target->mode;
        ptrail_emit_tick(walker, &target->time);
    }
    if (ptrail_recovery_hides(walker, target->to))
        ptrail_recovery_show_disable(walker, NULL);
    ptrail_recovery_arrive(walker, target->to);
}

static void walk_branch(struct ptrail_walker *walker, const struct ptrail_block *block) {
    struct decision decision = decide(walker, block);
    if (decision.failure) {
        bool is_damage = walker->has_next && walker->next.kind == PTRAIL_TOKEN_DAMAGE &&
                         decision.failure == walker->next.value;
        if (!ptrail_walk_packetless(walker, block, block->count - 1U))
            return;
        if (is_damage)
            ptrail_emit_last_error(walker, decision.failure, ptrail_block_last(block));
        else
            ptrail_recovery_fail(walker, decision.failure, ptrail_block_last(block));
        return;
    }
    if (!ptrail_walk_decided(walker, block))
        return;
    ptrail_walker_jump(walker, decision.address, true);
    const struct ptrail_token *token = decision.token;
    if (token) {
        ptrail_emit_time(walker, walker->path->item_count - 1, &token->time);
        ptrail_owner_at_branch(walker, &token->time);
        /* A near branch to a kernel address is a wild one, and is shown as such. */
        bool leaves_kernel =
            ptrail_is_kernel_address(block->address) && !ptrail_is_kernel_address(decision.address);
        if (token->kind == PTRAIL_TOKEN_TARGET &&
            (block->branch >= PTRAIL_BRANCH_FAR_CALL || leaves_kernel || token->mode ||
             walker->reader.position.is_in_guest))
            cross(walker, token);
    }
    ptrail_event_after_branch(walker);
}

static bool is_exhausted(const struct ptrail_walker *walker) {
    return walker->flow.bits == PTRAIL_NO_BITS && !walker->has_event &&
           walker->next.kind == PTRAIL_TOKEN_END;
}

static void finish(struct ptrail_walker *walker) {
    ptrail_owner_at_end(walker);
    walker->is_over = true;
}

static void walk_block(struct ptrail_walker *walker) {
    struct ptrail_flow *flow = &walker->flow;
    /* After its last packet, a PSB block is known to go on only to the next header's address. */
    const struct ptrail_next_block *next_block = &walker->chunk->next_block;
    bool is_tail = is_exhausted(walker);
    if (is_tail && (!next_block->has_address || next_block->address == flow->address)) {
        finish(walker);
        return;
    }
    const struct ptrail_block *block = ptrail_walker_block(walker, flow->address);
    if (!block || (flow->owner.doubtful_epochs && !ptrail_epoch_has_code(walker, flow->address))) {
        bool is_there = ptrail_epoch_has_code(walker, flow->address);
        ptrail_recovery_fail(walker, is_there ? pte_bad_insn : pte_nomap, flow->address);
        return;
    }
    if (walker->has_event && ptrail_event_falls_in(walker, block))
        return;
    unsigned count = is_tail ? ptrail_block_find(block, next_block->address) : block->count;
    if (count == block->count && block->branch >= PTRAIL_BRANCH_CONDITIONAL)
        walk_branch(walker, block);
    else
        ptrail_walk_packetless(walker, block, count);
}

/* Branch packets while tracing is off. */
static void miss_enable(struct ptrail_walker *walker) {
    if (walker->next.kind == PTRAIL_TOKEN_DAMAGE) {
        ptrail_emit_last_error(walker, (unsigned)walker->next.value, 0);
        return;
    }
    walker->flow.is_enabled = true;
    walker->flow.is_hidden = false;
    ptrail_recovery_fail(walker, pte_no_enable, 0);
}

static void take_fast_path_or_pause(struct ptrail_walker *walker) {
    const struct ptrail_flow *flow = &walker->flow;
    if (flow->is_enabled && !walker->decoder->skips_fast_path) {
        uint64_t items = walker->path->item_count;
        ptrail_fast_path_run(walker);
        if (walker->path->item_count != items)
            ptrail_event_after_branch(walker);
    }
    if (flow->bits == PTRAIL_NO_BITS && walker->chunk->end < walker->chunk->block_end &&
        ptrail_walker_offset(walker) >= walker->chunk->end)
        walker->is_over = walker->is_paused = true;
}

static void take_block(struct ptrail_walker *walker) {
    struct ptrail_flow *flow = &walker->flow;
    if (!walker->has_next && !walker->has_event && !walker->packetless.length)
        take_fast_path_or_pause(walker);
    if (walker->is_over)
        return;
    if (flow->bits == PTRAIL_NO_BITS && !walker->has_event &&
        ptrail_token_is_event(ptrail_walker_peek(walker))) {
        walker->event = walker->next;
        walker->has_event = true;
        walker->has_next = false;
    }

    if (walker->has_event && ptrail_event_is_due(walker))
        ptrail_event_apply(walker);
    else if (flow->is_enabled && !flow->is_skipping)
        walk_block(walker);
    else if (is_exhausted(walker))
        finish(walker);
    else if (flow->is_enabled)
        ptrail_recovery_advance(walker);
    else
        miss_enable(walker);
}

/* As in LLDB, a PSB block's first tick is that of the first timed event before any branch.
 * Hidden times make no ticks, and must not move to earlier items, as they give the order. */
static struct ptrail_clock_reading find_first_tick(const struct ptrail_walker *walker,
                                                   const struct ptrail_header *header) {
    if ((header->has_status && walker->reader.position.timer.now.stamps) ||
        walker->stream->recording->hides_time)
        return walker->reader.position.timer.now;
    struct ptrail_token_reader ahead = walker->reader;
    struct ptrail_token token;
    ahead.time_failures = NULL;
    do
        ptrail_token_reader_read(&ahead, &token);
    while (ptrail_token_is_event(&token) && !token.time.stamps);
    return ptrail_token_is_event(&token) ? token.time : (struct ptrail_clock_reading){0};
}

static void start(struct ptrail_walker *walker) {
    struct ptrail_flow *flow = &walker->flow;
    uint64_t psb = walker->chunk->block_begin;
    struct ptrail_header header = ptrail_token_reader_start(&walker->reader, walker->stream, psb);
    const struct ptrail_clock_reading *time = &walker->reader.position.timer.now;
    struct ptrail_clock_reading first =
        header.failure ? (struct ptrail_clock_reading){0} : find_first_tick(walker, &header);
    walker->path->time_failures[pte_no_time] += !time->stamps;

    flow->bits = PTRAIL_NO_BITS;
    flow->mode = header.mode;
    flow->is_enabled = header.has_address;
    flow->may_be_disabled = true; /* erratum BDM70: the header may come just before an enable */
    ptrail_walker_jump(walker, header.address, false);
    ptrail_owner_at_start(walker, time->stamps ? time : &first);
    flow->has_ticked = walker->path->has_ticked;
    flow->last_tick_tsc = walker->path->last_tick_tsc;
    flow->is_in_gap = walker->path->ends_in_gap;
    ptrail_emit_tick(walker, &first);
    ptrail_emit_mark(walker, PTRAIL_EVENT_SYNC_POINT, 0, psb - walker->stream->buffer->origin);
    if (header.failure)
        ptrail_emit_last_error(walker, header.failure, 0);
    else if (header.has_address)
        ptrail_recovery_arrive(walker, header.address);
}

static void resume(struct ptrail_walker *walker, const struct ptrail_resume_point *resume_point) {
    walker->reader.position = resume_point->position;
    walker->flow = resume_point->flow;
    ptrail_walker_jump(walker, walker->flow.address, true);
    ptrail_emit_cut(walker, walker->flow.owner.execution);
    const struct ptrail_clock_reading *now = &resume_point->position.timer.now;
    /* Only an MTC can be recent enough to stand for this moment. */
    if (ptrail_timer_resolution(&resume_point->position.timer))
        ptrail_emit_anchor(walker, 0, now->coarse_tsc);
    walker->anchored_tsc = now->fine_tsc;
}

void ptrail_walker_run(struct ptrail_walker *walker) {
    enum { BLOCKS_PER_REPORT = 1 << 18 };
    const struct ptrail_chunk *chunk = walker->chunk;
    const struct ptrail_bytes *bytes = &walker->decoder->bytes;
    walker->reader.bytes = bytes;
    walker->reader.end = PTRAIL_MIN(chunk->block_end, ptrail_bytes_end(bytes));
    walker->reader.time_failures = walker->path->time_failures;
    if (chunk->resume_point)
        resume(walker, chunk->resume_point);
    else
        start(walker);
    for (uint64_t blocks = 1; !walker->is_over; blocks++) {
        take_block(walker);
        if (blocks % BLOCKS_PER_REPORT == 0)
            ptrail_walker_check(walker,
                                ptrail_progress_report(walker->progress, PTRAIL_DECODING, 0, 0));
    }
    if (!walker->is_paused) {
        if (chunk->next_block.is_gap)
            ptrail_emit_last_error(walker, PTRAIL_PROBLEM_LOST_DATA, 0);
        walker->reader.position.packets.offset = chunk->block_end;
    }
    ptrail_emit_cut(walker, PTRAIL_NO_EXECUTION);
}
