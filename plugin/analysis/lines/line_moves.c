#include "analysis/lines/line_moves.h"

enum { MOST_KEPT = 1 << 21 };

struct collector {
    struct ptrail_line_moves *moves;
    const struct ptrail_move_query *query;
};

static struct ptrail_error *collect(void *context, const struct ptrail_tracked_line *from,
                                    const struct ptrail_tracked_line *to, uint64_t id) {
    const struct collector *collector = context;
    struct ptrail_line_moves *moves = collector->moves;
    if (from->number != collector->query->from_line || to->number != collector->query->to_line ||
        id < moves->first_id || id >= moves->end_id)
        return NULL;
    if (moves->ids.count == MOST_KEPT && collector->query->forwards) {
        moves->end_id = id;
        return NULL;
    }
    if (moves->ids.count == MOST_KEPT) {
        moves->ids.count /= 2;
        memcpy(moves->ids.items, moves->ids.items + moves->ids.count, moves->ids.count * sizeof id);
        moves->first_id = moves->ids.items[0];
    }
    if (!PTRAIL_PUSH(&moves->ids, id))
        return ptrail_out_of_memory();
    /* A move that shows late belongs a little further up. */
    for (uint64_t *at = &moves->ids.items[moves->ids.count - 1];
         at > moves->ids.items && at[-1] > id; at--) {
        at[0] = at[-1];
        at[-1] = id;
    }
    return NULL;
}

static struct ptrail_error *walk(struct ptrail_line_moves *moves,
                                 const struct ptrail_move_query *query,
                                 struct ptrail_thread *thread) {
    struct ptrail_line_tracker *tracker = query->tracker;
    struct collector collector = {moves, query};
    moves->ids.count = 0;
    tracker->report_move = collect;
    tracker->context = &collector;
    struct ptrail_error *error = ptrail_line_tracker_walk(tracker, query->history, thread);
    tracker->report_move = NULL;
    tracker->context = NULL;
    if (error)
        moves->end_id = moves->first_id;
    return error;
}

static size_t count_before(const struct ptrail_line_moves *moves, uint64_t id) {
    return id && moves->ids.count
               ? ptrail_count_up_to(moves->ids.items, moves->ids.count, sizeof id, id - 1)
               : 0;
}

struct ptrail_error *ptrail_line_moves_find(struct ptrail_line_moves *moves,
                                            const struct ptrail_move_query *query,
                                            struct ptrail_thread *thread, uint64_t first_id,
                                            uint64_t end_id, uint64_t *id) {
    while (first_id < end_id) {
        uint64_t nearest = query->forwards ? first_id : end_id - 1;
        if (nearest < moves->first_id || nearest >= moves->end_id) {
            moves->first_id = first_id;
            moves->end_id = end_id;
            PTRAIL_TRY(walk(moves, query, thread));
        }
        size_t first = count_before(moves, first_id), end = count_before(moves, end_id);
        if (first < end) {
            *id = moves->ids.items[query->forwards ? first : end - 1];
            return NULL;
        }
        if (query->forwards)
            first_id = moves->end_id;
        else
            end_id = moves->first_id;
    }
    *id = PTRAIL_NO_ID;
    return NULL;
}
