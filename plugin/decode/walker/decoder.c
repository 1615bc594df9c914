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

struct ptrail_error *ptrail_decode(struct ptrail_decoder *decoder,
                                   const struct ptrail_stream *stream,
                                   const struct ptrail_chunk *chunk,
                                   const struct ptrail_progress *progress, struct ptrail_path *path,
                                   struct ptrail_resume_point **resume_point) {
    size_t earlier_cuts = path->cuts.count;
    struct ptrail_walker walker = {decoder, stream, chunk, progress, path};
    ptrail_walker_run(&walker);
    PTRAIL_TRY(walker.failure);
    path->has_ticked = walker.flow.has_ticked;
    path->last_tick_tsc = walker.flow.last_tick_tsc;
    path->ends_in_gap = walker.flow.is_in_gap;
    if (earlier_cuts) {
        struct ptrail_cut *end = &path->cuts.items[earlier_cuts - 1];
        bool ran_changeable_code = end->ends_changeable;
        *end = path->cuts.items[path->cuts.count - 1];
        end->ends_changeable |= ran_changeable_code;
        path->cuts.count = earlier_cuts;
    }
    if (!walker.is_paused || !resume_point)
        return NULL;
    if (!(*resume_point = malloc(sizeof **resume_point)))
        return ptrail_out_of_memory();
    **resume_point = (struct ptrail_resume_point){walker.reader.position, walker.flow};
    return NULL;
}
