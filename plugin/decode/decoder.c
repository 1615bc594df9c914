#include "decode/walker/walker.h"

#include <stdlib.h>

enum { PACKET_TSC_BITS = 56 };

/* Packets carry only the low bits of the TSC; the kernel's records have the rest. */
static uint64_t tsc_high_bits(const struct ptrail_process *process,
                              const struct ptrail_schedule *schedule) {
    uint64_t tsc = 0;
    if (process)
        tsc = process->epochs.items[process->epochs.count - 1].from_tsc;
    else if (schedule->executions.count)
        tsc = schedule->executions.items[schedule->executions.count - 1].start_tsc;
    return tsc >> PACKET_TSC_BITS << PACKET_TSC_BITS;
}

struct ptrail_stream ptrail_stream_make(const struct ptrail_recording *recording,
                                        const struct ptrail_buffer *buffer,
                                        const struct ptrail_process *process,
                                        const struct ptrail_schedule *schedule,
                                        struct ptrail_thresholds thresholds) {
    struct ptrail_stream stream = {
        recording,
        buffer,
        process,
        schedule,
        {PTRAIL_MAX(thresholds.loop_check, 1), PTRAIL_MIN(thresholds.give_up, PTRAIL_MAX_GIVE_UP)},
        .fresh_timer = {.clock = &recording->clock, .high_bits = tsc_high_bits(process, schedule)}};
    const struct ptrail_cpu_model *model = &recording->cpu_model;
    const struct pt_cpu cpu = {model->is_intel ? pcv_intel : pcv_unknown, model->family,
                               model->model, model->stepping};
    /* A CPU that libipt does not know has no known errata. */
    if (pt_cpu_errata(&stream.errata, &cpu) < 0)
        stream.errata = (struct pt_errata){0};
    return stream;
}

struct ptrail_error *ptrail_decoder_run_cache(struct ptrail_decoder *decoder,
                                              const struct ptrail_code *code,
                                              struct ptrail_run_cache **runs) {
    while (decoder->run_caches.count <= code->index)
        if (!PTRAIL_PUSH(&decoder->run_caches, (struct ptrail_run_cache){0}))
            return ptrail_out_of_memory();
    *runs = &decoder->run_caches.items[code->index];
    return ptrail_run_cache_prepare(*runs);
}

size_t ptrail_decoder_bytes(const struct ptrail_decoder *decoder) {
    size_t bytes = ptrail_graph_bytes(&decoder->graph) + PTRAIL_BYTES(&decoder->packets.bytes);
    for (size_t i = 0; i < decoder->run_caches.count; i++)
        bytes += ptrail_run_cache_bytes(&decoder->run_caches.items[i]);
    return bytes;
}

void ptrail_decoder_deinit(struct ptrail_decoder *decoder) {
    ptrail_graph_deinit(&decoder->graph);
    for (size_t i = 0; i < decoder->run_caches.count; i++)
        ptrail_run_cache_deinit(&decoder->run_caches.items[i]);
    free(decoder->run_caches.items);
    ptrail_packets_deinit(&decoder->packets);
}

static void resume(struct ptrail_walker *walker, const struct ptrail_resume_point *resume_point) {
    walker->reader.position = resume_point->position;
    walker->flow = resume_point->flow;
    ptrail_walker_jump(walker, walker->flow.address, true);
    ptrail_emit_cut(walker, walker->flow.owner.execution);
    const struct ptrail_moment *now = &resume_point->position.timer.now;
    /* Only an MTC can be recent enough to stand for this moment. */
    if (ptrail_timer_resolution(&resume_point->position.timer))
        ptrail_emit_anchor(walker, 0, now->coarse_tsc);
    walker->anchored_tsc = now->fine_tsc;
}

static void walk_chunk(struct ptrail_walker *walker, const struct ptrail_walker *start,
                       bool uses_libipt) {
    const struct ptrail_chunk *chunk = start->chunk;
    *walker = *start;
    walker->reader = (struct ptrail_token_reader){&walker->decoder->packets, chunk->block_begin,
                                                  chunk->block_end};
    ptrail_path_clear(walker->path);
    if (uses_libipt && !ptrail_walker_check(walker, ptrail_token_reader_use_libipt(
                                                        &walker->reader, &walker->stream->errata,
                                                        walker->path->time_failures)))
        return;
    if (chunk->resume_point)
        resume(walker, chunk->resume_point);
    else
        ptrail_walker_start(walker);
    ptrail_walker_run(walker);
    pt_qry_free_decoder(walker->reader.libipt);
    if (walker->outcome == PTRAIL_DECODED && chunk->next_block.is_gap)
        ptrail_emit_mark(walker, PTRAIL_MARK_ERROR, PTRAIL_PROBLEM_LOST_DATA, 0);
    if (walker->outcome == PTRAIL_DECODED)
        walker->reader.position.offset = chunk->block_end;
    ptrail_emit_cut(walker, PTRAIL_NO_EXECUTION);
}

static void decode(struct ptrail_walker *walker, const struct ptrail_walker *start) {
    const struct ptrail_chunk *chunk = start->chunk;
    bool is_whole = !chunk->resume_point && chunk->end == chunk->block_end;
    walk_chunk(walker, start, is_whole && start->decoder->route == PTRAIL_ROUTE_LIBIPT);
    if (is_whole && walker->outcome == PTRAIL_RARE && !walker->failure)
        walk_chunk(walker, start, true);
}

struct ptrail_error *ptrail_decode_first(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         struct ptrail_chunk *chunk,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path, struct ptrail_chunk *rest,
                                         enum ptrail_outcome *outcome) {
    struct ptrail_walker walker;
    decode(&walker, &(struct ptrail_walker){decoder, stream, chunk, progress, path});
    PTRAIL_TRY(walker.failure);
    *outcome = walker.outcome;
    if (walker.outcome != PTRAIL_PAUSED)
        return NULL;
    struct ptrail_resume_point *resume_point = malloc(sizeof *resume_point);
    if (!resume_point)
        return ptrail_out_of_memory();
    *resume_point = (struct ptrail_resume_point){walker.reader.position, walker.flow};
    chunk->end = walker.reader.position.offset;
    *rest = *chunk;
    rest->begin = chunk->end;
    rest->resume_point = resume_point;
    return NULL;
}

struct ptrail_error *ptrail_decode_again(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         const struct ptrail_chunk *chunk,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path) {
    uint64_t end = PTRAIL_MIN(chunk->block_end, chunk->end + 2 * PTRAIL_LOOK_AHEAD_BYTES);
    PTRAIL_TRY(ptrail_packets_load(&decoder->packets, stream->buffer, chunk->begin, end));
    struct ptrail_walker walker;
    decode(&walker, &(struct ptrail_walker){decoder, stream, chunk, progress, path});
    return walker.failure;
}
