#include "decode/summary.h"

#include "decode/problem.h"

#include <stdlib.h>

static bool tally(struct ptrail_summary *summary, struct ptrail_piece *piece,
                  struct ptrail_tally addition) {
    for (size_t i = piece->first_tally; i < summary->tallies.count; i++) {
        struct ptrail_tally *known = &summary->tallies.items[i];
        if (known->kind == addition.kind && known->code == addition.code) {
            known->count += addition.count;
            return true;
        }
    }
    piece->tally_count++;
    return PTRAIL_PUSH(&summary->tallies, addition);
}

static bool note_tick(struct ptrail_summary *summary, struct ptrail_piece *piece, uint64_t id,
                      uint64_t tsc) {
    bool runs_backwards = piece->has_tick && tsc < piece->last_tick_tsc;
    if (!piece->has_tick)
        piece->first_tick = (struct ptrail_anchor){id, tsc};
    piece->has_tick = true;
    piece->last_tick_tsc = tsc;
    return !runs_backwards ||
           tally(summary, piece,
                 (struct ptrail_tally){id, 1, PTRAIL_TALLY_TIME_FAILURE, pte_bad_packet});
}

static bool note_marks(struct ptrail_summary *summary, struct ptrail_piece *piece,
                       const struct ptrail_path *path, const struct ptrail_cut *cut) {
    uint64_t item_marks = 0, instructions_before_gap = UINT64_MAX;
    for (size_t i = cut[0].mark; i < cut[1].mark; i++) {
        const struct ptrail_mark *mark = &path->marks.items[i];
        if (!ptrail_mark_is_item(mark))
            continue;
        uint64_t id = mark->id - cut->id, instructions = id - item_marks++;
        if (mark->kind == PTRAIL_MARK_ERROR) {
            bool is_gap = ptrail_mark_is_missing_code(mark);
            if (is_gap && !instructions && !piece->ends_gap) {
                piece->opens_in_gap = true;
                piece->gap_id = id;
            }
            piece->ends_gap = true;
            instructions_before_gap = is_gap ? instructions : UINT64_MAX;
        }
        piece->has_disable |= mark->kind <= PTRAIL_EVENT_DISABLED_BY_HARDWARE;
        piece->has_flow |= mark->kind != PTRAIL_EVENT_CLOCK_TICK;
        if ((mark->kind == PTRAIL_EVENT_CLOCK_TICK &&
             !note_tick(summary, piece, id, mark->value)) ||
            !tally(summary, piece, (struct ptrail_tally){id, 1, mark->kind, mark->code}))
            return false;
    }
    uint64_t instructions = piece->item_count - item_marks;
    piece->ends_in_gap = instructions == instructions_before_gap;
    piece->ends_gap |= instructions > 0;
    piece->has_flow |= instructions > 0;
    return true;
}

static bool note_time_failures(struct ptrail_summary *summary, struct ptrail_piece *piece,
                               const struct ptrail_path *path) {
    for (unsigned code = 0; code < PTRAIL_LIBIPT_KINDS; code++) {
        struct ptrail_tally failures = {0, (uint32_t)path->time_failures[code],
                                        PTRAIL_TALLY_TIME_FAILURE, (uint8_t)code};
        if (failures.count && !tally(summary, piece, failures))
            return false;
    }
    return true;
}

static bool add_piece(struct ptrail_summary *summary, const struct ptrail_path *path,
                      size_t index) {
    const struct ptrail_cut *cut = &path->cuts.items[index];
    const struct ptrail_segment *segment = &summary->segments.items[summary->segments.count - 1];
    struct ptrail_piece piece = {.item_count = cut[1].id - cut[0].id,
                                 .byte_count =
                                     cut[1].offset - (index ? cut->offset : segment->begin),
                                 .execution = cut->execution,
                                 .segment = (uint32_t)summary->segments.count - 1,
                                 .cut = (uint32_t)index,
                                 .first_tally = (uint32_t)summary->tallies.count,
                                 .has_anchor = cut[0].anchor < cut[1].anchor};
    if (piece.has_anchor) {
        piece.first_anchor = path->anchors.items[cut[0].anchor];
        piece.last_anchor = path->anchors.items[cut[1].anchor - 1];
        piece.first_anchor.id -= cut->id;
        piece.last_anchor.id -= cut->id;
    }
    return note_marks(summary, &piece, path, cut) &&
           (index || note_time_failures(summary, &piece, path)) &&
           PTRAIL_PUSH(&summary->pieces, piece);
}

struct ptrail_error *ptrail_summary_add(struct ptrail_summary *summary,
                                        const struct ptrail_segment *segment,
                                        const struct ptrail_path *path) {
    if (!PTRAIL_PUSH(&summary->segments, *segment)) {
        free(segment->checkpoint);
        return ptrail_out_of_memory();
    }
    for (size_t i = 0; i + 1 < path->cuts.count; i++)
        if (path->cuts.items[i].execution != PTRAIL_NO_EXECUTION && !add_piece(summary, path, i))
            return ptrail_out_of_memory();
    return NULL;
}

void ptrail_summary_truncate(struct ptrail_summary *summary, size_t segment_count) {
    while (summary->segments.count > segment_count)
        free(summary->segments.items[--summary->segments.count].checkpoint);
    while (summary->pieces.count &&
           summary->pieces.items[summary->pieces.count - 1].segment >= segment_count)
        summary->tallies.count = summary->pieces.items[--summary->pieces.count].first_tally;
}

size_t ptrail_summary_bytes(const struct ptrail_summary *summary) {
    return sizeof *summary + PTRAIL_BYTES(&summary->segments) + PTRAIL_BYTES(&summary->pieces) +
           PTRAIL_BYTES(&summary->tallies);
}

void ptrail_summary_deinit(struct ptrail_summary *summary) {
    ptrail_summary_truncate(summary, 0);
    free(summary->segments.items);
    free(summary->pieces.items);
    free(summary->tallies.items);
    *summary = (struct ptrail_summary){0};
}
