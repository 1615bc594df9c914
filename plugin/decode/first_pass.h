/* The first pass: every PSB block of some buffers is decoded once, in parallel, and summarised.
 *
 * A buffer is cut into batches at fixed offsets, and each block belongs to the batch that it begins
 * in. So the search for PSBs is parallel too, and the result never depends on the workers. */
#ifndef PTRAIL_DECODE_FIRST_PASS_H
#define PTRAIL_DECODE_FIRST_PASS_H

#include "base/pool.h"
#include "decode/summary.h"

/* Read-only once surveyed. Later stops of a live process share the ones that are settled. */
struct ptrail_batch {
    struct ptrail_summary summary;
    uint64_t begin, end;
    bool is_settled; /* more data would not change it, and it points to no recording */
    atomic_size_t references;
};

/* A zeroed first pass is empty. */
struct ptrail_first_pass {
    PTRAIL_ARRAY(struct ptrail_batch *) batches;
};

/* The decoders of all workers. A zeroed set of workers is new; the first decoder also serves
 * cursors. */
struct ptrail_workers {
    struct ptrail_decoder first;
    struct ptrail_decoder *others[PTRAIL_MAX_WORKERS - 1];
    unsigned size; /* 0 for all cores */
};

size_t ptrail_workers_bytes(const struct ptrail_workers *workers);
void ptrail_workers_deinit(struct ptrail_workers *workers);

/* First passes `count` streams. Each first pass may hold batches of an earlier window on the same
 * stream, decoded against the same code; those that still fit are kept. On failure all are emptied.
 */
struct ptrail_error *ptrail_first_pass_run(struct ptrail_workers *workers,
                                           const struct ptrail_stream *streams,
                                           struct ptrail_first_pass *first_passes, size_t count,
                                           const struct ptrail_progress *progress);

/* Makes the empty `copy` share the batches of `first_pass`. */
struct ptrail_error *ptrail_first_pass_share(const struct ptrail_first_pass *first_pass,
                                             struct ptrail_first_pass *copy);
size_t ptrail_first_pass_bytes(const struct ptrail_first_pass *first_pass);
void ptrail_first_pass_deinit(struct ptrail_first_pass *first_pass);

#endif
