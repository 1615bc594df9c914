/* Decoding one chunk of a buffer into a path.
 *
 * PSB blocks are independent, so any worker can decode any of them, at any time, to the same
 * result. A chunk is a PSB block, or a part of one that is too long to decode again quickly. */
#ifndef PTRAIL_DECODE_DECODER_H
#define PTRAIL_DECODE_DECODER_H

#include "base/progress.h"
#include "decode/code/run_cache.h"
#include "decode/packets/packets.h"
#include "decode/schedule.h"

#define PTRAIL_DECODING "Decoding the trace" /* as a task whose progress is reported */

/* A buffer and what is needed to decode it. It is read-only, and shared by workers. */
struct ptrail_stream {
    const struct ptrail_recording *recording;
    const struct ptrail_buffer *buffer;
    const struct ptrail_process *process;   /* for a thread's buffer */
    const struct ptrail_schedule *schedule; /* for a CPU's buffer */
    struct ptrail_thresholds thresholds;
    struct pt_errata errata;
    struct ptrail_timer fresh_timer;
};

/* Exactly one of `process` and `schedule` is given. */
struct ptrail_stream ptrail_stream_make(const struct ptrail_recording *recording,
                                        const struct ptrail_buffer *buffer,
                                        const struct ptrail_process *process,
                                        const struct ptrail_schedule *schedule,
                                        struct ptrail_thresholds thresholds);

/* What follows a PSB block. */
struct ptrail_next_block {
    uint64_t address, tsc; /* from the next header */
    bool has_address, has_tsc;
    bool is_gap; /* bytes were lost */
};

struct ptrail_chunk {
    uint64_t block_begin, block_end;
    uint64_t begin, end;
    struct ptrail_next_block next_block;
    struct ptrail_resume_point *resume_point; /* owned; null if the chunk begins its block */
};

/* Tests take the slower routes, to hold them equal to the fast one. */
enum ptrail_route {
    PTRAIL_ROUTE_FAST,
    PTRAIL_ROUTE_WITHOUT_RUNS,
    PTRAIL_ROUTE_LIBIPT,
    PTRAIL_ROUTE_COUNT
};

/* One worker's memory of the code. A zeroed one is new; it serves one pair of thresholds. */
struct ptrail_decoder {
    struct ptrail_graph graph;
    PTRAIL_ARRAY(struct ptrail_run_cache) run_caches; /* one for each code */
    struct ptrail_packets packets;
    enum ptrail_route route;
};

/* `*runs` lives until the next call. */
struct ptrail_error *ptrail_decoder_run_cache(struct ptrail_decoder *decoder,
                                              const struct ptrail_code *code,
                                              struct ptrail_run_cache **runs);
size_t ptrail_decoder_bytes(const struct ptrail_decoder *decoder);
void ptrail_decoder_deinit(struct ptrail_decoder *decoder);

enum ptrail_outcome {
    PTRAIL_DECODED,
    PTRAIL_PAUSED, /* the block goes on in another chunk */
    PTRAIL_RARE,   /* earlier chunks of the block are void: decode it again as one */
};

/* The first pass over a chunk whose whole block is in `decoder->packets`. It decodes to the
 * first convenient place from `chunk->end` on. On a pause it moves `end` there, and `rest` is
 * the next chunk. */
struct ptrail_error *ptrail_decode_first(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         struct ptrail_chunk *chunk,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path, struct ptrail_chunk *rest,
                                         enum ptrail_outcome *outcome);

/* Reads a chunk's bytes and decodes it again, in the detail that `path` asks for. */
struct ptrail_error *ptrail_decode_again(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         const struct ptrail_chunk *chunk,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path);

#endif
