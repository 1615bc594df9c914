/* Dealing the fragments of a per-CPU recording out to its threads. */
#ifndef PTRAIL_TRACE_CORRELATION_H
#define PTRAIL_TRACE_CORRELATION_H

#include "decode/pass/first_pass.h"
#include "trace/index.h"

struct ptrail_thread_execution;
struct ptrail_fragment_link;

/* A zeroed one has not been made yet. All arrays but the last two have an element per CPU. */
struct ptrail_correlation {
    const struct ptrail_recording *recording;
    struct ptrail_schedule *schedules;
    struct ptrail_stream *streams;
    struct ptrail_first_pass *first_passes;
    PTRAIL_ARRAY(struct ptrail_fragment_link) links;
    PTRAIL_ARRAY(struct ptrail_lost_interval)
    lost_intervals;                            /* by start; ends are the latest so far */
    struct ptrail_thread_execution *by_thread; /* the executions of each thread in a row */
    size_t *first_executions;                  /* for each thread, and one more */
    uint64_t executions, psb_blocks, unattributed_psb_blocks;
    double seconds;
};

/* Reads the switches and sets up the streams; decodes nothing. */
struct ptrail_error *ptrail_correlation_init(struct ptrail_correlation *correlation,
                                             const struct ptrail_recording *recording,
                                             struct ptrail_thresholds thresholds);
void ptrail_correlation_deinit(struct ptrail_correlation *correlation);

/* The first call decodes every CPU. */
struct ptrail_error *ptrail_correlation_index(struct ptrail_correlation *correlation,
                                              struct ptrail_workers *workers,
                                              const struct ptrail_progress *progress, size_t thread,
                                              struct ptrail_index *index);

#endif
