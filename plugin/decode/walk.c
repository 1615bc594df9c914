#include "decode/walk.h"

static void read_token(struct ptrail_source *source, struct ptrail_token *token) {
    if (source->libipt)
        ptrail_source_read_libipt(source, token);
    else
        ptrail_source_read(source, token);
}

static void give_way_to_libipt(struct ptrail_walk *walk) {
    walk->outcome = PTRAIL_RARE;
    walk->is_over = true;
}

const struct ptrail_token *ptrail_walk_peek(struct ptrail_walk *walk) {
    if (!walk->has_next) {
        read_token(&walk->source, &walk->next);
        walk->has_next = true;
        if (walk->next.kind == PTRAIL_TOKEN_RARE)
            give_way_to_libipt(walk);
    }
    return &walk->next;
}

static bool find_code(struct ptrail_walk *walk) {
    return walk->code ||
           ptrail_walk_check(walk, ptrail_graph_code(&walk->decoder->graph, walk->flow.owner.space,
                                                     walk->flow.mode, &walk->code));
}

const struct ptrail_block *ptrail_walk_block(struct ptrail_walk *walk, uint64_t address) {
    const struct ptrail_block *block = NULL;
    if (find_code(walk))
        ptrail_walk_check(walk,
                          ptrail_graph_block(&walk->decoder->graph, walk->code, address, &block));
    return block;
}

void ptrail_walk_jump(struct ptrail_walk *walk, uint64_t address, bool after_branch) {
    walk->flow.address = address;
    walk->silence =
        (struct ptrail_silence){address, 0, after_branch, walk->stream->thresholds.loop_check};
}

bool ptrail_walk_silently(struct ptrail_walk *walk, const struct ptrail_block *block,
                          unsigned count) {
    if (count && ptrail_anomaly_strikes(walk, block, count))
        return false;
    ptrail_emit_block(walk, block, count);
    walk->silence.length += count;
    walk->flow.address = ptrail_block_instruction(block, count);
    return !walk->is_over;
}

bool ptrail_walk_decided(struct ptrail_walk *walk, const struct ptrail_block *block) {
    if (block->count > 1 && ptrail_anomaly_strikes(walk, block, block->count - 1U))
        return false;
    ptrail_emit_block(walk, block, block->count);
    if (block->branch == PTRAIL_BRANCH_FAR_CALL) {
        walk->flow.comeback = ptrail_block_end(block);
        walk->flow.comeback_thread = ptrail_owner_thread(walk);
    }
    return !walk->is_over;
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

static bool has_bits(struct ptrail_walk *walk, struct decision *decision) {
    if (walk->flow.bits != PTRAIL_NO_BITS)
        return true;
    const struct ptrail_token *token = ptrail_walk_peek(walk);
    if (token->kind != PTRAIL_TOKEN_BITS)
        return false;
    walk->flow.bits = token->value;
    walk->has_next = false;
    decision->time = &token->time;
    return true;
}

static void take_target(struct ptrail_walk *walk, struct decision *decision) {
    /* Outcomes that come first belong to later branches: the CPU has deferred the target. */
    walk->flow.has_deferred |= has_bits(walk, decision);
    const struct ptrail_token *token = ptrail_walk_peek(walk);
    if (token->kind != PTRAIL_TOKEN_TARGET) {
        decision->failure = mismatch(token);
        return;
    }
    walk->has_next = false;
    *decision = (struct decision){token->to, token->has_to ? 0 : pte_noip, &token->time};
}

static void take_return(struct ptrail_walk *walk, struct decision *decision) {
    struct ptrail_flow *flow = &walk->flow;
    if (!has_bits(walk, decision)) {
        take_target(walk, decision);
        /* Some CPUs put a TIP with no address before a compressed return. */
        if (decision->failure != pte_noip || !flow->depth || !has_bits(walk, decision)) {
            flow->depth -= flow->depth > 0;
            return;
        }
    }
    bool taken = ptrail_take_bit(&flow->bits);
    decision->failure = !taken ? pte_bad_retcomp : !flow->depth ? pte_retstack_empty : 0;
    if (!decision->failure)
        decision->address = flow->returns[--flow->depth % PTRAIL_RETURN_SLOTS];
}

static struct decision decide(struct ptrail_walk *walk, const struct ptrail_block *block) {
    struct decision decision = {0};
    if (block->branch == PTRAIL_BRANCH_RETURN)
        take_return(walk, &decision);
    else if (block->branch != PTRAIL_BRANCH_CONDITIONAL)
        take_target(walk, &decision);
    else if (!has_bits(walk, &decision))
        decision.failure = mismatch(&walk->next);
    else if (ptrail_take_bit(&walk->flow.bits))
        decision.address = block->target;
    else
        decision.address = ptrail_block_end(block);
    return decision;
}

static void walk_branch(struct ptrail_walk *walk, const struct ptrail_block *block) {
    struct decision decision = decide(walk, block);
    if (walk->is_over)
        return;
    if (decision.failure) {
        if (ptrail_walk_silently(walk, block, block->count - 1U))
            ptrail_recovery_fail(walk, decision.failure, ptrail_block_last(block));
        return;
    }
    if (!ptrail_walk_decided(walk, block))
        return;
    stack_return(&walk->flow, block);
    ptrail_walk_jump(walk, decision.address, true);
    if (decision.time) {
        struct ptrail_moment time = *decision.time;
        if (walk->path->detail == PTRAIL_DETAIL_TIMES && time.fine_tsc != walk->anchored_tsc)
            ptrail_emit_anchor(walk, walk->path->item_count - 1, time.fine_tsc);
        ptrail_owner_at_branch(walk, &time);
    }
    ptrail_event_after_branch(walk);
}

static bool is_exhausted(const struct ptrail_walk *walk) {
    return walk->flow.bits == PTRAIL_NO_BITS && !walk->has_event &&
           walk->next.kind == PTRAIL_TOKEN_END;
}

static void finish(struct ptrail_walk *walk) {
    ptrail_owner_at_end(walk);
    walk->is_over = true;
}

static void walk_block(struct ptrail_walk *walk) {
    struct ptrail_flow *flow = &walk->flow;
    /* After its last packet, a block is known to go on only as far as the next header's address. */
    const struct ptrail_sequel *sequel = &walk->segment->sequel;
    bool is_tail = is_exhausted(walk);
    if (is_tail && (!sequel->has_address || sequel->address == flow->address)) {
        finish(walk);
        return;
    }
    const struct ptrail_block *block = ptrail_walk_block(walk, flow->address);
    if (!block || (flow->owner.doubtful_epochs && !ptrail_epoch_has_code(walk, flow->address))) {
        bool is_there = ptrail_epoch_has_code(walk, flow->address);
        ptrail_recovery_fail(walk, is_there ? pte_bad_insn : pte_nomap, flow->address);
        return;
    }
    if (walk->has_event && ptrail_event_claims(walk, block))
        return;
    unsigned count = is_tail ? ptrail_block_find(block, sequel->address) : block->count;
    if (count == block->count && block->branch >= PTRAIL_BRANCH_CONDITIONAL) {
        walk_branch(walk, block);
    } else if (ptrail_walk_silently(walk, block, count) && count == block->count && block->branch) {
        stack_return(flow, block);
        flow->address = block->target;
        ptrail_event_after_branch(walk);
    }
}

static void wait_for_enable(struct ptrail_walk *walk) {
    if (is_exhausted(walk))
        finish(walk);
    else if (!walk->has_event && walk->next.kind == PTRAIL_TOKEN_DAMAGE)
        ptrail_emit_last_error(walk, (unsigned)walk->next.value, 0);
    else
        ptrail_emit_last_error(walk, pte_no_enable, 0);
}

static bool is_between_tokens(const struct ptrail_walk *walk) {
    return !walk->has_next && !walk->has_event && !walk->silence.length && !walk->source.libipt &&
           !walk->source.position.owes_status;
}

static void take_step(struct ptrail_walk *walk) {
    struct ptrail_flow *flow = &walk->flow;
    if (is_between_tokens(walk)) {
        if (flow->is_enabled && !flow->is_skipping && walk->decoder->route == PTRAIL_ROUTE_FAST &&
            find_code(walk))
            ptrail_sprint(walk);
        if (flow->bits == PTRAIL_NO_BITS && walk->segment->end < walk->segment->block_end &&
            walk->source.position.offset >= walk->segment->end) {
            walk->outcome = PTRAIL_PAUSED;
            walk->is_over = true;
        }
    }
    if (!walk->is_over && flow->bits == PTRAIL_NO_BITS && !walk->has_event &&
        ptrail_token_is_event(ptrail_walk_peek(walk))) {
        walk->event = walk->next;
        walk->has_event = true;
        walk->has_next = false;
    }
    if (walk->is_over)
        return;

    if (walk->has_event && ptrail_event_is_due(walk))
        ptrail_event_apply(walk);
    else if (flow->is_skipping && is_exhausted(walk))
        finish(walk);
    else if (flow->is_skipping)
        ptrail_recovery_step(walk);
    else if (flow->is_enabled)
        walk_block(walk);
    else
        wait_for_enable(walk);
}

void ptrail_walk_run(struct ptrail_walk *walk) {
    enum { STEPS_PER_REPORT = 1 << 18 };
    for (uint64_t steps = 1; !walk->is_over; steps++) {
        take_step(walk);
        if (steps % STEPS_PER_REPORT == 0)
            ptrail_walk_check(walk, ptrail_progress_report(walk->progress, PTRAIL_DECODING, 0, 0));
    }
}

static bool start_source(struct ptrail_walk *walk, struct ptrail_header *header) {
    walk->source.position = (struct ptrail_position){.timer = walk->stream->fresh_timer};
    if (!walk->source.libipt)
        return ptrail_source_start(&walk->source, header);
    ptrail_source_start_libipt(&walk->source, header);
    return true;
}

/* As in LLDB, a block's first tick is that of the first timed event before any branch. */
static struct ptrail_token find_first_tick(struct ptrail_walk *walk) {
    struct ptrail_token token;
    do
        read_token(&walk->source, &token);
    while (ptrail_token_is_event(&token) && token.kind != PTRAIL_TOKEN_BROKEN && !token.has_tick);
    token.has_tick &= ptrail_token_is_event(&token);
    return token;
}

void ptrail_walk_start(struct ptrail_walk *walk) {
    struct ptrail_header header;
    struct ptrail_token first = {.kind = PTRAIL_TOKEN_RARE};
    if (start_source(walk, &header))
        first = find_first_tick(walk);
    if (first.kind == PTRAIL_TOKEN_RARE) {
        give_way_to_libipt(walk);
        return;
    }
    start_source(walk, &header);
    struct ptrail_moment time = walk->source.position.timer.now;
    walk->path->time_failures[pte_no_time] += !time.stamps;

    walk->flow = (struct ptrail_flow){
        .is_enabled = header.has_address, .bits = PTRAIL_NO_BITS, .comeback = header.address};
    ptrail_walk_jump(walk, header.address, false);
    ptrail_owner_at_start(walk, time.stamps || !first.has_tick ? &time : &first.time);
    if (first.has_tick)
        ptrail_emit_tick(walk, first.tick_tsc, &first.time);
    ptrail_emit_mark(walk, PTRAIL_EVENT_SYNC_POINT, 0,
                     walk->segment->block_begin - walk->stream->buffer->origin);
}
