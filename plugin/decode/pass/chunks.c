#include "decode/pass/chunks.h"

#include <stdlib.h>

enum {
    /* Decoding this much again takes under a millisecond. */
    PART_BYTES = 64 << 10,
    /* Each chunk costs some 300 bytes of index. A batch that has more chunks than a CPU's shortest
     * PSB period explains joins its further blocks. */
    MOST_SINGLE_CHUNKS = 160,
    JOINED_BYTES = 8 << 10,
};

static struct ptrail_error *take_part(struct ptrail_chunker *chunker, struct ptrail_chunk *chunk,
                                      struct ptrail_path *path) {
    bool is_last = (chunk->block_end - chunk->begin) / 2 < PART_BYTES;
    chunk->end = is_last ? chunk->block_end : chunk->begin + PART_BYTES;
    struct ptrail_resume_point *resume_point = NULL;
    PTRAIL_TRY(ptrail_decode(chunker->decoder, chunker->search.stream, chunk, chunker->progress,
                             path, &resume_point));
    if (!resume_point)
        return NULL;
    chunk->end = path->cuts.items[path->cuts.count - 1].offset;
    chunker->next = *chunk;
    chunker->next.begin = chunk->end;
    chunker->next.resume_point = resume_point;
    return ptrail_progress_report(chunker->progress, PTRAIL_DECODING, 0, 0);
}

static struct ptrail_error *join_blocks(struct ptrail_chunker *chunker, struct ptrail_chunk *chunk,
                                        struct ptrail_path *path) {
    while (chunker->search.has_block && chunk->end - chunk->begin < JOINED_BYTES) {
        struct ptrail_chunk block;
        PTRAIL_TRY(ptrail_psb_search_take(&chunker->search, &block));
        if (block.end - block.begin > JOINED_BYTES) {
            chunker->next = block;
            break;
        }
        PTRAIL_TRY(ptrail_decode(chunker->decoder, chunker->search.stream, &block,
                                 chunker->progress, path, NULL));
        chunk->end = block.end;
    }
    return NULL;
}

struct ptrail_error *ptrail_chunker_take(struct ptrail_chunker *chunker, struct ptrail_chunk *chunk,
                                         struct ptrail_path *path) {
    *chunk = chunker->next;
    chunker->next = (struct ptrail_chunk){0};
    if (!chunk->end)
        PTRAIL_TRY(ptrail_psb_search_take(&chunker->search, chunk));
    ptrail_path_clear(path);
    struct ptrail_error *error = take_part(chunker, chunk, path);
    /* The blocks of a CPU stay apart, as each may belong to another thread. */
    if (!error && ++chunker->count > MOST_SINGLE_CHUNKS && !chunker->search.stream->schedule &&
        chunk->block_end - chunk->block_begin < JOINED_BYTES)
        error = join_blocks(chunker, chunk, path);
    if (error)
        free(chunk->resume_point);
    return error;
}

void ptrail_chunker_deinit(struct ptrail_chunker *chunker) {
    free(chunker->next.resume_point);
}

struct ptrail_error *ptrail_chunk_decode_again(struct ptrail_decoder *decoder,
                                               const struct ptrail_stream *stream,
                                               const struct ptrail_chunk *chunk,
                                               const struct ptrail_progress *progress,
                                               struct ptrail_path *path) {
    ptrail_path_clear(path);
    if (chunk->end <= chunk->block_end) {
        uint64_t end = PTRAIL_MIN(chunk->block_end, chunk->end + 2 * PTRAIL_LOOK_AHEAD_BYTES);
        PTRAIL_TRY(ptrail_bytes_load(&decoder->bytes, stream->buffer, chunk->begin, end));
        return ptrail_decode(decoder, stream, chunk, progress, path, NULL);
    }
    struct ptrail_psb_search search = {stream, &decoder->bytes, chunk->begin, chunk->end};
    PTRAIL_TRY(ptrail_psb_search_start(&search));
    while (search.has_block) {
        struct ptrail_chunk block;
        PTRAIL_TRY(ptrail_psb_search_take(&search, &block));
        PTRAIL_TRY(ptrail_decode(decoder, stream, &block, progress, path, NULL));
    }
    return NULL;
}
