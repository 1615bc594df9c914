#include "recording/load.h"
#include "trace/internals.h"

#include <stdlib.h>

struct ptrail_error *ptrail_trace_create(struct ptrail_recording *recording,
                                         const struct ptrail_thresholds *thresholds,
                                         struct ptrail_trace *previous,
                                         struct ptrail_trace **created) {
    static const struct ptrail_thresholds defaults = {PTRAIL_DEFAULT_LOOP_CHECK,
                                                      PTRAIL_DEFAULT_GIVE_UP};
    struct ptrail_trace *trace = calloc(1, sizeof *trace);
    struct ptrail_thread *threads = calloc(recording->threads.count + 1, sizeof *threads);
    if (!trace || !threads) {
        free(trace);
        free(threads);
        return ptrail_out_of_memory();
    }
    trace->references = 1;
    ptrail_workers_init(&trace->workers);
    trace->recording = ptrail_recording_retain(recording);
    trace->thresholds = thresholds ? *thresholds : defaults;
    trace->threads = threads;
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *recorded = &recording->threads.items[i];
        threads[i].trace = trace;
        threads[i].recorded = recorded;
        threads[i].stream = ptrail_stream_make(recording, &recorded->buffer,
                                               &recording->processes.items[recorded->process_index],
                                               NULL, trace->thresholds);
    }
    struct ptrail_error *error = previous ? ptrail_trace_inherit(trace, previous) : NULL;
    if (error)
        ptrail_trace_release(trace);
    else
        *created = trace;
    return error;
}

struct ptrail_error *ptrail_trace_open(const char *path, const struct ptrail_thresholds *thresholds,
                                       struct ptrail_trace **trace) {
    struct ptrail_recording *recording;
    PTRAIL_TRY(ptrail_recording_load(path, NULL, &recording));
    struct ptrail_error *error = ptrail_trace_create(recording, thresholds, NULL, trace);
    ptrail_recording_release(recording);
    return error;
}

struct ptrail_trace *ptrail_trace_retain(struct ptrail_trace *trace) {
    trace->references++;
    return trace;
}

void ptrail_trace_release(struct ptrail_trace *trace) {
    if (!trace || atomic_fetch_sub(&trace->references, 1) != 1)
        return;
    for (size_t i = 0; i < trace->recording->threads.count; i++) {
        ptrail_first_pass_deinit(&trace->threads[i].first_pass);
        ptrail_index_deinit(&trace->threads[i].index);
    }
    free(trace->threads);
    ptrail_correlation_deinit(&trace->correlation);
    ptrail_cache_deinit(&trace->cache);
    ptrail_workers_deinit(&trace->workers);
    ptrail_recording_release(trace->recording);
    free(trace);
}

void ptrail_trace_set_workers(struct ptrail_trace *trace, unsigned count) {
    trace->workers.size = count;
}

void ptrail_trace_set_progress(struct ptrail_trace *trace, struct ptrail_progress progress) {
    trace->progress = progress;
}

struct ptrail_recording *ptrail_trace_recording(const struct ptrail_trace *trace) {
    return trace->recording;
}

const struct ptrail_progress *ptrail_trace_progress(const struct ptrail_trace *trace) {
    return &trace->progress;
}

size_t ptrail_trace_thread_count(const struct ptrail_trace *trace) {
    return trace->recording->threads.count;
}

struct ptrail_thread *ptrail_trace_thread(struct ptrail_trace *trace, size_t index) {
    return index < ptrail_trace_thread_count(trace) ? &trace->threads[index] : NULL;
}

struct ptrail_thread *ptrail_trace_find_thread(struct ptrail_trace *trace, uint64_t pid,
                                               uint64_t tid) {
    for (size_t i = 0; i < ptrail_trace_thread_count(trace); i++) {
        struct ptrail_thread *thread = &trace->threads[i];
        if (ptrail_thread_tid(thread) == tid && ptrail_thread_pid(thread) == pid)
            return thread;
    }
    return NULL;
}
