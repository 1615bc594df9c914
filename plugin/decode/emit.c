#include "decode/walk.h"

bool ptrail_walk_check(struct ptrail_walk *walk, struct ptrail_error *error) {
    if (!error)
        return true;
    if (walk->failure)
        ptrail_error_destroy(error);
    else
        walk->failure = error;
    walk->is_over = true;
    return false;
}

static void check_memory(struct ptrail_walk *walk, bool has_memory) {
    if (!has_memory)
        ptrail_walk_check(walk, ptrail_out_of_memory());
}

void ptrail_emit_block(struct ptrail_walk *walk, const struct ptrail_block *block, unsigned count) {
    struct ptrail_path *path = walk->path;
    if (!count)
        return;
    path->item_count += count;
    walk->flow.is_in_gap = false;
    walk->flow.comeback = 0;
    if (path->detail == PTRAIL_DETAIL_COUNTS)
        return;
    if (count == block->count ||
        ptrail_walk_check(walk, ptrail_graph_prefix(&walk->decoder->graph, block, count, &block)))
        check_memory(walk, PTRAIL_PUSH(&path->steps, block));
}

void ptrail_emit_mark(struct ptrail_walk *walk, unsigned kind, unsigned code, uint64_t value) {
    struct ptrail_path *path = walk->path;
    struct ptrail_mark mark = {path->item_count, value, (uint32_t)path->steps.count, (uint8_t)kind,
                               (uint8_t)code};
    check_memory(walk, PTRAIL_PUSH(&path->marks, mark));
    path->item_count += ptrail_mark_is_item(&mark);
    walk->trial.until_offset = 0;
}

void ptrail_emit_anchor(struct ptrail_walk *walk, uint64_t id, uint64_t tsc) {
    walk->anchored_tsc = tsc;
    check_memory(walk, PTRAIL_PUSH(&walk->path->anchors, (struct ptrail_anchor){id, tsc}));
}

void ptrail_emit_tick(struct ptrail_walk *walk, uint64_t tsc, const struct ptrail_moment *time) {
    struct ptrail_flow *flow = &walk->flow;
    if (flow->has_ticked && flow->last_tick_tsc == tsc)
        return;
    flow->has_ticked = true;
    flow->last_tick_tsc = tsc;
    ptrail_emit_anchor(walk, walk->path->item_count, time->stamps ? time->coarse_tsc : tsc);
    ptrail_emit_mark(walk, PTRAIL_EVENT_CLOCK_TICK, 0, tsc);
}

void ptrail_emit_cut(struct ptrail_walk *walk, uint32_t execution) {
    struct ptrail_path *path = walk->path;
    struct ptrail_cut cut = {execution,         walk->source.position.offset,
                             path->item_count,  path->steps.count,
                             path->marks.count, path->anchors.count};
    check_memory(walk, PTRAIL_PUSH(&path->cuts, cut));
    walk->trial.until_offset = 0;
}

void ptrail_emit_last_error(struct ptrail_walk *walk, unsigned code, uint64_t value) {
    ptrail_emit_mark(walk, PTRAIL_MARK_ERROR, code, value);
    walk->is_over = true;
}
