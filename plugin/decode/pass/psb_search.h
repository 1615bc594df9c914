/* Finding the PSB blocks of a buffer, reading no more of it than that takes. */
#ifndef PTRAIL_DECODE_PASS_PSB_SEARCH_H
#define PTRAIL_DECODE_PASS_PSB_SEARCH_H

#include "decode/packets/bytes.h"
#include "decode/stream.h"

/* A search for the blocks that begin from `begin` up to `end`. Set the first four members. */
struct ptrail_psb_search {
    const struct ptrail_stream *stream;
    struct ptrail_bytes *bytes;
    uint64_t begin, end;

    bool has_block;      /* at `psb` */
    bool met_buffer_end; /* so more data would change what was found */
    uint64_t psb;
    struct ptrail_next_block header; /* what the block's own header tells */
    size_t next_gap;                 /* the first of the buffer's that lies after `psb` */
};

/* Finds the first block. */
struct ptrail_error *ptrail_psb_search_start(struct ptrail_psb_search *search);

/* Brings the current block into memory, describes it as one chunk, and moves to the next. */
struct ptrail_error *ptrail_psb_search_take(struct ptrail_psb_search *search,
                                            struct ptrail_chunk *block);

/* The first TSC in a header near the start of the buffer; UINT64_MAX if there is none. */
struct ptrail_error *ptrail_stream_first_tsc(const struct ptrail_stream *stream,
                                             struct ptrail_bytes *bytes, uint64_t *tsc);

#endif
