#include "navigate/merge.h"

void ptrail_merge_deinit(struct ptrail_merge *merge) {
    for (size_t i = 0; i < merge->count; i++) {
        ptrail_search_deinit(&merge->lanes[i].search);
        ptrail_cursor_destroy(merge->lanes[i].cursor);
    }
}

static struct ptrail_error *refill(struct ptrail_merge *merge, size_t index) {
    struct ptrail_lane *lane = &merge->lanes[index];
    const struct ptrail_hit *hit;
    PTRAIL_TRY(ptrail_search_next(&lane->search, &hit));
    lane->has_next = hit;
    lane->has_ended = !hit;
    if (!hit)
        return NULL;
    struct ptrail_timed_hit *next = &lane->next;
    *next = (struct ptrail_timed_hit){*hit, index, .cpu = PTRAIL_NO_CPU};
    if (!merge->timed && merge->count == 1)
        return NULL;
    if (!lane->cursor)
        PTRAIL_TRY(ptrail_cursor_create(lane->search.thread, &lane->cursor));
    ptrail_cursor_seek(lane->cursor, (int64_t)hit->id, PTRAIL_FROM_START);
    PTRAIL_TRY(ptrail_cursor_time(lane->cursor, &next->has_time, &next->time));
    return ptrail_cursor_cpu(lane->cursor, &next->cpu);
}

/* A hit with no time comes before its thread's first clock reading. */
static double time_of(const struct ptrail_timed_hit *hit) {
    return hit->has_time ? hit->time.ns : -1;
}

static bool surely_precedes(const struct ptrail_timed_hit *one,
                            const struct ptrail_timed_hit *other) {
    return one->has_time && other->has_time && one->time.latest_ns <= other->time.earliest_ns &&
           one->time.earliest_ns < other->time.latest_ns;
}

static bool overlap(const struct ptrail_timed_hit *one, const struct ptrail_timed_hit *other) {
    return !surely_precedes(one, other) && !surely_precedes(other, one);
}

struct ptrail_error *ptrail_merge_next(struct ptrail_merge *merge,
                                       const struct ptrail_timed_hit **hit) {
    struct ptrail_lane *chosen = NULL;
    for (size_t i = 0; i < merge->count; i++) {
        struct ptrail_lane *lane = &merge->lanes[i];
        if (!lane->has_next && !lane->has_ended)
            PTRAIL_TRY(refill(merge, i));
        double lead = chosen ? time_of(&chosen->next) - time_of(&lane->next) : 0;
        if (lane->has_next && (!chosen || (lane->search.query.forwards ? lead > 0 : lead < 0)))
            chosen = lane;
    }
    *hit = chosen ? &chosen->next : NULL;
    if (!chosen)
        return NULL;
    /* A thread's intervals are in order, so only its nearest hit on each side can overlap. */
    for (const struct ptrail_lane *lane = merge->lanes; lane < merge->lanes + merge->count; lane++)
        if (lane != chosen && ((lane->has_next && overlap(*hit, &lane->next)) ||
                               (lane->progress->has_hit && overlap(*hit, &lane->progress->last))))
            chosen->next.order_is_unknown = true;
    chosen->has_next = false;
    *chosen->progress = (struct ptrail_lane_progress){true, chosen->next};
    return NULL;
}
