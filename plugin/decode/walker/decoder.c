#include "decode/walker/walker.h"

#include <stdlib.h>

void ptrail_decoder_init(struct ptrail_decoder *decoder, struct ptrail_graph *graph) {
    decoder->builder.graph = graph;
    decoder->runs.builder = &decoder->builder;
}

void ptrail_decoder_deinit(struct ptrail_decoder *decoder) {
    ptrail_decoder_shrink(decoder);
    ptrail_graph_builder_deinit(&decoder->builder);
}

void ptrail_decoder_shrink(struct ptrail_decoder *decoder) {
    ptrail_graph_builder_shrink(&decoder->builder);
    ptrail_runs_deinit(&decoder->runs);
    ptrail_run_caches_deinit(&decoder->run_caches);
    ptrail_bytes_deinit(&decoder->bytes);
}

size_t ptrail_decoder_bytes(const struct ptrail_decoder *decoder) {
    return ptrail_graph_builder_bytes(&decoder->builder) + ptrail_runs_bytes(&decoder->runs) +
           ptrail_run_caches_bytes(&decoder->run_caches) + PTRAIL_BYTES(&decoder->bytes.loaded);
}

struct ptrail_error *ptrail_decode_first(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         struct ptrail_chunk *chunk,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path, struct ptrail_chunk *rest) {
    struct ptrail_walker walker = {decoder, stream, chunk, progress, path};
    ptrail_walker_run(&walker);
    if (walker.failure || !walker.is_paused)
        return walker.failure;
    struct ptrail_resume_point *resume_point = malloc(sizeof *resume_point);
    if (!resume_point)
        return ptrail_out_of_memory();
    *resume_point = (struct ptrail_resume_point){walker.reader.position, walker.flow};
    chunk->end = ptrail_walker_offset(&walker);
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
    PTRAIL_TRY(ptrail_bytes_load(&decoder->bytes, stream->buffer, chunk->begin, end));
    struct ptrail_walker walker = {decoder, stream, chunk, progress, path};
    ptrail_walker_run(&walker);
    return walker.failure;
}
