/* Telling the caller how long work is going, and letting it stop the work. */
#ifndef PTRAIL_BASE_PROGRESS_H
#define PTRAIL_BASE_PROGRESS_H

#include "base/error.h"

#include <time.h>

/* Gives ptrail_interrupted() if the caller wants the work stopped. `progress` may be null. */
static inline struct ptrail_error *ptrail_progress_report(const struct ptrail_progress *progress,
                                                          const char *task, uint64_t done,
                                                          uint64_t total) {
    bool goes_on =
        !progress || !progress->report || progress->report(progress->context, task, done, total);
    return goes_on ? NULL : ptrail_interrupted();
}

/* A clock for measuring durations. */
static inline double ptrail_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
