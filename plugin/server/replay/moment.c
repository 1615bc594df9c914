/* One moment for all threads: a thread stands at an instruction, and each of the others at its last
 * instruction before that. Instructions with equal times are in the order of their threads. */
#include "server/replay/internals.h"

#include "trace/trace.h"

#include <math.h>
#include <stdlib.h>

struct ptrail_error *ptrail_replay_moves_together(struct ptrail_replay *replay, bool *together) {
    size_t with_instructions = 0, with_time = 0;
    for (size_t index = 0; !replay->clock && index < replay->thread_count; index++) {
        struct ptrail_neighbour newest;
        long double time = PTRAIL_NO_TIME;
        PTRAIL_TRY(ptrail_neighbour_of(&replay->threads[index], PTRAIL_NO_ID, false, &newest));
        if (newest.exists)
            PTRAIL_TRY(ptrail_time_of(&replay->threads[index], newest.id, &time));
        with_instructions += newest.exists;
        with_time += time != PTRAIL_NO_TIME;
    }
    if (!replay->clock)
        replay->clock =
            with_instructions < 2 || with_time ? PTRAIL_CLOCK_PRESENT : PTRAIL_CLOCK_MISSING;
    *together = replay->clock == PTRAIL_CLOCK_PRESENT;
    return NULL;
}

static bool stands_at(const struct ptrail_replay_thread *thread,
                      const struct ptrail_instant *instant) {
    return thread->is_located && thread->from_time < instant->time &&
           instant->time < thread->until_time;
}

struct ptrail_error *ptrail_last_before(struct ptrail_replay_thread *thread,
                                        const struct ptrail_instant *instant, uint64_t *id) {
    *id = stands_at(thread, instant) ? thread->id : PTRAIL_NOT_BEGUN;
    if (stands_at(thread, instant) || !thread->traced)
        return NULL;
    struct ptrail_neighbour last;
    uint64_t count;
    PTRAIL_TRY(ptrail_count_before(thread, instant, &count));
    PTRAIL_TRY(ptrail_neighbour_of(thread, count, false, &last));
    if (last.exists)
        *id = last.id;
    return NULL;
}

/* After a jump to where there is no code, a loaded trace ends at the jump. */
static uint64_t end_address(const struct ptrail_replay_thread *thread) {
    return thread->traced ? ptrail_end_address(thread->traced) : thread->recorded->ending.address;
}

struct ptrail_error *ptrail_replay_locate(struct ptrail_replay *replay,
                                          struct ptrail_replay_thread *thread) {
    if (thread->is_located)
        return NULL;
    thread->shown_id = thread->id;
    if (thread->id == PTRAIL_NO_ID)
        thread->address = end_address(thread);
    /* The debugger wants an address before every command, which is too soon to decode it all. */
    if (thread->id == PTRAIL_NO_ID && !thread->address && thread->traced &&
        replay->stop.kind == PTRAIL_REPLAY_LOADED && !replay->values) {
        PTRAIL_TRY(ptrail_thread_last_address(thread->traced, &thread->address));
    } else if (thread->id == PTRAIL_NO_ID && !thread->address) {
        struct ptrail_neighbour newest;
        PTRAIL_TRY(ptrail_neighbour_of(thread, PTRAIL_NO_ID, false, &newest));
        thread->shown_id = newest.exists ? newest.id : PTRAIL_NO_ID;
    }
    PTRAIL_TRY(ptrail_read_shown_instruction(thread));
    PTRAIL_TRY(ptrail_replay_moment_of(replay, thread, thread->shown_id, &thread->moment));
    if (replay->values && thread->shown_id < PTRAIL_NOT_BEGUN && !thread->moment.has_memory)
        PTRAIL_TRY(
            ptrail_values_first_id(replay->values, thread->traced, &thread->first_id_with_values));
    thread->is_located = true;
    return NULL;
}

static void place(struct ptrail_replay_thread *thread, uint64_t id) {
    if (thread->id == id && id != PTRAIL_NO_ID)
        return;
    thread->id = id;
    thread->is_located = false;
    thread->address = 0;
    thread->space = NULL;
    thread->moment = (struct ptrail_moment){0};
    thread->first_id_with_values = 0;
    thread->from_time = thread->until_time = 0;
    free(thread->backtrace.frames.items);
    thread->backtrace = (struct ptrail_backtrace){0};
}

/* Notes for how long a thread that another has left behind stays where it is. */
static struct ptrail_error *note_rest(struct ptrail_replay_thread *thread) {
    long double from = -INFINITY, until = INFINITY;
    struct ptrail_neighbour next;
    if (thread->id != PTRAIL_NOT_BEGUN)
        PTRAIL_TRY(ptrail_time_of(thread, thread->id, &from));
    PTRAIL_TRY(ptrail_neighbour_of(thread, thread->id, true, &next));
    if (next.exists)
        PTRAIL_TRY(ptrail_time_of(thread, next.id, &until));
    thread->from_time = from;
    thread->until_time = until;
    return NULL;
}

/* Reads all that it needs of the trace at once, while the thread's chunk is still decoded. */
static struct ptrail_error *follow(struct ptrail_replay_thread *thread,
                                   const struct ptrail_instant *instant) {
    uint64_t id;
    PTRAIL_TRY(ptrail_last_before(thread, instant, &id));
    place(thread, id);
    thread->shown_id = id;
    PTRAIL_TRY(ptrail_read_shown_instruction(thread));
    return thread->from_time == thread->until_time ? note_rest(thread) : NULL;
}

static struct ptrail_error *move_threads(struct ptrail_replay *replay,
                                         struct ptrail_replay_thread *leader, uint64_t id) {
    struct ptrail_instant instant;
    bool together = false;
    if (id != PTRAIL_NO_ID && replay->thread_count > 1)
        PTRAIL_TRY(ptrail_replay_moves_together(replay, &together));
    if (together)
        PTRAIL_TRY(ptrail_instant_of(leader, id, &instant));
    for (size_t index = 0; index < replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &replay->threads[index];
        if (together && thread != leader)
            PTRAIL_TRY(follow(thread, &instant));
        else
            place(thread, thread == leader || id == PTRAIL_NO_ID ? id : thread->id);
    }
    return NULL;
}

static struct ptrail_error *locate_threads(struct ptrail_replay *replay) {
    for (size_t index = 0; index < replay->thread_count; index++) {
        struct ptrail_replay_thread *thread = &replay->threads[index];
        if (thread == replay->stop.thread || thread->id != PTRAIL_NO_ID)
            PTRAIL_TRY(ptrail_replay_locate(replay, thread));
    }
    return NULL;
}

struct ptrail_error *ptrail_replay_go(struct ptrail_replay *replay,
                                      struct ptrail_replay_thread *leader, uint64_t id) {
    struct ptrail_replay_stop last_stop = replay->stop;
    size_t count = replay->thread_count;
    struct ptrail_replay_thread *before = calloc(count, sizeof *before);
    if (!before)
        return ptrail_out_of_memory();
    memcpy(before, replay->threads, count * sizeof *before);
    struct ptrail_error *error = move_threads(replay, leader, id);
    bool goes_back = error;
    if (!error) {
        replay->stop = (struct ptrail_replay_stop){PTRAIL_REPLAY_ARRIVED, leader, {id}};
        /* Damaged values must not bar the way. */
        goes_back = (error = locate_threads(replay)) == ptrail_interrupted();
    }
    for (size_t index = 0; goes_back && index < count; index++) {
        before[index].backtrace = replay->threads[index].backtrace; /* emptied if it moved */
        replay->threads[index] = before[index];
    }
    if (goes_back)
        replay->stop = last_stop;
    free(before);
    return error;
}

struct ptrail_error *ptrail_replay_publish(struct ptrail_replay *replay) {
    for (size_t index = 0; index < replay->thread_count; index++) {
        const struct ptrail_replay_thread *thread = &replay->threads[index];
        struct ptrail_neighbour first = {.id = thread->id};
        if (thread->id == PTRAIL_NOT_BEGUN)
            PTRAIL_TRY(ptrail_neighbour_of(thread, thread->id, true, &first));
        if (thread->traced && (first.exists || thread->id != PTRAIL_NOT_BEGUN))
            *ptrail_history_position(replay->history, thread->traced) =
                thread == replay->stop.thread ? replay->stop.position
                                              : (struct ptrail_position){first.id};
    }
    return NULL;
}
