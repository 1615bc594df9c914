#include "navigate/merge.h"

#include "trace/trace.h"

void ptrail_merge_deinit(struct ptrail_merge *merge) {
    for (size_t i = 0; i < merge->count; i++)
        ptrail_cursor_destroy(merge->inputs[i].cursor);
}

static struct ptrail_error *refill(struct ptrail_merge *merge, size_t index) {
    struct ptrail_merge_input *input = &merge->inputs[index];
    const struct ptrail_hit *hit;
    PTRAIL_TRY(merge->find(merge->context, index, &hit));
    input->has_next = hit;
    input->has_ended = !hit;
    if (!hit)
        return NULL;
    struct ptrail_timed_hit *next = &input->next;
    *next = (struct ptrail_timed_hit){*hit, index, .cpu = PTRAIL_NO_CPU};
    if (!merge->timed && merge->count == 1)
        return NULL;
    if (merge->has_exact_order)
        PTRAIL_TRY(ptrail_thread_last_tsc(input->thread, hit->id, &next->turn_tsc));
    if (!input->cursor)
        PTRAIL_TRY(ptrail_cursor_create(input->thread, &input->cursor));
    ptrail_cursor_seek(input->cursor, (int64_t)hit->id, PTRAIL_FROM_START);
    PTRAIL_TRY(ptrail_cursor_time(input->cursor, &next->has_time, &next->time));
    return ptrail_cursor_cpu(input->cursor, &next->cpu);
}

static int compare_times(const struct ptrail_merge *merge, const struct ptrail_timed_hit *one,
                         const struct ptrail_timed_hit *other) {
    if (merge->has_exact_order)
        return PTRAIL_COMPARE(one->turn_tsc, other->turn_tsc);
    /* A hit with no time comes before its thread's first clock reading. */
    return PTRAIL_COMPARE(one->has_time ? one->time.ns : -1, other->has_time ? other->time.ns : -1);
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
    struct ptrail_merge_input *chosen = NULL;
    for (size_t i = 0; i < merge->count; i++) {
        struct ptrail_merge_input *input = &merge->inputs[i];
        if (!input->has_next && !input->has_ended)
            PTRAIL_TRY(refill(merge, i));
        int lead = chosen ? compare_times(merge, &chosen->next, &input->next) : 0;
        if (input->has_next && (!chosen || (merge->forwards ? lead > 0 : lead < 0)))
            chosen = input;
    }
    *hit = chosen ? &chosen->next : NULL;
    if (!chosen)
        return NULL;
    /* A thread's intervals are in order, so only its nearest hit on each side can overlap. */
    for (const struct ptrail_merge_input *input = merge->inputs;
         input < merge->inputs + merge->count; input++)
        if (input != chosen && !merge->has_exact_order &&
            ((input->has_next && overlap(*hit, &input->next)) ||
             (input->progress->has_hit && overlap(*hit, &input->progress->last))))
            chosen->next.order_is_unknown = true;
    chosen->has_next = false;
    *chosen->progress = (struct ptrail_merge_progress){true, chosen->next};
    return NULL;
}
