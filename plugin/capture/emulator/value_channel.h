/* The part of the emulator's channel that holds the value log of the debugged process.
 *
 * The recorder reads it only while that process stands still, and trusts none of it. */
#ifndef PTRAIL_CAPTURE_EMULATOR_VALUE_CHANNEL_H
#define PTRAIL_CAPTURE_EMULATOR_VALUE_CHANNEL_H

#include "recording/value_format.h"

/* Where each part begins, from PTRAIL_CHANNEL_VALUES_OFFSET. The header comes first. */
#define PTRAIL_VALUE_CHANNEL_THREADS (UINT64_C(1) << 20)
#define PTRAIL_VALUE_CHANNEL_REGIONS (UINT64_C(1) << 30)
#define PTRAIL_VALUE_CHANNEL_LAYOUTS (UINT64_C(1) << 32)
#define PTRAIL_VALUE_CHANNEL_RING (UINT64_C(1) << 36)
#define PTRAIL_VALUE_CHANNEL_MEMORY (UINT64_C(1) << 37)

enum ptrail_value_phase {
    PTRAIL_PHASE_RUNNING, /* or killed as it ran, so that the rest of the header is out of date */
    PTRAIL_PHASE_STOPPED, /* the regions' bytes are those of the process itself */
    PTRAIL_PHASE_ENDED,   /* they are in the channel */
    /* Logging has ended for good. */
    PTRAIL_PHASE_NO_ROOM,
    PTRAIL_PHASE_TOO_MUCH_CODE,
    PTRAIL_PHASE_ASYNCHRONOUS_IO,
    PTRAIL_PHASE_FILTERED,
};

struct ptrail_value_channel {
    uint64_t ring_chunks; /* set by the recorder; 0 for no values */
    uint64_t phase, pid;
    uint64_t generation; /* grows before the log or the memory changes */
    /* Chunks are numbered from the start of the run, and lie at that number modulo `ring_chunks`.
     */
    uint64_t first_chunk, end_chunk;
    uint64_t has_wrapped;
    uint64_t layouts_size, region_count, thread_count, memory_size;
};

#define PTRAIL_DEFAULT_VALUES_SIZE (UINT64_C(512) << 20)
#define PTRAIL_MIN_VALUES_SIZE (UINT64_C(1) << 20)

struct ptrail_recording;
struct ptrail_value_log;

/* `channel` is the descriptor of the whole channel. Due before the program starts. 0 is no values.
 */
struct ptrail_error *ptrail_value_channel_set_size(int channel, uint64_t size);
/* Sets `*values`, even on failure, if there are any. The recording has its threads. Nothing is
 * copied, so the values can be read only until the process runs on. */
struct ptrail_error *ptrail_value_channel_collect(int channel,
                                                  const struct ptrail_recording *recording,
                                                  struct ptrail_value_log **values);

#endif
