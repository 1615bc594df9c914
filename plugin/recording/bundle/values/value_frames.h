/* Data that is compressed in frames of one size, so that any part can be read without the rest.
 *
 * It is stored as its size in 8 bytes, the stored size of each frame in 4, and the zstd frames. */
#ifndef PTRAIL_RECORDING_BUNDLE_VALUES_VALUE_FRAMES_H
#define PTRAIL_RECORDING_BUNDLE_VALUES_VALUE_FRAMES_H

#include "base/data.h"

/* Compresses on all cores. */
struct ptrail_error *ptrail_frames_pack(struct ptrail_data *data, size_t frame_size,
                                        const struct ptrail_progress *progress,
                                        struct ptrail_data **packed);
/* Opens what lies at `*offset` of `file`, and moves the offset past it. */
struct ptrail_error *ptrail_frames_open(struct ptrail_data *file, uint64_t *offset,
                                        size_t frame_size, struct ptrail_data **data);

#endif
