/* The first pass: every PSB block of some buffers is decoded once, in parallel, and summarised.
 *
 * A buffer is cut into batches at fixed offsets, and each block belongs to the batch that it begins
 * in. So the search for PSBs is parallel too, and the result never depends on the workers. */
#ifndef PTRAIL_DECODE_PASS_FIRST_PASS_H
#define PTRAIL_DECODE_PASS_FIRST_PASS_H

#include "decode/pass/summary.h"
#include "decode/pass/workers.h"

/* Small enough for a core's cache, and large enough that little is read twice. */
enum { PTRAIL_BATCH_BYTES = 256 << 10 };

/* Read-only once decoded, but for its note. Later stops of a live process share the settled ones.
 */
struct ptrail_batch {
    struct ptrail_summary summary;
    uint64_t begin, end;
    bool is_settled; /* more data would not change it, and it points to no recording */
    void *note;      /* a visitor's; it is freed with the batch */
    atomic_size_t references;
};

/* A zeroed one is empty. */
struct ptrail_first_pass {
    PTRAIL_ARRAY(struct ptrail_batch *) batches;
};

/* Sees each chunk's path, with its runs, and then the end of each batch. */
struct ptrail_path_visitor {
    const void *context;
    struct ptrail_error *(*visit)(const void *context, unsigned worker,
                                  const struct ptrail_runs *runs, const struct ptrail_path *path);
    struct ptrail_error *(*finish)(const void *context, unsigned worker, void **note);
};

/* Decodes `count` streams. Each of `first_passes` may hold settled batches from an earlier stop of
 * the same stream, decoded against the same code; those that still fit are kept, and not visited.
 * On failure all are emptied. `visitor` may be null. */
struct ptrail_error *ptrail_first_pass_run(struct ptrail_workers *workers,
                                           const struct ptrail_stream *streams,
                                           struct ptrail_first_pass *first_passes, size_t count,
                                           const struct ptrail_path_visitor *visitor,
                                           const struct ptrail_progress *progress);

/* Adds a settled batch of an earlier stop, after any others. Gives false if memory runs out. */
bool ptrail_first_pass_share(struct ptrail_first_pass *first_pass, struct ptrail_batch *batch);
size_t ptrail_first_pass_bytes(const struct ptrail_first_pass *first_pass);
void ptrail_first_pass_deinit(struct ptrail_first_pass *first_pass);

#endif
