/* Cutting a batch into chunks, and decoding a chunk again. */
#ifndef PTRAIL_DECODE_PASS_CHUNKS_H
#define PTRAIL_DECODE_PASS_CHUNKS_H

#include "decode/pass/psb_search.h"
#include "decode/walker/decoder.h"

/* Set the first three members, with a search that has been started, and zero the rest. */
struct ptrail_chunker {
    struct ptrail_decoder *decoder;
    const struct ptrail_progress *progress;
    struct ptrail_psb_search search;
    struct ptrail_chunk next; /* if it has an end, it has been taken from the search already */
    size_t count;
};

static inline bool ptrail_chunker_has_more(const struct ptrail_chunker *chunker) {
    return chunker->next.end || chunker->search.has_block;
}

/* Decodes the next chunk for the first time. On success, the caller owns its resume point. */
struct ptrail_error *ptrail_chunker_take(struct ptrail_chunker *chunker, struct ptrail_chunk *chunk,
                                         struct ptrail_path *path);
void ptrail_chunker_deinit(struct ptrail_chunker *chunker);

/* Reads a chunk's bytes and decodes it again, in the detail that `path` asks for. */
struct ptrail_error *ptrail_chunk_decode_again(struct ptrail_decoder *decoder,
                                               const struct ptrail_stream *stream,
                                               const struct ptrail_chunk *chunk,
                                               const struct ptrail_progress *progress,
                                               struct ptrail_path *path);

#endif
