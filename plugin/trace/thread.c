#include "decode/pass/psb_search.h"
#include "trace/internals.h"

struct ptrail_trace *ptrail_thread_trace(const struct ptrail_thread *thread) {
    return thread->trace;
}

size_t ptrail_thread_index(const struct ptrail_thread *thread) {
    return (size_t)(thread - thread->trace->threads);
}

uint64_t ptrail_thread_pid(const struct ptrail_thread *thread) {
    return thread->stream.process->pid;
}

uint64_t ptrail_thread_tid(const struct ptrail_thread *thread) {
    return thread->recorded->tid;
}

static bool is_per_cpu(const struct ptrail_trace *trace) {
    return trace->recording->kind == PTRAIL_PER_CPU;
}

bool ptrail_thread_is_traced(const struct ptrail_thread *thread) {
    return is_per_cpu(thread->trace) || thread->recorded->buffer.data;
}

static struct ptrail_error *index_own_buffer(struct ptrail_thread *thread,
                                             const struct ptrail_path_visitor *visitor) {
    struct ptrail_trace *trace = thread->trace;
    PTRAIL_TRY(ptrail_first_pass_run(&trace->workers, &thread->stream, &thread->first_pass, 1,
                                     visitor, &trace->progress));
    struct ptrail_indexer indexer = ptrail_indexer_start(&thread->index, trace->recording);
    for (size_t i = 0; i < thread->first_pass.batches.count; i++) {
        struct ptrail_batch *batch = thread->first_pass.batches.items[i];
        const struct ptrail_summary *summary = &batch->summary;
        for (size_t fragment = 0; fragment < summary->fragments.count; fragment++)
            ptrail_indexer_add_fragment(&indexer, &thread->stream, summary,
                                        &summary->fragments.items[fragment]);
        ptrail_indexer_end_group(&indexer, &batch->note);
    }
    PTRAIL_TRY(ptrail_indexer_finish(&indexer));
    thread->index.statistics.raw_bytes = thread->recorded->buffer.data->size;
    thread->index.statistics.index_bytes += ptrail_first_pass_bytes(&thread->first_pass);
    return NULL;
}

static struct ptrail_error *index_executions(struct ptrail_thread *thread) {
    struct ptrail_trace *trace = thread->trace;
    if (!trace->correlation.recording)
        PTRAIL_TRY(
            ptrail_correlation_init(&trace->correlation, trace->recording, trace->thresholds));
    return ptrail_correlation_index(&trace->correlation, &trace->workers, &trace->progress,
                                    ptrail_thread_index(thread), &thread->index);
}

struct ptrail_error *ptrail_thread_decode_with(struct ptrail_thread *thread,
                                               const struct ptrail_path_visitor *visitor) {
    if (thread->is_decoded)
        return NULL;
    if (!ptrail_thread_is_traced(thread))
        return ptrail_fail("thread not traced");
    double start = ptrail_seconds();
    PTRAIL_TRY(is_per_cpu(thread->trace) ? index_executions(thread)
                                         : index_own_buffer(thread, visitor));
    thread->index.statistics.decode_seconds = ptrail_seconds() - start;
    thread->is_decoded = true;
    return NULL;
}

struct ptrail_error *ptrail_thread_decode(struct ptrail_thread *thread) {
    return ptrail_thread_decode_with(thread, NULL);
}

struct ptrail_error *ptrail_thread_caveats(struct ptrail_thread *thread,
                                           struct ptrail_caveats *caveats) {
    PTRAIL_TRY(ptrail_thread_decode(thread));
    *caveats = thread->index.caveats;
    return NULL;
}

struct ptrail_error *ptrail_thread_statistics(struct ptrail_thread *thread,
                                              struct ptrail_statistics *statistics) {
    PTRAIL_TRY(ptrail_thread_decode(thread));
    *statistics = thread->index.statistics;
    statistics->graph_bytes =
        ptrail_workers_bytes(&thread->trace->workers) + ptrail_cache_bytes(&thread->trace->cache);
    return NULL;
}

static struct ptrail_error *find_origin(struct ptrail_trace *trace) {
    size_t count =
        is_per_cpu(trace) ? trace->recording->cpus.count : trace->recording->threads.count;
    trace->origin_tsc = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_stream *stream =
            is_per_cpu(trace) ? &trace->correlation.streams[i] : &trace->threads[i].stream;
        uint64_t tsc = UINT64_MAX;
        struct ptrail_error *error =
            stream->buffer->data
                ? ptrail_stream_first_tsc(stream, &trace->workers.first.bytes, &tsc)
                : NULL;
        if (error == ptrail_out_of_memory())
            return error;
        /* A file that cannot be read is its own thread's loss, and is reported there. */
        ptrail_error_destroy(error);
        trace->origin_tsc = PTRAIL_MIN(trace->origin_tsc, tsc);
    }
    trace->has_origin = true;
    return NULL;
}

struct ptrail_error *ptrail_thread_origin(struct ptrail_thread *thread, uint64_t *tsc) {
    struct ptrail_trace *trace = thread->trace;
    if (!trace->has_origin)
        PTRAIL_TRY(find_origin(trace));
    if (trace->origin_tsc == UINT64_MAX)
        trace->origin_tsc = thread->index.readings.items[0].tsc;
    *tsc = trace->origin_tsc;
    return NULL;
}
