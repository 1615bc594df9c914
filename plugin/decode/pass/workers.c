#include "decode/pass/workers.h"

#include <stdlib.h>

/* What the other workers may remember from one pass to the next, all together. */
enum { KEPT_BYTES = 64 << 20 };

void ptrail_workers_init(struct ptrail_workers *workers) {
    ptrail_decoder_init(&workers->first, &workers->graph);
}

void ptrail_workers_deinit(struct ptrail_workers *workers) {
    ptrail_decoder_deinit(&workers->first);
    for (size_t i = 0; i < PTRAIL_COUNT_OF(workers->others); i++) {
        if (workers->others[i])
            ptrail_decoder_deinit(workers->others[i]);
        free(workers->others[i]);
    }
    ptrail_graph_deinit(&workers->graph);
}

unsigned ptrail_workers_count(const struct ptrail_workers *workers) {
    unsigned count = workers->size ? workers->size : ptrail_core_count();
    return PTRAIL_MIN(count, PTRAIL_MAX_WORKERS);
}

size_t ptrail_workers_bytes(const struct ptrail_workers *workers) {
    size_t bytes = ptrail_decoder_bytes(&workers->first);
    for (size_t i = 0; i < PTRAIL_COUNT_OF(workers->others); i++)
        bytes += workers->others[i] ? ptrail_decoder_bytes(workers->others[i]) : 0;
    return bytes;
}

struct ptrail_decoder *ptrail_workers_decoder(struct ptrail_workers *workers, unsigned worker) {
    if (!worker)
        return &workers->first;
    struct ptrail_decoder **decoder = &workers->others[worker - 1];
    if (!*decoder && (*decoder = calloc(1, sizeof **decoder)))
        ptrail_decoder_init(*decoder, &workers->graph);
    return *decoder;
}

struct ptrail_error *ptrail_workers_run(struct ptrail_workers *workers,
                                        const struct ptrail_jobs *jobs,
                                        const struct ptrail_progress *progress) {
    struct ptrail_error *error = ptrail_jobs_run(jobs, ptrail_workers_count(workers), progress);
    size_t bytes = 0;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(workers->others); i++) {
        bytes += workers->others[i] ? ptrail_decoder_bytes(workers->others[i]) : 0;
        if (workers->others[i] && bytes > KEPT_BYTES)
            ptrail_decoder_shrink(workers->others[i]);
    }
    return error;
}
