/* Decoding one chunk of a buffer into a path. This is the way into the walker. */
#ifndef PTRAIL_DECODE_WALKER_DECODER_H
#define PTRAIL_DECODE_WALKER_DECODER_H

#include "base/progress.h"
#include "decode/code/run_cache.h"
#include "decode/packets/bytes.h"
#include "decode/stream.h"

/* One worker's memory. It serves one recording and one pair of thresholds, and must not move. */
struct ptrail_decoder {
    struct ptrail_graph_builder builder;
    struct ptrail_runs runs;
    struct ptrail_run_caches run_caches;
    struct ptrail_bytes bytes;
    bool lost_rows;       /* the fast path last stopped soon, among rows that it had read ahead */
    bool skips_fast_path; /* so that tests can hold the fast path equal to the plain walk */
};

/* `decoder` is zeroed. */
void ptrail_decoder_init(struct ptrail_decoder *decoder, struct ptrail_graph *graph);
void ptrail_decoder_deinit(struct ptrail_decoder *decoder);
/* Frees all but its blocks. Its run numbers lose their meaning. */
void ptrail_decoder_shrink(struct ptrail_decoder *decoder);
size_t ptrail_decoder_bytes(const struct ptrail_decoder *decoder);

/* How far past its place a walk may look for the next timing packet. */
enum { PTRAIL_LOOK_AHEAD_BYTES = 64 << 10 };

/* Decodes one PSB block or a part of one, whose bytes are in `decoder->bytes`, and adds it to
 * `path`. A path that is not empty stays in one piece, with no cut in between.
 *
 * It stops at the first convenient place from `chunk->end` on. If the block goes on from there, and
 * `resume_point` is not null, that receives one to free(). */
struct ptrail_error *ptrail_decode(struct ptrail_decoder *decoder,
                                   const struct ptrail_stream *stream,
                                   const struct ptrail_chunk *chunk,
                                   const struct ptrail_progress *progress, struct ptrail_path *path,
                                   struct ptrail_resume_point **resume_point);

#endif
