/* One thread's or CPU's trace, put together from the parts that perf copied out of its ring. */
#ifndef PTRAIL_RECORDING_PERF_DATA_AUX_STREAM_H
#define PTRAIL_RECORDING_PERF_DATA_AUX_STREAM_H

#include "recording/recording.h"

struct ptrail_aux_part {
    uint64_t file_offset;
    uint64_t size;        /* with up to 7 zeros of padding, which nothing marks as such */
    uint64_t ring_offset; /* counts on for ever; in snapshots it wraps with the ring */
};

/* A zeroed one is empty. */
struct ptrail_aux {
    PTRAIL_ARRAY(struct ptrail_aux_part) parts;
    PTRAIL_ARRAY(uint64_t) losses; /* ascending ring offsets at which trace was lost */
    uint64_t reported_end;         /* the ring offset that the kernel last reported; may be 0 */
};

/* Sets the buffer's data, which refers to `file`, its gaps, and its coverage if the ring had
 * wrapped. Only snapshots are read. */
struct ptrail_error *ptrail_aux_join(const struct ptrail_aux *aux, struct ptrail_data *file,
                                     bool is_snapshots, const struct ptrail_progress *progress,
                                     struct ptrail_buffer *buffer);
void ptrail_aux_deinit(struct ptrail_aux *aux);

#endif
