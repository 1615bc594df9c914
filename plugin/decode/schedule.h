/* Who ran when on one CPU, worked out from its context switches. */
#ifndef PTRAIL_DECODE_SCHEDULE_H
#define PTRAIL_DECODE_SCHEDULE_H

#include "base/map.h"
#include "decode/path.h"

#define PTRAIL_NO_THREAD UINT32_MAX

/* A time during which one task had the CPU, from `start_tsc` up to `end_tsc`. Without the record
 * of a switch, that end is the furthest that the neighbouring records allow. */
struct ptrail_execution {
    uint64_t start_tsc, end_tsc;
    uint32_t pid, tid;
    uint32_t thread; /* in the recording, or PTRAIL_NO_THREAD */
    bool has_switch_in, has_switch_out;
    bool is_contested; /* other tasks may have run in the same time */
    bool has_lost_records;
};

/* A time in which switch records were lost. */
struct ptrail_lost_interval {
    uint64_t start_tsc, end_tsc;
    uint32_t cpu;
};

struct ptrail_schedule {
    PTRAIL_ARRAY(struct ptrail_execution) executions; /* in order of their ends */
    PTRAIL_ARRAY(struct ptrail_lost_interval) lost_intervals;
};

/* Fills `schedules`, which is zeroed and has an element for each of the recording's CPUs. */
struct ptrail_error *ptrail_schedules_init(struct ptrail_schedule *schedules,
                                           const struct ptrail_recording *recording);
void ptrail_schedule_deinit(struct ptrail_schedule *schedule);

/* The index of the first execution that ends after `tsc`; their count if none does. */
static inline size_t ptrail_schedule_find(const struct ptrail_schedule *schedule, uint64_t tsc) {
    return PTRAIL_COUNT_UP_TO(schedule->executions.items, schedule->executions.count, end_tsc, tsc);
}

#endif
