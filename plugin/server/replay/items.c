/* Looking at single items of a replay's threads: their neighbours, addresses and times. */
#include "server/replay/internals.h"

#include "trace/trace.h"

enum { FIRST_STRIDE = 256, STRIDE_GROWTH = 4 };

/* A move looks at the same few items again and again, and a cursor keeps them decoded. */
static struct ptrail_error *cursor_of(const struct ptrail_replay_thread *thread,
                                      struct ptrail_cursor **cursor) {
    struct ptrail_replay *replay = thread->replay;
    struct ptrail_kept_cursor *kept =
        &replay->cursors[(size_t)(thread - replay->threads) % PTRAIL_KEPT_CURSORS];
    if (kept->thread != thread) {
        ptrail_cursor_destroy(kept->cursor);
        *kept = (struct ptrail_kept_cursor){0};
        PTRAIL_TRY(ptrail_cursor_create(thread->traced, &kept->cursor));
        kept->thread = thread;
    }
    *cursor = kept->cursor;
    return NULL;
}

void ptrail_replay_drop_cursors(struct ptrail_replay *replay) {
    for (size_t index = 0; index < PTRAIL_KEPT_CURSORS; index++) {
        ptrail_cursor_destroy(replay->cursors[index].cursor);
        replay->cursors[index] = (struct ptrail_kept_cursor){0};
    }
}

struct ptrail_error *ptrail_neighbour_of(const struct ptrail_replay_thread *thread, uint64_t id,
                                         bool forwards, struct ptrail_neighbour *neighbour) {
    *neighbour = (struct ptrail_neighbour){0};
    if (!thread->traced)
        return NULL;
    struct ptrail_cursor *cursor;
    PTRAIL_TRY(cursor_of(thread, &cursor));
    ptrail_cursor_set_forwards(cursor, forwards);
    if (id == PTRAIL_NO_ID)
        ptrail_cursor_seek(cursor, 1, PTRAIL_FROM_END);
    else
        ptrail_cursor_seek(cursor, id == PTRAIL_NOT_BEGUN ? -1 : (int64_t)id, PTRAIL_FROM_START);
    while (!neighbour->exists && ptrail_cursor_next(cursor)) {
        struct ptrail_item item;
        PTRAIL_TRY(ptrail_cursor_read(cursor, &item));
        neighbour->is_beyond_gap |= item.kind == PTRAIL_ITEM_ERROR;
        neighbour->exists = item.kind == PTRAIL_ITEM_INSTRUCTION;
    }
    neighbour->id = (uint64_t)cursor->id;
    return NULL;
}

struct ptrail_error *ptrail_read_shown_instruction(struct ptrail_replay_thread *thread) {
    struct ptrail_cursor *cursor;
    struct ptrail_item item;
    if (thread->shown_id >= PTRAIL_NOT_BEGUN || thread->space)
        return NULL;
    PTRAIL_TRY(cursor_of(thread, &cursor));
    ptrail_cursor_seek(cursor, (int64_t)thread->shown_id, PTRAIL_FROM_START);
    PTRAIL_TRY(ptrail_cursor_read(cursor, &item));
    thread->address = item.value;
    thread->space = ptrail_cursor_space(cursor);
    return NULL;
}

/* Threads that took turns read the clock at each turn, so the readings alone put them in order.
 * Other threads' items have times between the readings, unless the recording hides those. */
static bool goes_by_readings(const struct ptrail_thread *thread) {
    const struct ptrail_recording *recording = ptrail_trace_recording(ptrail_thread_trace(thread));
    return recording->has_exact_order || recording->hides_time;
}

static struct ptrail_error *read_time(const struct ptrail_replay_thread *thread, uint64_t id,
                                      long double *ns) {
    struct ptrail_cursor *cursor;
    struct ptrail_time time;
    bool is_known;
    PTRAIL_TRY(cursor_of(thread, &cursor));
    ptrail_cursor_seek(cursor, (int64_t)id, PTRAIL_FROM_START);
    PTRAIL_TRY(ptrail_cursor_time(cursor, &is_known, &time));
    *ns = is_known ? time.ns : PTRAIL_NO_TIME;
    return NULL;
}

struct ptrail_error *ptrail_time_of(const struct ptrail_replay_thread *thread, uint64_t id,
                                    long double *time) {
    uint64_t tsc;
    if (!goes_by_readings(thread->traced))
        return read_time(thread, id, time);
    PTRAIL_TRY(ptrail_thread_last_tsc(thread->traced, id, &tsc));
    *time = tsc ? (long double)tsc : PTRAIL_NO_TIME;
    return NULL;
}

struct ptrail_error *ptrail_instant_of(const struct ptrail_replay_thread *thread, uint64_t id,
                                       struct ptrail_instant *instant) {
    *instant = (struct ptrail_instant){thread};
    PTRAIL_TRY(ptrail_thread_last_tsc(thread->traced, id, &instant->tsc));
    return ptrail_time_of(thread, id, &instant->time);
}

/* Searches outwards from `*count`, which the readings have put near the answer. */
static struct ptrail_error *refine(const struct ptrail_replay_thread *thread,
                                   const struct ptrail_instant *instant, uint64_t *count) {
    struct ptrail_cursor *cursor;
    PTRAIL_TRY(cursor_of(thread, &cursor));
    uint64_t low = 0, high = ptrail_cursor_item_count(cursor), probe = *count;
    for (uint64_t stride = FIRST_STRIDE; low < high;
         stride = PTRAIL_MIN(stride * STRIDE_GROWTH, high)) {
        long double time;
        if (probe < low || probe >= high)
            probe = low + (high - low) / 2;
        PTRAIL_TRY(read_time(thread, probe, &time));
        if (time < instant->time || (time == instant->time && thread < instant->thread)) {
            low = probe + 1;
            probe += stride;
        } else {
            high = probe;
            probe -= stride;
        }
    }
    *count = low;
    return NULL;
}

struct ptrail_error *ptrail_count_before(const struct ptrail_replay_thread *thread,
                                         const struct ptrail_instant *instant, uint64_t *count) {
    *count = 0;
    if (instant->tsc)
        PTRAIL_TRY(ptrail_thread_items_until(thread->traced,
                                             instant->tsc - (thread > instant->thread), count));
    return goes_by_readings(thread->traced) ? NULL : refine(thread, instant, count);
}
