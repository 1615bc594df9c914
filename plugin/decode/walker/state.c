#include "decode/walker/state.h"

bool ptrail_walker_check(struct ptrail_walker *walker, struct ptrail_error *error) {
    if (!error)
        return true;
    if (walker->failure)
        ptrail_error_destroy(error);
    else
        walker->failure = error;
    walker->is_over = true;
    return false;
}

const struct ptrail_token *ptrail_walker_peek(struct ptrail_walker *walker) {
    if (!walker->has_next)
        ptrail_token_reader_read(&walker->reader, &walker->next);
    walker->has_next = true;
    return &walker->next;
}

const struct ptrail_block *ptrail_walker_block(struct ptrail_walker *walker, uint64_t address) {
    const struct ptrail_block *block;
    struct ptrail_error *error =
        ptrail_graph_block(&walker->decoder->builder, ptrail_walker_code(walker), address, &block);
    return ptrail_walker_check(walker, error) ? block : NULL;
}

void ptrail_walker_jump(struct ptrail_walker *walker, uint64_t address, bool after_branch) {
    walker->flow.address = address;
    walker->packetless =
        (struct ptrail_packetless){address, 0, after_branch, walker->stream->thresholds.loop_check};
}

void ptrail_walker_skip(struct ptrail_walker *walker) {
    if (walker->flow.is_skipping)
        return;
    walker->flow.is_skipping = walker->flow.last_tnt_full = true;
    walker->flow.bits = PTRAIL_NO_BITS;
    /* The fast path may have taken these already, and the result must not depend on it. */
    walker->has_next &= walker->next.kind != PTRAIL_TOKEN_BITS;
    walker->packetless.length = 0;
    walker->tentative.until_offset = 0;
}

const struct ptrail_next_time *ptrail_walker_look_ahead(struct ptrail_walker *walker) {
    struct ptrail_next_time *next_time = &walker->flow.next_time;
    uint64_t offset = ptrail_walker_offset(walker);
    if (offset < next_time->offset)
        return next_time;
    *next_time = (struct ptrail_next_time){.tsc = UINT64_MAX, .is_enabled = true};
    struct ptrail_token_reader ahead = {
        walker->reader.bytes, PTRAIL_MIN(walker->reader.end, offset + PTRAIL_LOOK_AHEAD_BYTES),
        walker->reader.position};
    const struct ptrail_clock_reading *now = &ahead.position.timer.now;
    for (struct ptrail_packet packet; !ptrail_token_reader_take_packet(&ahead, &packet);) {
        if (now->coarse_tsc != walker->reader.position.timer.now.coarse_tsc) {
            next_time->tsc = now->coarse_tsc;
            break;
        }
        if (packet.kind == PTRAIL_PACKET_TIP_PGD || packet.kind == PTRAIL_PACKET_OVF)
            next_time->last_disable_offset = ahead.position.packets.offset;
        if (packet.kind == PTRAIL_PACKET_TIP_PGD || packet.kind == PTRAIL_PACKET_TIP_PGE)
            next_time->is_enabled = packet.kind == PTRAIL_PACKET_TIP_PGE;
    }
    next_time->offset = ahead.position.packets.offset;
    if (next_time->tsc == UINT64_MAX && next_time->offset == walker->chunk->block_end &&
        walker->chunk->next_block.has_tsc)
        next_time->tsc = walker->chunk->next_block.tsc;
    return next_time;
}

const struct ptrail_execution *ptrail_walker_execution(const struct ptrail_walker *walker,
                                                       size_t index) {
    const struct ptrail_schedule *schedule = walker->stream->schedule;
    return schedule && index < schedule->executions.count ? &schedule->executions.items[index]
                                                          : NULL;
}

uint32_t ptrail_walker_thread(const struct ptrail_walker *walker) {
    const struct ptrail_execution *execution =
        ptrail_walker_execution(walker, walker->flow.owner.execution);
    return execution ? execution->thread : PTRAIL_NO_THREAD;
}

static void check_memory(struct ptrail_walker *walker, bool has_memory) {
    if (!has_memory)
        ptrail_walker_check(walker, ptrail_out_of_memory());
}

static struct ptrail_error *list_block(struct ptrail_walker *walker,
                                       const struct ptrail_block *block, unsigned count) {
    if (count < block->count)
        PTRAIL_TRY(ptrail_graph_prefix(&walker->decoder->builder, block, count, &block));
    uint32_t number;
    PTRAIL_TRY(ptrail_runs_find_lone(&walker->decoder->runs, block, &number));
    return PTRAIL_PUSH(&walker->path->runs, number) ? NULL : ptrail_out_of_memory();
}

void ptrail_emit_block(struct ptrail_walker *walker, const struct ptrail_block *block,
                       unsigned count) {
    if (!count)
        return;
    ptrail_walker_advance(walker, count);
    walker->ran_changeable_code |= block->may_have_changed;
    if (walker->path->detail != PTRAIL_DETAIL_COUNTS)
        ptrail_walker_check(walker, list_block(walker, block, count));
}

void ptrail_emit_mark(struct ptrail_walker *walker, unsigned kind, unsigned code, uint64_t value) {
    struct ptrail_path *path = walker->path;
    struct ptrail_mark mark = {path->item_count, value, (uint32_t)path->runs.count, (uint8_t)kind,
                               (uint8_t)code};
    check_memory(walker, PTRAIL_PUSH(&path->marks, mark));
    path->item_count += ptrail_mark_is_item(&mark);
    walker->tentative.until_offset = 0;
}

void ptrail_emit_tick(struct ptrail_walker *walker, const struct ptrail_clock_reading *time) {
    struct ptrail_flow *flow = &walker->flow;
    if (!time->stamps || (flow->has_ticked && flow->last_tick_tsc == time->tsc))
        return;
    flow->has_ticked = true;
    flow->last_tick_tsc = time->tsc;
    ptrail_emit_anchor(walker, walker->path->item_count, time->coarse_tsc);
    walker->tentative.until_offset = 0;
    if (!walker->stream->recording->hides_time)
        ptrail_emit_mark(walker, PTRAIL_EVENT_CLOCK_TICK, 0, time->tsc);
}

void ptrail_emit_anchor(struct ptrail_walker *walker, uint64_t id, uint64_t tsc) {
    walker->anchored_tsc = tsc;
    check_memory(walker, PTRAIL_PUSH(&walker->path->anchors, (struct ptrail_anchor){id, tsc}));
}

void ptrail_emit_time(struct ptrail_walker *walker, uint64_t id,
                      const struct ptrail_clock_reading *time) {
    if (walker->path->detail == PTRAIL_DETAIL_TIMES && time->fine_tsc != walker->anchored_tsc)
        ptrail_emit_anchor(walker, id, time->fine_tsc);
}

void ptrail_emit_cut(struct ptrail_walker *walker, uint32_t execution) {
    struct ptrail_path *path = walker->path;
    struct ptrail_cut cut = {execution,
                             ptrail_walker_offset(walker),
                             path->item_count,
                             path->runs.count,
                             path->marks.count,
                             path->anchors.count,
                             walker->ran_changeable_code};
    walker->ran_changeable_code = false;
    check_memory(walker, PTRAIL_PUSH(&path->cuts, cut));
    walker->tentative.until_offset = 0;
}

void ptrail_emit_last_error(struct ptrail_walker *walker, unsigned code, uint64_t value) {
    ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, code, value);
    walker->flow.is_in_gap = false;
    walker->is_over = true;
}
