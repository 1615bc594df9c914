#include "decode/pass/first_pass.h"

#include "decode/pass/chunks.h"

#include <stdlib.h>

static void release_batch(struct ptrail_batch *batch) {
    if (atomic_fetch_sub(&batch->references, 1) != 1)
        return;
    ptrail_summary_deinit(&batch->summary);
    free(batch->note);
    free(batch);
}

bool ptrail_first_pass_share(struct ptrail_first_pass *first_pass, struct ptrail_batch *batch) {
    if (!PTRAIL_PUSH(&first_pass->batches, batch))
        return false;
    batch->references++;
    return true;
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

static struct ptrail_error *decode_batch(struct ptrail_chunker *chunker, struct ptrail_batch *batch,
                                         const struct ptrail_path_visitor *visitor, unsigned worker,
                                         struct ptrail_path *path) {
    bool has_resume_points = false;
    PTRAIL_TRY(ptrail_psb_search_start(&chunker->search));
    while (ptrail_chunker_has_more(chunker)) {
        struct ptrail_chunk chunk;
        PTRAIL_TRY(ptrail_chunker_take(chunker, &chunk, path));
        has_resume_points |= chunk.resume_point != NULL;
        PTRAIL_TRY(ptrail_summary_add(&batch->summary, &chunk, path));
        if (visitor)
            PTRAIL_TRY(visitor->visit(visitor->context, worker, &chunker->decoder->runs, path));
    }
    batch->is_settled = !chunker->search.met_buffer_end && !has_resume_points;
    return visitor ? visitor->finish(visitor->context, worker, &batch->note) : NULL;
}

static struct ptrail_error *run_job(void *context, size_t index, unsigned worker,
                                    const struct ptrail_progress *progress) {
    const struct plan *plan = context;
    const struct job *job = &plan->jobs.items[index];
    struct ptrail_decoder *decoder = ptrail_workers_decoder(plan->workers, worker);
    if (!decoder)
        return ptrail_out_of_memory();
    struct ptrail_chunker chunker = {
        decoder, progress, {job->stream, &decoder->bytes, job->batch->begin, job->batch->end}};
    struct ptrail_path path = {plan->visitor ? PTRAIL_DETAIL_RUNS : PTRAIL_DETAIL_COUNTS};
    struct ptrail_error *error = decode_batch(&chunker, job->batch, plan->visitor, worker, &path);
    ptrail_chunker_deinit(&chunker);
    ptrail_path_deinit(&path);
    return error;
}

static bool add_job(struct plan *plan, const struct ptrail_stream *stream,
                    struct ptrail_first_pass *first_pass, uint64_t begin, uint64_t end) {
    struct ptrail_batch *batch = calloc(1, sizeof *batch);
    if (!batch || !ptrail_first_pass_share(first_pass, batch)) {
        free(batch);
        return false;
    }
    batch->begin = begin;
    batch->end = end;
    return PTRAIL_PUSH(&plan->jobs, (struct job){batch, stream});
}

/* Both ends of a ring are decoded again at each stop, so its batches are small there. */
static uint64_t batch_end(const struct ptrail_buffer *buffer, uint64_t begin, uint64_t buffer_end) {
    enum { SMALL_BATCH_BYTES = 16 << 10 };
    bool is_whole = !(begin % PTRAIL_BATCH_BYTES) && buffer_end - begin >= PTRAIL_BATCH_BYTES;
    uint64_t size = buffer->stream_id && !is_whole ? SMALL_BATCH_BYTES : PTRAIL_BATCH_BYTES;
    return PTRAIL_MIN((begin / size + 1) * size, buffer_end);
}

static bool plan_stream(struct plan *plan, const struct ptrail_stream *stream,
                        struct ptrail_first_pass *first_pass) {
    const struct ptrail_buffer *buffer = stream->buffer;
    struct ptrail_first_pass earlier = *first_pass;
    *first_pass = (struct ptrail_first_pass){0};
    uint64_t buffer_end = buffer->origin + (buffer->data ? buffer->data->size : 0);
    size_t next = 0;
    bool has_memory = true;
    for (uint64_t begin = buffer->origin, end; has_memory && begin < buffer_end; begin = end) {
        while (next < earlier.batches.count && earlier.batches.items[next]->begin < begin)
            next++;
        struct ptrail_batch *settled =
            next < earlier.batches.count ? earlier.batches.items[next] : NULL;
        if (settled && settled->begin == begin && settled->end <= buffer_end) {
            end = settled->end;
            has_memory = ptrail_first_pass_share(first_pass, settled);
        } else {
            end = batch_end(buffer, begin, buffer_end);
            end = settled && settled->begin > begin ? PTRAIL_MIN(end, settled->begin) : end;
            has_memory = add_job(plan, stream, first_pass, begin, end);
        }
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
