/* A buffer, with all that is needed to decode it. It is read-only, and shared by workers. */
#ifndef PTRAIL_DECODE_STREAM_H
#define PTRAIL_DECODE_STREAM_H

#include "decode/errata.h"
#include "decode/schedule.h"

#define PTRAIL_DECODING "Decoding the trace" /* as a task whose progress is reported */

struct ptrail_stream {
    const struct ptrail_recording *recording;
    const struct ptrail_buffer *buffer;
    const struct ptrail_process *process;   /* for a thread's buffer */
    const struct ptrail_schedule *schedule; /* for a CPU's buffer */
    struct ptrail_thresholds thresholds;
    struct ptrail_errata errata;
    uint64_t tsc_high_bits; /* above the 56 that packets carry */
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

/* What is decoded as a unit: most often a PSB block. A long block is cut into several chunks, and
 * very short ones are joined: `end` then lies past `block_end`, which is that of the first. Any
 * worker can decode any chunk, at any time, to the same result. */
struct ptrail_chunk {
    uint64_t block_begin, block_end;
    uint64_t begin, end;
    struct ptrail_next_block next_block;
    struct ptrail_resume_point *resume_point; /* owned; null if the chunk begins its block */
};

#endif
