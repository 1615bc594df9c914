#include "decode/walker/walker.h"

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

static void check_memory(struct ptrail_walker *walker, bool has_memory) {
    if (!has_memory)
        ptrail_walker_check(walker, ptrail_out_of_memory());
}

void ptrail_emit_block(struct ptrail_walker *walker, const struct ptrail_block *block,
                       unsigned count) {
    struct ptrail_path *path = walker->path;
    if (!count)
        return;
    path->item_count += count;
    walker->flow.is_in_gap = false;
    walker->flow.expected_address = 0;
    if (path->detail == PTRAIL_DETAIL_COUNTS)
        return;
    if (count == block->count ||
        ptrail_walker_check(walker,
                            ptrail_graph_prefix(&walker->decoder->graph, block, count, &block)))
        check_memory(walker, PTRAIL_PUSH(&path->blocks, block));
}

void ptrail_emit_mark(struct ptrail_walker *walker, unsigned kind, unsigned code, uint64_t value) {
    struct ptrail_path *path = walker->path;
    struct ptrail_mark mark = {path->item_count, value, (uint32_t)path->blocks.count, (uint8_t)kind,
                               (uint8_t)code};
    check_memory(walker, PTRAIL_PUSH(&path->marks, mark));
    path->item_count += ptrail_mark_is_item(&mark);
    walker->trial.until_offset = 0;
}

void ptrail_emit_anchor(struct ptrail_walker *walker, uint64_t id, uint64_t tsc) {
    walker->anchored_tsc = tsc;
    check_memory(walker, PTRAIL_PUSH(&walker->path->anchors, (struct ptrail_anchor){id, tsc}));
}

void ptrail_emit_tick(struct ptrail_walker *walker, uint64_t tsc,
                      const struct ptrail_moment *time) {
    struct ptrail_flow *flow = &walker->flow;
    if (flow->has_ticked && flow->last_tick_tsc == tsc)
        return;
    flow->has_ticked = true;
    flow->last_tick_tsc = tsc;
    ptrail_emit_anchor(walker, walker->path->item_count, time->stamps ? time->coarse_tsc : tsc);
    ptrail_emit_mark(walker, PTRAIL_EVENT_CLOCK_TICK, 0, tsc);
}

void ptrail_emit_cut(struct ptrail_walker *walker, uint32_t execution) {
    struct ptrail_path *path = walker->path;
    struct ptrail_cut cut = {execution,         walker->reader.position.offset,
                             path->item_count,  path->blocks.count,
                             path->marks.count, path->anchors.count};
    check_memory(walker, PTRAIL_PUSH(&path->cuts, cut));
    walker->trial.until_offset = 0;
}

void ptrail_emit_last_error(struct ptrail_walker *walker, unsigned code, uint64_t value) {
    ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, code, value);
    walker->is_over = true;
}
