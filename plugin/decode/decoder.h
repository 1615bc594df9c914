/* Decoding one segment of a buffer into a path.
 *
 * PSB blocks are independent, so any worker can decode any of them, at any time, to the same
 * result. A segment is a PSB block, or a part of one that is too long to decode again quickly. */
#ifndef PTRAIL_DECODE_DECODER_H
#define PTRAIL_DECODE_DECODER_H

#include "base/progress.h"
#include "decode/packets.h"
#include "decode/runs.h"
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
struct ptrail_sequel {
    uint64_t address, tsc; /* from the next header */
    bool has_address, has_tsc;
    bool is_gap; /* bytes were lost */
};

struct ptrail_segment {
    uint64_t block_begin, block_end;
    uint64_t begin, end;
    struct ptrail_sequel sequel;
    struct ptrail_checkpoint *checkpoint; /* owned; null if the segment begins its block */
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
    PTRAIL_ARRAY(struct ptrail_runs) memos; /* one for each code */
    struct ptrail_packets packets;
    enum ptrail_route route;
};

/* `*runs` lives until the next call. */
struct ptrail_error *ptrail_decoder_runs(struct ptrail_decoder *decoder,
                                         const struct ptrail_code *code, struct ptrail_runs **runs);
size_t ptrail_decoder_bytes(const struct ptrail_decoder *decoder);
void ptrail_decoder_deinit(struct ptrail_decoder *decoder);

enum ptrail_outcome {
    PTRAIL_DECODED,
    PTRAIL_PAUSED, /* the block goes on in another segment */
    PTRAIL_RARE,   /* earlier segments of the block are void: decode it again as one */
};

/* The first pass over a segment whose whole block is in `decoder->packets`. It decodes to the
 * first convenient place from `segment->end` on. On a pause it moves `end` there, and `rest` is
 * the next segment. */
struct ptrail_error *ptrail_decode_first(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         struct ptrail_segment *segment,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path, struct ptrail_segment *rest,
                                         enum ptrail_outcome *outcome);

/* Reads a segment's bytes and decodes it again, in the detail that `path` asks for. */
struct ptrail_error *ptrail_decode_again(struct ptrail_decoder *decoder,
                                         const struct ptrail_stream *stream,
                                         const struct ptrail_segment *segment,
                                         const struct ptrail_progress *progress,
                                         struct ptrail_path *path);

#endif
