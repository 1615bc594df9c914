#include "decode/stream.h"

enum { PACKET_TSC_BITS = 56 };

/* Packets carry only the low bits of the TSC; the kernel's records have the rest. */
static uint64_t tsc_high_bits(const struct ptrail_process *process,
                              const struct ptrail_schedule *schedule) {
    uint64_t tsc = 0;
    if (process)
        tsc = process->epochs.items[process->epochs.count - 1].from_tsc;
    else if (schedule->executions.count)
        tsc = schedule->executions.items[schedule->executions.count - 1].start_tsc;
    return tsc >> PACKET_TSC_BITS << PACKET_TSC_BITS;
}

struct ptrail_stream ptrail_stream_make(const struct ptrail_recording *recording,
                                        const struct ptrail_buffer *buffer,
                                        const struct ptrail_process *process,
                                        const struct ptrail_schedule *schedule,
                                        struct ptrail_thresholds thresholds) {
    thresholds.loop_check = PTRAIL_MAX(thresholds.loop_check, 1);
    thresholds.give_up = PTRAIL_MIN(thresholds.give_up, PTRAIL_MAX_GIVE_UP);
    return (struct ptrail_stream){recording,
                                  buffer,
                                  process,
                                  schedule,
                                  thresholds,
                                  ptrail_errata_of(&recording->cpu_model),
                                  tsc_high_bits(process, schedule)};
}
