/* The hardware recorder's per-CPU mode: on each CPU a ring of packets, and a ring of context
 * switches that says whose they are. A zeroed one records nothing. */
#ifndef PTRAIL_CAPTURE_HARDWARE_PER_CPU_H
#define PTRAIL_CAPTURE_HARDWARE_PER_CPU_H

#include "capture/hardware/pt_pmu.h"

struct ptrail_hardware_cpus {
    PTRAIL_ARRAY(struct ptrail_hardware_cpu) cpus;
    uint64_t pid;
    struct ptrail_clock clock; /* only its conversion is set */
};

/* The locked memory that each CPU needs beside its packets. */
uint64_t ptrail_hardware_cpu_overhead(uint64_t buffer_size);

/* Records nothing after a failure. */
struct ptrail_error *ptrail_hardware_cpus_start(struct ptrail_hardware_cpus *tracing,
                                                const struct ptrail_pt_pmu *pmu, uint64_t pid,
                                                const struct ptrail_capture_options *options);
void ptrail_hardware_cpus_stop(struct ptrail_hardware_cpus *tracing);

/* Other tasks would go on writing to the rings while the process stands still. */
struct ptrail_error *ptrail_hardware_cpus_set_paused(struct ptrail_hardware_cpus *tracing,
                                                     bool paused);
struct ptrail_error *ptrail_hardware_cpus_collect(struct ptrail_hardware_cpus *tracing,
                                                  struct ptrail_recording *recording);

#endif
