#include "decode/pass/first_pass.h"

#include "decode/pass/psb_search.h"

#include <stdlib.h>

/* Decoding this much again takes under a millisecond. */
enum { CHUNK_BYTES = 64 << 10 };

static void release_batch(struct ptrail_batch *batch) {
    if (atomic_fetch_sub(&batch->references, 1) != 1)
        return;
    ptrail_summary_deinit(&batch->summary);
    free(batch->note);
    free(batch);
}

struct ptrail_error *ptrail_first_pass_share(const struct ptrail_first_pass *first_pass,
                                             struct ptrail_first_pass *copy) {
    if (!PTRAIL_RESERVE(&copy->batches, first_pass->batches.count))
        return ptrail_out_of_memory();
    for (size_t i = 0; i < first_pass->batches.count; i++) {
        first_pass->batches.items[i]->references++;
        copy->batches.items[copy->batches.count++] = first_pass->batches.items[i];
    }
    return NULL;
}

size_t ptrail_first_pass_bytes(const struct ptrail_first_pass *first_pass) {
    size_t bytes = PTRAIL_BYTES(&first_pass->batches);
    for (size_t i = 0; i < first_pass->batches.count; i++)
        bytes += ptrail_summary_bytes(&first_pass->batches.items[i]->summary);
    return bytes;
}

void ptrail_first_pass_deinit(struct ptrail_first_pass *first_pass) {
    for (size_t i = 0; i < first_pass->batches.count; i++)
        release_batch(first_pass->batches.items[i]);
    free(first_pass->batches.items);
    *first_pass = (struct ptrail_first_pass){0};
}

struct job {
    struct ptrail_batch *batch;
    const struct ptrail_stream *stream;
};

struct plan {
    struct ptrail_workers *workers;
    const struct ptrail_path_visitor *visitor;
    PTRAIL_ARRAY(struct job) jobs;
};

struct worker {
    unsigned index;
    struct ptrail_decoder *decoder;
    const struct ptrail_path_visitor *visitor;
    const struct ptrail_progress *progress;
    struct job job;
    struct ptrail_path path;
};

/* Takes over the chunk's resume point, even on failure. */
static struct ptrail_error *decode_chunk(struct worker *worker, struct ptrail_chunk chunk,
                                         struct ptrail_chunk *rest) {
    const struct ptrail_path_visitor *visitor = worker->visitor;
    bool is_last = (chunk.block_end - chunk.begin) / 2 < CHUNK_BYTES;
    chunk.end = is_last ? chunk.block_end : chunk.begin + CHUNK_BYTES;
    struct ptrail_error *error = ptrail_decode_first(worker->decoder, worker->job.stream, &chunk,
                                                     worker->progress, &worker->path, rest);
    if (error) {
        free(chunk.resume_point);
        return error;
    }
    PTRAIL_TRY(ptrail_summary_add(&worker->job.batch->summary, &chunk, &worker->path));
    if (visitor)
        PTRAIL_TRY(
            visitor->visit(visitor->context, worker->index, &worker->decoder->runs, &worker->path));
    return rest->resume_point ? ptrail_progress_report(worker->progress, PTRAIL_DECODING, 0, 0)
                              : NULL;
}

static struct ptrail_error *decode_batch(struct worker *worker) {
    struct ptrail_batch *batch = worker->job.batch;
    struct ptrail_psb_search search = {worker->job.stream, &worker->decoder->bytes, batch->begin,
                                       batch->end};
    bool has_resume_points = false;
    PTRAIL_TRY(ptrail_psb_search_start(&search));
    for (struct ptrail_chunk chunk = {0}; chunk.resume_point || search.has_block;) {
        has_resume_points |= chunk.resume_point != NULL;
        if (!chunk.resume_point)
            PTRAIL_TRY(ptrail_psb_search_take(&search, &chunk));
        struct ptrail_chunk rest = {0};
        struct ptrail_error *error = decode_chunk(worker, chunk, &rest);
        if (error) {
            free(rest.resume_point);
            return error;
        }
        chunk = rest;
    }
    batch->is_settled = !search.met_buffer_end && !has_resume_points;
    const struct ptrail_path_visitor *visitor = worker->visitor;
    return visitor ? visitor->finish(visitor->context, worker->index, &batch->note) : NULL;
}

static struct ptrail_error *run_job(void *context, size_t job, unsigned index,
                                    const struct ptrail_progress *progress) {
    struct plan *plan = context;
    struct worker worker = {index,
                            ptrail_workers_decoder(plan->workers, index),
                            plan->visitor,
                            progress,
                            plan->jobs.items[job],
                            {plan->visitor ? PTRAIL_DETAIL_RUNS : PTRAIL_DETAIL_COUNTS}};
    if (!worker.decoder)
        return ptrail_out_of_memory();
    struct ptrail_error *error = decode_batch(&worker);
    ptrail_path_deinit(&worker.path);
    return error;
}

/* `earlier` is searched in order, from `*next` on. */
static struct ptrail_batch *find_settled(const struct ptrail_first_pass *earlier, size_t *next,
                                         uint64_t begin, uint64_t end) {
    while (*next < earlier->batches.count && earlier->batches.items[*next]->begin < begin)
        ++*next;
    struct ptrail_batch *batch =
        *next < earlier->batches.count ? earlier->batches.items[*next] : NULL;
    return batch && batch->is_settled && batch->begin == begin && batch->end == end ? batch : NULL;
}

static bool add_batch(struct ptrail_first_pass *first_pass, struct ptrail_batch *settled,
                      uint64_t begin, uint64_t end) {
    if (!PTRAIL_RESERVE(&first_pass->batches, 1))
        return false;
    struct ptrail_batch *batch = settled ? settled : calloc(1, sizeof *batch);
    if (!batch)
        return false;
    batch->references++;
    batch->begin = begin;
    batch->end = end;
    first_pass->batches.items[first_pass->batches.count++] = batch;
    return true;
}

static bool plan_stream(struct plan *plan, const struct ptrail_stream *stream,
                        struct ptrail_first_pass *first_pass) {
    const struct ptrail_buffer *buffer = stream->buffer;
    struct ptrail_first_pass earlier = *first_pass;
    *first_pass = (struct ptrail_first_pass){0};
    uint64_t buffer_end = buffer->origin + (buffer->data ? buffer->data->size : 0);
    size_t next_earlier = 0;
    bool has_memory = true;
    for (uint64_t begin = buffer->origin, end; has_memory && begin < buffer_end; begin = end) {
        end = PTRAIL_MIN((begin / PTRAIL_BATCH_BYTES + 1) * PTRAIL_BATCH_BYTES, buffer_end);
        struct ptrail_batch *settled = find_settled(&earlier, &next_earlier, begin, end);
        size_t index = first_pass->batches.count;
        has_memory =
            add_batch(first_pass, settled, begin, end) &&
            (settled ||
             PTRAIL_PUSH(&plan->jobs, (struct job){first_pass->batches.items[index], stream}));
    }
    ptrail_first_pass_deinit(&earlier);
    return has_memory;
}

struct ptrail_error *ptrail_first_pass_run(struct ptrail_workers *workers,
                                           const struct ptrail_stream *streams,
                                           struct ptrail_first_pass *first_passes, size_t count,
                                           const struct ptrail_path_visitor *visitor,
                                           const struct ptrail_progress *progress) {
    struct plan plan = {workers, visitor};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        if (!plan_stream(&plan, &streams[i], &first_passes[i]))
            error = ptrail_out_of_memory();
    const struct ptrail_jobs jobs = {plan.jobs.count, run_job, &plan, PTRAIL_DECODING};
    if (!error)
        error = ptrail_workers_run(workers, &jobs, progress);
    free(plan.jobs.items);
    for (size_t i = 0; i < count && error; i++)
        ptrail_first_pass_deinit(&first_passes[i]);
    return error;
}
