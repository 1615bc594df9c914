/* Independent jobs spread over threads that exist only for the duration of the call. */
#ifndef PTRAIL_BASE_POOL_H
#define PTRAIL_BASE_POOL_H

#include "base/progress.h"

enum { PTRAIL_MAX_WORKERS = 256 };

struct ptrail_jobs {
    size_t count;
    /* Worker 0 is the calling thread. A long job reports to `progress` to learn if it must stop. */
    struct ptrail_error *(*run)(void *context, size_t job, unsigned worker,
                                const struct ptrail_progress *progress);
    void *context;
    const char *task;
};

/* The cores that this process may use. */
unsigned ptrail_core_count(void);

/* Stops at the first failure. A thread that cannot be started leaves its share to the others. */
struct ptrail_error *ptrail_jobs_run(const struct ptrail_jobs *jobs, unsigned worker_count,
                                     const struct ptrail_progress *progress);

#endif
