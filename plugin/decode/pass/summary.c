#include "decode/pass/summary.h"

#include "decode/problem.h"

#include <stdlib.h>

static bool add_count(struct ptrail_summary *summary, struct ptrail_fragment *fragment,
                      struct ptrail_mark_count addition) {
    for (size_t i = fragment->first_count; i < summary->mark_counts.count; i++) {
        struct ptrail_mark_count *known = &summary->mark_counts.items[i];
        if (known->kind == addition.kind && known->code == addition.code) {
            known->count += addition.count;
            return true;
        }
    }
    fragment->kinds++;
    return PTRAIL_PUSH(&summary->mark_counts, addition);
}

static bool note_tick(struct ptrail_summary *summary, struct ptrail_fragment *fragment, uint64_t id,
                      uint64_t tsc) {
    bool runs_backwards = fragment->has_tick && tsc < fragment->last_tick_tsc;
    if (!fragment->has_tick)
        fragment->first_tick = (struct ptrail_anchor){id, tsc};
    fragment->has_tick = true;
    fragment->last_tick_tsc = tsc;
    return !runs_backwards ||
           add_count(summary, fragment,
                     (struct ptrail_mark_count){id, 1, PTRAIL_COUNT_OF_TIME_FAILURES,
                                                PTRAIL_TIME_RUNS_BACKWARDS});
}

static bool note_marks(struct ptrail_summary *summary, struct ptrail_fragment *fragment,
                       const struct ptrail_path *path, const struct ptrail_cut *cut) {
    uint64_t item_marks = 0, instructions_before_gap = UINT64_MAX;
    for (size_t i = cut[0].mark; i < cut[1].mark; i++) {
        const struct ptrail_mark *mark = &path->marks.items[i];
        if (mark->kind == PTRAIL_MARK_UNCOUNTED_LOOP &&
            !add_count(summary, fragment, (struct ptrail_mark_count){0, 1, mark->kind}))
            return false;
        if (!ptrail_mark_is_item(mark))
            continue;
        uint64_t id = mark->id - cut->id, instructions = id - item_marks++;
        if (mark->kind == PTRAIL_MARK_ERROR) {
            bool is_gap = ptrail_mark_is_missing_code(mark);
            if (is_gap && !instructions && !fragment->ends_gap) {
                fragment->opens_in_gap = true;
                fragment->gap_id = id;
            }
            fragment->ends_gap = true;
            instructions_before_gap = is_gap ? instructions : UINT64_MAX;
        }
        fragment->has_disable |= mark->kind <= PTRAIL_EVENT_DISABLED_BY_HARDWARE;
        fragment->has_flow |= mark->kind != PTRAIL_EVENT_CLOCK_TICK;
        if ((mark->kind == PTRAIL_EVENT_CLOCK_TICK &&
             !note_tick(summary, fragment, id, mark->value)) ||
            !add_count(summary, fragment,
                       (struct ptrail_mark_count){id, 1, mark->kind, mark->code}))
            return false;
    }
    uint64_t instructions = fragment->item_count - item_marks;
    fragment->ends_in_gap = instructions == instructions_before_gap;
    fragment->ends_gap |= instructions > 0;
    fragment->has_flow |= instructions > 0;
    return true;
}

static bool note_time_failures(struct ptrail_summary *summary, struct ptrail_fragment *fragment,
                               const struct ptrail_path *path) {
    for (unsigned code = 0; code < PTRAIL_LIBIPT_KINDS; code++) {
        struct ptrail_mark_count failures = {0, (uint32_t)path->time_failures[code],
                                             PTRAIL_COUNT_OF_TIME_FAILURES, (uint8_t)code};
        if (failures.count && !add_count(summary, fragment, failures))
            return false;
    }
    return true;
}

static bool add_fragment(struct ptrail_summary *summary, const struct ptrail_path *path,
                         size_t index) {
    const struct ptrail_cut *cut = &path->cuts.items[index];
    const struct ptrail_chunk *chunk = &summary->chunks.items[summary->chunks.count - 1];
    struct ptrail_fragment fragment = {.item_count = cut[1].id - cut[0].id,
                                       .byte_count =
                                           cut[1].offset - (index ? cut->offset : chunk->begin),
                                       .execution = cut->execution,
                                       .chunk = (uint32_t)summary->chunks.count - 1,
                                       .cut = (uint32_t)index,
                                       .first_count = (uint32_t)summary->mark_counts.count,
                                       .ran_changeable_code = cut[1].ends_changeable,
                                       .has_anchor = cut[0].anchor < cut[1].anchor};
    if (fragment.has_anchor) {
        fragment.first_anchor = path->anchors.items[cut[0].anchor];
        fragment.last_anchor = path->anchors.items[cut[1].anchor - 1];
        fragment.first_anchor.id -= cut->id;
        fragment.last_anchor.id -= cut->id;
    }
    return note_marks(summary, &fragment, path, cut) &&
           (index || note_time_failures(summary, &fragment, path)) &&
           PTRAIL_PUSH(&summary->fragments, fragment);
}

struct ptrail_error *ptrail_summary_add(struct ptrail_summary *summary,
                                        const struct ptrail_chunk *chunk,
                                        const struct ptrail_path *path) {
    if (!PTRAIL_PUSH(&summary->chunks, *chunk)) {
        free(chunk->resume_point);
        return ptrail_out_of_memory();
    }
    for (size_t i = 0; i + 1 < path->cuts.count; i++)
        if (path->cuts.items[i].execution != PTRAIL_NO_EXECUTION && !add_fragment(summary, path, i))
            return ptrail_out_of_memory();
    return NULL;
}

size_t ptrail_summary_bytes(const struct ptrail_summary *summary) {
    return sizeof *summary + PTRAIL_BYTES(&summary->chunks) + PTRAIL_BYTES(&summary->fragments) +
           PTRAIL_BYTES(&summary->mark_counts);
}

void ptrail_summary_deinit(struct ptrail_summary *summary) {
    for (size_t i = 0; i < summary->chunks.count; i++)
        free(summary->chunks.items[i].resume_point);
    free(summary->chunks.items);
    free(summary->fragments.items);
    free(summary->mark_counts.items);
    *summary = (struct ptrail_summary){0};
}
