/* The kernel's intel_pt PMU, as sysfs describes it: what it offers, and how to ask for it. */
#ifndef PTRAIL_CAPTURE_HARDWARE_PT_PMU_H
#define PTRAIL_CAPTURE_HARDWARE_PT_PMU_H

#include "capture/recorder.h"

#include <linux/perf_event.h>

/* The kernel never allocates a ring of this size in one piece. */
#define PTRAIL_SMALLEST_SCATTERED_RING (UINT64_C(8) << 20)

struct ptrail_pt_pmu {
    uint64_t type;
    /* The lowest bit of each field of an event's `config`; 0 where the CPU lacks the feature. */
    struct {
        uint64_t tsc, mtc, mtc_period, psb_period, ptwrite;
    } fields;
    uint64_t psb_periods, mtc_periods; /* a bit for each valid value */
    uint64_t tsc_ctc_numerator, tsc_ctc_denominator, nominal_ratio;
    uint64_t address_ranges; /* how many filters an event can have */
    bool has_single_range_erratum;
    struct ptrail_cpu_model cpu_model;
};

/* Where there is no such PMU, the error says why, and what would help. */
struct ptrail_error *ptrail_pt_pmu_read(struct ptrail_pt_pmu *pmu);

/* Whether a ring of this size holds what the CPU meant to write. */
bool ptrail_pt_pmu_is_safe_size(const struct ptrail_pt_pmu *pmu, uint64_t size);
/* Describes an event that traces user code. */
struct ptrail_error *ptrail_pt_pmu_configure(const struct ptrail_pt_pmu *pmu,
                                             const struct ptrail_capture_options *options,
                                             struct perf_event_attr *attributes);
/* Sets what a decoder must know about the timing packets of such events. */
void ptrail_pt_pmu_describe_clock(const struct ptrail_pt_pmu *pmu, bool per_cpu,
                                  struct ptrail_clock *clock);

#endif
