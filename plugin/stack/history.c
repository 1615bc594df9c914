#include "stack/digest/run_legs.h"
#include "stack/thread_history.h"
#include "trace/trace.h"

#include <stdlib.h>

struct ptrail_history {
    size_t references;
    struct ptrail_trace *trace;
    struct ptrail_functions functions;
    struct ptrail_effects effects;
    struct ptrail_run_legs run_legs;
    struct ptrail_thread_history threads[];
};

struct ptrail_error *ptrail_history_create(struct ptrail_trace *trace,
                                           struct ptrail_history **history) {
    size_t count = ptrail_trace_thread_count(trace);
    struct ptrail_history *result = calloc(1, sizeof *result + count * sizeof *result->threads);
    if (!result)
        return ptrail_out_of_memory();
    result->references = 1;
    result->trace = ptrail_trace_retain(trace);
    result->effects = (struct ptrail_effects){ptrail_trace_recording(trace), &result->functions,
                                              PTHREAD_MUTEX_INITIALIZER};
    result->run_legs.effects = &result->effects;
    for (size_t i = 0; i < count; i++)
        result->threads[i] = (struct ptrail_thread_history){result, ptrail_trace_thread(trace, i),
                                                            .position = {PTRAIL_NO_ID}};
    *history = result;
    return NULL;
}

struct ptrail_history *ptrail_history_retain(struct ptrail_history *history) {
    history->references++;
    return history;
}

static void deinit_thread(struct ptrail_thread_history *past) {
    for (size_t i = 0; i < past->groups.count; i++) {
        struct ptrail_checkpoint *group = &past->groups.items[i];
        for (size_t k = 0; k < group->part_count; k++)
            free(group->parts[k].state.suspended.items);
        free(group->parts);
        free(group->own_digest);
        ptrail_map_deinit(&group->boundaries.by_key);
        free(group->state.suspended.items);
    }
    free(past->groups.items);
    ptrail_arena_deinit(&past->pool.arena);
}

void ptrail_history_destroy(struct ptrail_history *history) {
    if (!history || --history->references)
        return;
    for (size_t i = 0; i < ptrail_trace_thread_count(history->trace); i++)
        deinit_thread(&history->threads[i]);
    ptrail_run_legs_clear(&history->run_legs);
    ptrail_effects_deinit(&history->effects);
    ptrail_functions_deinit(&history->functions);
    ptrail_trace_release(history->trace);
    free(history);
}

struct ptrail_trace *ptrail_history_trace(const struct ptrail_history *history) {
    return history->trace;
}

struct ptrail_functions *ptrail_history_functions(struct ptrail_history *history) {
    return &history->functions;
}

struct ptrail_effects *ptrail_history_effects(struct ptrail_history *history) {
    return &history->effects;
}

const struct ptrail_recorded_thread *ptrail_recorded_thread_of(const struct ptrail_thread *thread) {
    return &ptrail_trace_recording(ptrail_thread_trace(thread))
                ->threads.items[ptrail_thread_index(thread)];
}

const struct ptrail_space *ptrail_last_space(const struct ptrail_thread *thread) {
    const struct ptrail_recording *recording = ptrail_trace_recording(ptrail_thread_trace(thread));
    const struct ptrail_process *process =
        &recording->processes.items[ptrail_recorded_thread_of(thread)->process_index];
    return process->epochs.items[process->epochs.count - 1].space;
}

uint64_t ptrail_end_address(const struct ptrail_thread *thread) {
    uint64_t address = ptrail_recorded_thread_of(thread)->ending.address;
    return ptrail_space_find(ptrail_last_space(thread), address) ? address : 0;
}

struct ptrail_thread_history *ptrail_thread_history(struct ptrail_history *history,
                                                    const struct ptrail_thread *thread) {
    return &history->threads[ptrail_thread_index(thread)];
}

uint64_t ptrail_history_guesses(struct ptrail_history *history,
                                const struct ptrail_thread *thread) {
    return ptrail_thread_history(history, thread)->guesses;
}

struct ptrail_position *ptrail_history_position(struct ptrail_history *history,
                                                const struct ptrail_thread *thread) {
    return &ptrail_thread_history(history, thread)->position;
}

struct ptrail_run_legs *ptrail_history_run_legs(struct ptrail_history *history, unsigned worker,
                                                struct ptrail_run_legs *empty) {
    if (!worker)
        return &history->run_legs;
    empty->effects = &history->effects;
    return empty;
}
