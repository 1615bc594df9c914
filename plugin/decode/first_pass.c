#include "decode/first_pass.h"

#include "decode/psb_search.h"

#include <stdlib.h>

enum {
    /* Small enough for a core's cache, and large enough that little is read twice. */
    BATCH_BYTES = 256 << 10,
    /* Decoding this much again takes under a millisecond. */
    CHUNK_BYTES = 64 << 10,
    /* What the other workers may remember from one first pass to the next, all together. */
    KEPT_WORKER_BYTES = 48 << 20,
};

static size_t others_bytes(const struct ptrail_workers *workers) {
    size_t bytes = 0;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(workers->others); i++)
        bytes += workers->others[i] ? ptrail_decoder_bytes(workers->others[i]) : 0;
    return bytes;
}

size_t ptrail_workers_bytes(const struct ptrail_workers *workers) {
    return ptrail_decoder_bytes(&workers->first) + others_bytes(workers);
}

static void dismiss_others(struct ptrail_workers *workers) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(workers->others); i++) {
        if (workers->others[i])
            ptrail_decoder_deinit(workers->others[i]);
        free(workers->others[i]);
        workers->others[i] = NULL;
    }
}

void ptrail_workers_deinit(struct ptrail_workers *workers) {
    ptrail_decoder_deinit(&workers->first);
    dismiss_others(workers);
}

static struct ptrail_decoder *decoder_of(struct ptrail_workers *workers, unsigned worker) {
    if (!worker)
        return &workers->first;
    struct ptrail_decoder **decoder = &workers->others[worker - 1];
    return *decoder ? *decoder : (*decoder = calloc(1, sizeof **decoder));
}

static void release_batch(struct ptrail_batch *batch) {
    if (atomic_fetch_sub(&batch->references, 1) != 1)
        return;
    ptrail_summary_deinit(&batch->summary);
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
    struct ptrail_psb_search search;
};

struct plan {
    struct ptrail_workers *workers;
    PTRAIL_ARRAY(struct job) jobs;
};

struct surveyor {
    struct ptrail_decoder *decoder;
    const struct ptrail_stream *stream;
    const struct ptrail_progress *progress;
    struct ptrail_summary *summary;
    struct ptrail_path path;
};

/* Decodes a block in chunks of about `chunk_bytes`. */
static struct ptrail_error *first_pass_chunks(struct surveyor *surveyor, struct ptrail_chunk chunk,
                                              uint64_t chunk_bytes, enum ptrail_outcome *outcome) {
    do {
        bool is_last = (chunk.block_end - chunk.begin) / 2 < chunk_bytes;
        chunk.end = is_last ? chunk.block_end : chunk.begin + chunk_bytes;
        struct ptrail_chunk rest = {0};
        struct ptrail_error *error =
            ptrail_decode_first(surveyor->decoder, surveyor->stream, &chunk, surveyor->progress,
                                &surveyor->path, &rest, outcome);
        if (error)
            free(chunk.resume_point);
        else
            error = ptrail_summary_add(surveyor->summary, &chunk, &surveyor->path);
        if (!error && *outcome == PTRAIL_PAUSED)
            error = ptrail_progress_report(surveyor->progress, PTRAIL_DECODING, 0, 0);
        if (error) {
            free(rest.resume_point);
            return error;
        }
        chunk = rest;
    } while (*outcome == PTRAIL_PAUSED);
    return NULL;
}

static struct ptrail_error *first_pass_blocks(struct surveyor *surveyor, struct job *job) {
    struct ptrail_summary *summary = surveyor->summary;
    bool has_resume_points = false;
    PTRAIL_TRY(ptrail_psb_search_start(&job->search));
    while (job->search.has_block) {
        struct ptrail_chunk block;
        PTRAIL_TRY(ptrail_psb_search_take(&job->search, &block));
        size_t earlier = summary->chunks.count;
        enum ptrail_outcome outcome;
        PTRAIL_TRY(first_pass_chunks(surveyor, block, CHUNK_BYTES, &outcome));
        if (outcome == PTRAIL_RARE) {
            ptrail_summary_truncate(summary, earlier);
            PTRAIL_TRY(first_pass_chunks(surveyor, block, UINT64_MAX, &outcome));
        }
        has_resume_points |= summary->chunks.count > earlier + 1;
    }
    job->batch->is_settled = !job->search.met_data_end && !has_resume_points;
    return NULL;
}

static struct ptrail_error *run_job(void *context, size_t index, unsigned worker,
                                    const struct ptrail_progress *progress) {
    struct plan *plan = context;
    struct job *job = &plan->jobs.items[index];
    struct surveyor surveyor = {decoder_of(plan->workers, worker), job->search.stream, progress,
                                &job->batch->summary};
    if (!surveyor.decoder)
        return ptrail_out_of_memory();
    job->search.packets = &surveyor.decoder->packets;
    struct ptrail_error *error = first_pass_blocks(&surveyor, job);
    ptrail_path_deinit(&surveyor.path);
    return error;
}

/* `earlier` is searched in order, from `*next` on. */
static struct ptrail_batch *find_settled(const struct ptrail_first_pass *earlier, size_t *next,
                                         const struct ptrail_psb_search *search) {
    while (*next < earlier->batches.count && earlier->batches.items[*next]->begin < search->begin)
        ++*next;
    struct ptrail_batch *batch =
        *next < earlier->batches.count ? earlier->batches.items[*next] : NULL;
    return batch && batch->is_settled && batch->begin == search->begin && batch->end == search->end
               ? batch
               : NULL;
}

static bool add_batch(struct plan *plan, struct ptrail_first_pass *first_pass,
                      struct ptrail_batch *settled, const struct ptrail_psb_search *search) {
    if (!PTRAIL_RESERVE(&first_pass->batches, 1))
        return false;
    struct ptrail_batch *batch = settled ? settled : calloc(1, sizeof *batch);
    if (!batch)
        return false;
    batch->references++;
    first_pass->batches.items[first_pass->batches.count++] = batch;
    if (settled)
        return true;
    batch->begin = search->begin;
    batch->end = search->end;
    return PTRAIL_PUSH(&plan->jobs, (struct job){batch, *search});
}

static bool plan_stream(struct plan *plan, const struct ptrail_stream *stream,
                        struct ptrail_first_pass *first_pass) {
    const struct ptrail_buffer *buffer = stream->buffer;
    struct ptrail_first_pass earlier = *first_pass;
    *first_pass = (struct ptrail_first_pass){0};
    struct ptrail_psb_search search = {.stream = stream, .begin = buffer->origin};
    size_t next_earlier = 0;
    bool has_memory = true;
    for (size_t gap = 0; buffer->data && gap <= buffer->gaps.count; gap++) {
        search.ends_in_gap = gap < buffer->gaps.count;
        uint64_t size = search.ends_in_gap ? buffer->gaps.items[gap] : UINT64_MAX;
        search.data_end = buffer->origin + PTRAIL_MIN(size, buffer->data->size);
        for (; has_memory && search.begin < search.data_end; search.begin = search.end) {
            search.end =
                PTRAIL_MIN((search.begin / BATCH_BYTES + 1) * BATCH_BYTES, search.data_end);
            has_memory = add_batch(plan, first_pass, find_settled(&earlier, &next_earlier, &search),
                                   &search);
        }
    }
    ptrail_first_pass_deinit(&earlier);
    return has_memory;
}

struct ptrail_error *ptrail_first_pass_run(struct ptrail_workers *workers,
                                           const struct ptrail_stream *streams,
                                           struct ptrail_first_pass *first_passes, size_t count,
                                           const struct ptrail_progress *progress) {
    struct plan plan = {.workers = workers};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        if (!plan_stream(&plan, &streams[i], &first_passes[i]))
            error = ptrail_out_of_memory();
    const struct ptrail_jobs jobs = {plan.jobs.count, run_job, &plan, PTRAIL_DECODING};
    if (!error)
        error =
            ptrail_jobs_run(&jobs, workers->size ? workers->size : ptrail_core_count(), progress);
    free(plan.jobs.items);
    if (others_bytes(workers) > KEPT_WORKER_BYTES)
        dismiss_others(workers);
    for (size_t i = 0; i < count && error; i++)
        ptrail_first_pass_deinit(&first_passes[i]);
    return error;
}
