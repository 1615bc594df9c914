/* The decoders of all workers, and the graph that they share. */
#ifndef PTRAIL_DECODE_PASS_WORKERS_H
#define PTRAIL_DECODE_PASS_WORKERS_H

#include "base/pool.h"
#include "decode/walker/decoder.h"

/* It must not move. The first decoder is the calling thread's, and also serves cursors. */
struct ptrail_workers {
    struct ptrail_graph graph;
    struct ptrail_decoder first;
    struct ptrail_decoder *others[PTRAIL_MAX_WORKERS - 1];
    unsigned size; /* 0 for all cores */
};

/* `workers` is zeroed. */
void ptrail_workers_init(struct ptrail_workers *workers);
void ptrail_workers_deinit(struct ptrail_workers *workers);
unsigned ptrail_workers_count(const struct ptrail_workers *workers);
size_t ptrail_workers_bytes(const struct ptrail_workers *workers);

/* For that worker to call. Null if memory runs out. */
struct ptrail_decoder *ptrail_workers_decoder(struct ptrail_workers *workers, unsigned worker);

/* Afterwards, the run numbers of all but the first worker may have lost their meaning. */
struct ptrail_error *ptrail_workers_run(struct ptrail_workers *workers,
                                        const struct ptrail_jobs *jobs,
                                        const struct ptrail_progress *progress);

#endif
