#include "decode/survey.h"

#include "decode/blocks.h"

#include <stdlib.h>

enum {
    /* Small enough for a core's cache, and large enough that little is read twice. */
    SLICE_BYTES = 256 << 10,
    /* Decoding this much again takes under a millisecond. */
    SEGMENT_BYTES = 64 << 10,
    /* What the other workers may remember from one survey to the next, all together. */
    KEPT_WORKER_BYTES = 48 << 20,
};

static size_t others_bytes(const struct ptrail_crew *crew) {
    size_t bytes = 0;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(crew->others); i++)
        bytes += crew->others[i] ? ptrail_decoder_bytes(crew->others[i]) : 0;
    return bytes;
}

size_t ptrail_crew_bytes(const struct ptrail_crew *crew) {
    return ptrail_decoder_bytes(&crew->first) + others_bytes(crew);
}

static void dismiss_others(struct ptrail_crew *crew) {
    for (size_t i = 0; i < PTRAIL_COUNT_OF(crew->others); i++) {
        if (crew->others[i])
            ptrail_decoder_deinit(crew->others[i]);
        free(crew->others[i]);
        crew->others[i] = NULL;
    }
}

void ptrail_crew_deinit(struct ptrail_crew *crew) {
    ptrail_decoder_deinit(&crew->first);
    dismiss_others(crew);
}

static struct ptrail_decoder *decoder_of(struct ptrail_crew *crew, unsigned worker) {
    if (!worker)
        return &crew->first;
    struct ptrail_decoder **decoder = &crew->others[worker - 1];
    return *decoder ? *decoder : (*decoder = calloc(1, sizeof **decoder));
}

static void release_slice(struct ptrail_slice *slice) {
    if (atomic_fetch_sub(&slice->references, 1) != 1)
        return;
    ptrail_summary_deinit(&slice->summary);
    free(slice);
}

struct ptrail_error *ptrail_survey_share(const struct ptrail_survey *survey,
                                         struct ptrail_survey *copy) {
    if (!PTRAIL_RESERVE(&copy->slices, survey->slices.count))
        return ptrail_out_of_memory();
    for (size_t i = 0; i < survey->slices.count; i++) {
        survey->slices.items[i]->references++;
        copy->slices.items[copy->slices.count++] = survey->slices.items[i];
    }
    return NULL;
}

size_t ptrail_survey_bytes(const struct ptrail_survey *survey) {
    size_t bytes = PTRAIL_BYTES(&survey->slices);
    for (size_t i = 0; i < survey->slices.count; i++)
        bytes += ptrail_summary_bytes(&survey->slices.items[i]->summary);
    return bytes;
}

void ptrail_survey_deinit(struct ptrail_survey *survey) {
    for (size_t i = 0; i < survey->slices.count; i++)
        release_slice(survey->slices.items[i]);
    free(survey->slices.items);
    *survey = (struct ptrail_survey){0};
}

struct job {
    struct ptrail_slice *slice;
    struct ptrail_block_search search;
};

struct plan {
    struct ptrail_crew *crew;
    PTRAIL_ARRAY(struct job) jobs;
};

struct surveyor {
    struct ptrail_decoder *decoder;
    const struct ptrail_stream *stream;
    const struct ptrail_progress *progress;
    struct ptrail_summary *summary;
    struct ptrail_path path;
};

/* Decodes a block in segments of about `segment_bytes`. */
static struct ptrail_error *survey_segments(struct surveyor *surveyor,
                                            struct ptrail_segment segment, uint64_t segment_bytes,
                                            enum ptrail_outcome *outcome) {
    do {
        bool is_last = (segment.block_end - segment.begin) / 2 < segment_bytes;
        segment.end = is_last ? segment.block_end : segment.begin + segment_bytes;
        struct ptrail_segment rest = {0};
        struct ptrail_error *error =
            ptrail_decode_first(surveyor->decoder, surveyor->stream, &segment, surveyor->progress,
                                &surveyor->path, &rest, outcome);
        if (error)
            free(segment.checkpoint);
        else
            error = ptrail_summary_add(surveyor->summary, &segment, &surveyor->path);
        if (!error && *outcome == PTRAIL_PAUSED)
            error = ptrail_progress_report(surveyor->progress, PTRAIL_DECODING, 0, 0);
        if (error) {
            free(rest.checkpoint);
            return error;
        }
        segment = rest;
    } while (*outcome == PTRAIL_PAUSED);
    return NULL;
}

static struct ptrail_error *survey_blocks(struct surveyor *surveyor, struct job *job) {
    struct ptrail_summary *summary = surveyor->summary;
    bool has_checkpoints = false;
    PTRAIL_TRY(ptrail_block_search_start(&job->search));
    while (job->search.has_block) {
        struct ptrail_segment block;
        PTRAIL_TRY(ptrail_block_search_take(&job->search, &block));
        size_t earlier = summary->segments.count;
        enum ptrail_outcome outcome;
        PTRAIL_TRY(survey_segments(surveyor, block, SEGMENT_BYTES, &outcome));
        if (outcome == PTRAIL_RARE) {
            ptrail_summary_truncate(summary, earlier);
            PTRAIL_TRY(survey_segments(surveyor, block, UINT64_MAX, &outcome));
        }
        has_checkpoints |= summary->segments.count > earlier + 1;
    }
    job->slice->is_settled = !job->search.met_data_end && !has_checkpoints;
    return NULL;
}

static struct ptrail_error *run_job(void *context, size_t index, unsigned worker,
                                    const struct ptrail_progress *progress) {
    struct plan *plan = context;
    struct job *job = &plan->jobs.items[index];
    struct surveyor surveyor = {decoder_of(plan->crew, worker), job->search.stream, progress,
                                &job->slice->summary};
    if (!surveyor.decoder)
        return ptrail_out_of_memory();
    job->search.packets = &surveyor.decoder->packets;
    struct ptrail_error *error = survey_blocks(&surveyor, job);
    ptrail_path_deinit(&surveyor.path);
    return error;
}

/* `earlier` is searched in order, from `*next` on. */
static struct ptrail_slice *find_settled(const struct ptrail_survey *earlier, size_t *next,
                                         const struct ptrail_block_search *search) {
    while (*next < earlier->slices.count && earlier->slices.items[*next]->begin < search->begin)
        ++*next;
    struct ptrail_slice *slice =
        *next < earlier->slices.count ? earlier->slices.items[*next] : NULL;
    return slice && slice->is_settled && slice->begin == search->begin && slice->end == search->end
               ? slice
               : NULL;
}

static bool add_slice(struct plan *plan, struct ptrail_survey *survey, struct ptrail_slice *settled,
                      const struct ptrail_block_search *search) {
    if (!PTRAIL_RESERVE(&survey->slices, 1))
        return false;
    struct ptrail_slice *slice = settled ? settled : calloc(1, sizeof *slice);
    if (!slice)
        return false;
    slice->references++;
    survey->slices.items[survey->slices.count++] = slice;
    if (settled)
        return true;
    slice->begin = search->begin;
    slice->end = search->end;
    return PTRAIL_PUSH(&plan->jobs, (struct job){slice, *search});
}

static bool plan_stream(struct plan *plan, const struct ptrail_stream *stream,
                        struct ptrail_survey *survey) {
    const struct ptrail_buffer *buffer = stream->buffer;
    struct ptrail_survey earlier = *survey;
    *survey = (struct ptrail_survey){0};
    struct ptrail_block_search search = {.stream = stream, .begin = buffer->origin};
    size_t next_earlier = 0;
    bool has_memory = true;
    for (size_t gap = 0; buffer->data && gap <= buffer->gaps.count; gap++) {
        search.ends_in_gap = gap < buffer->gaps.count;
        uint64_t size = search.ends_in_gap ? buffer->gaps.items[gap] : UINT64_MAX;
        search.data_end = buffer->origin + PTRAIL_MIN(size, buffer->data->size);
        for (; has_memory && search.begin < search.data_end; search.begin = search.end) {
            search.end =
                PTRAIL_MIN((search.begin / SLICE_BYTES + 1) * SLICE_BYTES, search.data_end);
            has_memory =
                add_slice(plan, survey, find_settled(&earlier, &next_earlier, &search), &search);
        }
    }
    ptrail_survey_deinit(&earlier);
    return has_memory;
}

struct ptrail_error *ptrail_survey_streams(struct ptrail_crew *crew,
                                           const struct ptrail_stream *streams,
                                           struct ptrail_survey *surveys, size_t count,
                                           const struct ptrail_progress *progress) {
    struct plan plan = {.crew = crew};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        if (!plan_stream(&plan, &streams[i], &surveys[i]))
            error = ptrail_out_of_memory();
    const struct ptrail_jobs jobs = {plan.jobs.count, run_job, &plan, PTRAIL_DECODING};
    if (!error)
        error = ptrail_jobs_run(&jobs, crew->size ? crew->size : ptrail_core_count(), progress);
    free(plan.jobs.items);
    if (others_bytes(crew) > KEPT_WORKER_BYTES)
        dismiss_others(crew);
    for (size_t i = 0; i < count && error; i++)
        ptrail_survey_deinit(&surveys[i]);
    return error;
}
