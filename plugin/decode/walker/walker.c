#include "decode/walker/walker.h"

static void read_token(struct ptrail_token_reader *reader, struct ptrail_token *token) {
    if (reader->libipt)
        ptrail_token_reader_read_libipt(reader, token);
    else
        ptrail_token_reader_read(reader, token);
}

static void give_way_to_libipt(struct ptrail_walker *walker) {
    walker->outcome = PTRAIL_RARE;
    walker->is_over = true;
}

const struct ptrail_token *ptrail_walker_peek(struct ptrail_walker *walker) {
    if (!walker->has_next) {
        read_token(&walker->reader, &walker->next);
        walker->has_next = true;
        if (walker->next.kind == PTRAIL_TOKEN_RARE)
            give_way_to_libipt(walker);
    }
    return &walker->next;
}

static bool find_code(struct ptrail_walker *walker) {
    return walker->code ||
           ptrail_walker_check(walker,
                               ptrail_graph_code(&walker->decoder->graph, walker->flow.owner.space,
                                                 walker->flow.mode, &walker->code));
}

const struct ptrail_block *ptrail_walker_block(struct ptrail_walker *walker, uint64_t address) {
    const struct ptrail_block *block = NULL;
    if (find_code(walker))
        ptrail_walker_check(
            walker, ptrail_graph_block(&walker->decoder->graph, walker->code, address, &block));
    return block;
}

void ptrail_walker_jump(struct ptrail_walker *walker, uint64_t address, bool after_branch) {
    walker->flow.address = address;
    walker->packetless =
        (struct ptrail_packetless){address, 0, after_branch, walker->stream->thresholds.loop_check};
}

bool ptrail_walker_add_packetless(struct ptrail_walker *walker, const struct ptrail_block *block,
                                  unsigned count) {
    if (count && ptrail_anomaly_check(walker, block, count))
        return false;
    ptrail_emit_block(walker, block, count);
    walker->packetless.length += count;
    walker->flow.address = ptrail_block_instruction(block, count);
    return !walker->is_over;
}

bool ptrail_walker_add_decided(struct ptrail_walker *walker, const struct ptrail_block *block) {
    if (block->count > 1 && ptrail_anomaly_check(walker, block, block->count - 1U))
        return false;
    ptrail_emit_block(walker, block, block->count);
    if (block->branch == PTRAIL_BRANCH_FAR_CALL) {
        walker->flow.expected_address = ptrail_block_end(block);
        walker->flow.expected_address_thread = ptrail_owner_thread(walker);
    }
    return !walker->is_over;
}

static void stack_return(struct ptrail_flow *flow, const struct ptrail_block *block) {
    if (ptrail_block_stacks_return(block))
        flow->returns[flow->depth++ % PTRAIL_RETURN_SLOTS] = ptrail_block_end(block);
}

/* Where a branch went, or libipt's code for why the trace does not tell. */
struct decision {
    uint64_t address;
    unsigned failure;
    const struct ptrail_moment *time; /* if a new token was taken */
};

static unsigned mismatch(const struct ptrail_token *token) {
    if (token->kind == PTRAIL_TOKEN_DAMAGE || token->kind == PTRAIL_TOKEN_BROKEN)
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
    decision->time = &token->time;
    return true;
}

static void take_target(struct ptrail_walker *walker, struct decision *decision) {
    /* Outcomes that come first belong to later branches: the CPU has deferred the target. */
    walker->flow.has_deferred |= has_bits(walker, decision);
    const struct ptrail_token *token = ptrail_walker_peek(walker);
    if (token->kind != PTRAIL_TOKEN_TARGET) {
        decision->failure = mismatch(token);
        return;
    }
    walker->has_next = false;
    *decision = (struct decision){token->to, token->has_to ? 0 : pte_noip, &token->time};
}

static void take_return(struct ptrail_walker *walker, struct decision *decision) {
    struct ptrail_flow *flow = &walker->flow;
    if (!has_bits(walker, decision)) {
        take_target(walker, decision);
        /* Some CPUs put a TIP with no address before a compressed return. */
        if (decision->failure != pte_noip || !flow->depth || !has_bits(walker, decision)) {
            flow->depth -= flow->depth > 0;
            return;
        }
    }
    bool taken = ptrail_take_bit(&flow->bits);
    decision->failure = !taken ? pte_bad_retcomp : !flow->depth ? pte_retstack_empty : 0;
    if (!decision->failure)
        decision->address = flow->returns[--flow->depth % PTRAIL_RETURN_SLOTS];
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

static void walk_branch(struct ptrail_walker *walker, const struct ptrail_block *block) {
    struct decision decision = decide(walker, block);
    if (walker->is_over)
        return;
    if (decision.failure) {
        if (ptrail_walker_add_packetless(walker, block, block->count - 1U))
            ptrail_recovery_fail(walker, decision.failure, ptrail_block_last(block));
        return;
    }
    if (!ptrail_walker_add_decided(walker, block))
        return;
    stack_return(&walker->flow, block);
    ptrail_walker_jump(walker, decision.address, true);
    if (decision.time) {
        struct ptrail_moment time = *decision.time;
        if (walker->path->detail == PTRAIL_DETAIL_TIMES && time.fine_tsc != walker->anchored_tsc)
            ptrail_emit_anchor(walker, walker->path->item_count - 1, time.fine_tsc);
        ptrail_owner_at_branch(walker, &time);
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
    /* After its last packet, a block is known to go on only as far as the next header's address. */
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
    if (count == block->count && block->branch >= PTRAIL_BRANCH_CONDITIONAL) {
        walk_branch(walker, block);
    } else if (ptrail_walker_add_packetless(walker, block, count) && count == block->count &&
               block->branch) {
        stack_return(flow, block);
        flow->address = block->target;
        ptrail_event_after_branch(walker);
    }
}

static void wait_for_enable(struct ptrail_walker *walker) {
    if (is_exhausted(walker))
        finish(walker);
    else if (!walker->has_event && walker->next.kind == PTRAIL_TOKEN_DAMAGE)
        ptrail_emit_last_error(walker, (unsigned)walker->next.value, 0);
    else
        ptrail_emit_last_error(walker, pte_no_enable, 0);
}

static bool is_between_tokens(const struct ptrail_walker *walker) {
    return !walker->has_next && !walker->has_event && !walker->packetless.length &&
           !walker->reader.libipt && !walker->reader.position.owes_status;
}

static void take_block(struct ptrail_walker *walker) {
    struct ptrail_flow *flow = &walker->flow;
    if (is_between_tokens(walker)) {
        if (flow->is_enabled && !flow->is_skipping && walker->decoder->route == PTRAIL_ROUTE_FAST &&
            find_code(walker))
            ptrail_fast_path_run(walker);
        if (flow->bits == PTRAIL_NO_BITS && walker->chunk->end < walker->chunk->block_end &&
            walker->reader.position.offset >= walker->chunk->end) {
            walker->outcome = PTRAIL_PAUSED;
            walker->is_over = true;
        }
    }
    if (!walker->is_over && flow->bits == PTRAIL_NO_BITS && !walker->has_event &&
        ptrail_token_is_event(ptrail_walker_peek(walker))) {
        walker->event = walker->next;
        walker->has_event = true;
        walker->has_next = false;
    }
    if (walker->is_over)
        return;

    if (walker->has_event && ptrail_event_is_due(walker))
        ptrail_event_apply(walker);
    else if (flow->is_skipping && is_exhausted(walker))
        finish(walker);
    else if (flow->is_skipping)
        ptrail_recovery_advance(walker);
    else if (flow->is_enabled)
        walk_block(walker);
    else
        wait_for_enable(walker);
}

void ptrail_walker_run(struct ptrail_walker *walker) {
    enum { BLOCKS_PER_REPORT = 1 << 18 };
    for (uint64_t blocks = 1; !walker->is_over; blocks++) {
        take_block(walker);
        if (blocks % BLOCKS_PER_REPORT == 0)
            ptrail_walker_check(walker,
                                ptrail_progress_report(walker->progress, PTRAIL_DECODING, 0, 0));
    }
}

static bool start_reader(struct ptrail_walker *walker, struct ptrail_header *header) {
    walker->reader.position =
        (struct ptrail_token_reader_state){.timer = walker->stream->fresh_timer};
    if (!walker->reader.libipt)
        return ptrail_token_reader_start(&walker->reader, header);
    ptrail_token_reader_start_libipt(&walker->reader, header);
    return true;
}

/* As in LLDB, a block's first tick is that of the first timed event before any branch. */
static struct ptrail_token find_first_tick(struct ptrail_walker *walker) {
    struct ptrail_token token;
    do
        read_token(&walker->reader, &token);
    while (ptrail_token_is_event(&token) && token.kind != PTRAIL_TOKEN_BROKEN && !token.has_tick);
    token.has_tick &= ptrail_token_is_event(&token);
    return token;
}

void ptrail_walker_start(struct ptrail_walker *walker) {
    struct ptrail_header header;
    struct ptrail_token first = {.kind = PTRAIL_TOKEN_RARE};
    if (start_reader(walker, &header))
        first = find_first_tick(walker);
    if (first.kind == PTRAIL_TOKEN_RARE) {
        give_way_to_libipt(walker);
        return;
    }
    start_reader(walker, &header);
    struct ptrail_moment time = walker->reader.position.timer.now;
    walker->path->time_failures[pte_no_time] += !time.stamps;

    walker->flow = (struct ptrail_flow){.is_enabled = header.has_address,
                                        .bits = PTRAIL_NO_BITS,
                                        .expected_address = header.address};
    ptrail_walker_jump(walker, header.address, false);
    ptrail_owner_at_start(walker, time.stamps || !first.has_tick ? &time : &first.time);
    if (first.has_tick)
        ptrail_emit_tick(walker, first.tick_tsc, &first.time);
    ptrail_emit_mark(walker, PTRAIL_EVENT_SYNC_POINT, 0,
                     walker->chunk->block_begin - walker->stream->buffer->origin);
}
