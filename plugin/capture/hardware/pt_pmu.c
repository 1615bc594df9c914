#include "capture/hardware/pt_pmu.h"

#include "base/system_file.h"
#include "capture/cpuinfo.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PMU_FOLDER "/sys/bus/event_source/devices/intel_pt/"

enum {
    PERIOD_COUNT = 16,
    /* An MTC packet comes every 2^period ticks of a clock of about 24 MHz, in system calls too, so
     * a short period crowds out history. Telling a CPU's tasks apart needs one nevertheless. */
    THREAD_MTC_PERIOD = 6,
    CPU_MTC_PERIOD = 3,
};

static struct ptrail_error *explain_absence(const char *cpuinfo) {
    if (ptrail_cpuinfo_has_flag(cpuinfo, "intel_pt"))
        return ptrail_fail("the CPU has Intel PT, but the kernel does not offer it in " PMU_FOLDER
                           "; mount /sys, or look for \"PT\" in the kernel's log");
    if (!ptrail_cpuinfo_model(cpuinfo).is_intel)
        return ptrail_fail("this is not an Intel CPU, and only those have Intel PT");
    if (ptrail_cpuinfo_has_flag(cpuinfo, "hypervisor"))
        return ptrail_fail("this is a virtual machine with no PMU for Intel PT; trace on its host, "
                           "or on a bare-metal instance");
    return ptrail_fail("this Intel CPU has no Intel PT; that needs Broadwell, Goldmont or later, "
                       "and firmware that leaves it on");
}

/* A format file reads "config:14-17". An absent capability file reads as 0. */
static struct ptrail_error *read_field(const char *capability, const char *format,
                                       uint64_t *lowest_bit) {
    uint64_t is_capable = !capability, position;
    if (capability)
        PTRAIL_TRY(ptrail_system_file_read_number(capability, 16, &is_capable));
    char *text;
    PTRAIL_TRY(ptrail_system_file_read(format, &text));
    if (is_capable && ptrail_system_number(ptrail_system_field(text, "config"), 10, &position) &&
        position < 64)
        *lowest_bit = UINT64_C(1) << position;
    free(text);
    return NULL;
}

static struct ptrail_error *read_timing(struct ptrail_pt_pmu *pmu) {
    PTRAIL_TRY(read_field(NULL, PMU_FOLDER "format/tsc", &pmu->fields.tsc));
    PTRAIL_TRY(read_field(PMU_FOLDER "caps/mtc", PMU_FOLDER "format/mtc", &pmu->fields.mtc));
    PTRAIL_TRY(read_field(NULL, PMU_FOLDER "format/mtc_period", &pmu->fields.mtc_period));
    PTRAIL_TRY(
        ptrail_system_file_read_number(PMU_FOLDER "caps/mtc_periods", 16, &pmu->mtc_periods));
    PTRAIL_TRY(
        ptrail_system_file_read_number(PMU_FOLDER "max_nonturbo_ratio", 10, &pmu->nominal_ratio));
    char *ratio; /* as in "216:2" */
    PTRAIL_TRY(ptrail_system_file_read(PMU_FOLDER "tsc_art_ratio", &ratio));
    if (ptrail_system_number(ratio, 10, &pmu->tsc_ctc_numerator) && strchr(ratio, ':'))
        ptrail_system_number(strchr(ratio, ':') + 1, 10, &pmu->tsc_ctc_denominator);
    free(ratio);
    return NULL;
}

/* Linux 5.5 began to use single-range output for an overwritten ring that is contiguous. Linux 6.1,
 * 6.0.10, 5.15.80 and 5.10.156 limit that to 4 KiB, because of errata TGL052, ADL037 and RPL017. */
static bool uses_large_single_range(const char *release) {
    uint64_t parts[3] = {0};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(parts) && release; i++) {
        ptrail_system_number(release, 10, &parts[i]);
        release = strchr(release, '.');
        release = release ? release + 1 : NULL;
    }
    uint64_t series = parts[0] * 100 + parts[1];
    uint64_t fixed_in = series == 600 ? 10 : series == 515 ? 80 : series == 510 ? 156 : UINT64_MAX;
    return series >= 505 && series <= 600 && parts[2] < fixed_in;
}

static bool is_before_tiger_lake(struct ptrail_cpu_model cpu) {
    enum {
        TIGER_LAKE = 0x8c,
        KABY_LAKE_L = 0x8e,
        KABY_LAKE = 0x9e,
        COMET_LAKE = 0xa5,
        COMET_LAKE_L
    };
    return cpu.family == 6 &&
           (cpu.model < TIGER_LAKE || cpu.model == KABY_LAKE_L || cpu.model == KABY_LAKE ||
            cpu.model == COMET_LAKE || cpu.model == COMET_LAKE_L);
}

static struct ptrail_error *read_erratum(struct ptrail_pt_pmu *pmu) {
    uint64_t has_single_range = 0;
    char *release;
    PTRAIL_TRY(ptrail_system_file_read_number(PMU_FOLDER "caps/single_range_output", 16,
                                              &has_single_range));
    PTRAIL_TRY(ptrail_system_file_read("/proc/sys/kernel/osrelease", &release));
    pmu->has_single_range_erratum = has_single_range && !is_before_tiger_lake(pmu->cpu_model) &&
                                    uses_large_single_range(release);
    free(release);
    return NULL;
}

bool ptrail_pt_pmu_is_safe_size(const struct ptrail_pt_pmu *pmu, uint64_t size) {
    return !pmu->has_single_range_erratum || size <= PTRAIL_MIN_BUFFER_SIZE ||
           size >= PTRAIL_SMALLEST_SCATTERED_RING;
}

struct ptrail_error *ptrail_pt_pmu_read(struct ptrail_pt_pmu *pmu) {
    *pmu = (struct ptrail_pt_pmu){0};
    PTRAIL_TRY(ptrail_system_file_read_number(PMU_FOLDER "type", 10, &pmu->type));
    char *cpuinfo;
    PTRAIL_TRY(ptrail_system_file_read("/proc/cpuinfo", &cpuinfo));
    pmu->cpu_model = ptrail_cpuinfo_model(cpuinfo);
    struct ptrail_error *absence = pmu->type ? NULL : explain_absence(cpuinfo);
    free(cpuinfo);
    PTRAIL_TRY(absence);
    PTRAIL_TRY(read_field(PMU_FOLDER "caps/psb_cyc", PMU_FOLDER "format/psb_period",
                          &pmu->fields.psb_period));
    PTRAIL_TRY(
        ptrail_system_file_read_number(PMU_FOLDER "caps/psb_periods", 16, &pmu->psb_periods));
    PTRAIL_TRY(
        read_field(PMU_FOLDER "caps/ptwrite", PMU_FOLDER "format/ptw", &pmu->fields.ptwrite));
    PTRAIL_TRY(
        ptrail_system_file_read_number(PMU_FOLDER "nr_addr_filters", 10, &pmu->address_ranges));
    PTRAIL_TRY(read_erratum(pmu));
    return read_timing(pmu);
}

/* The valid period nearest to the one that we want, or -1 if MTC packets would be of no use. */
static int choose_mtc_period(const struct ptrail_pt_pmu *pmu, bool per_cpu) {
    if (!pmu->fields.mtc || !pmu->fields.mtc_period || !pmu->tsc_ctc_numerator ||
        !pmu->tsc_ctc_denominator)
        return -1;
    int wanted = per_cpu ? CPU_MTC_PERIOD : THREAD_MTC_PERIOD, best = -1;
    for (int period = 0; period < PERIOD_COUNT; period++)
        if (pmu->mtc_periods >> period & 1 &&
            (best < 0 || abs(period - wanted) < abs(best - wanted)))
            best = period;
    return best;
}

/* The kernel takes period 0 whether the CPU lists it or not. */
static struct ptrail_error *check_psb_period(const struct ptrail_pt_pmu *pmu, uint64_t period) {
    if (!pmu->fields.psb_period)
        return ptrail_fail("psb_period is unsupported in the system.");
    if (!period || (period < PERIOD_COUNT && pmu->psb_periods >> period & 1))
        return NULL;
    char list[PERIOD_COUNT * sizeof ", 15"] = "0";
    for (int valid = 1; valid < PERIOD_COUNT; valid++)
        if (pmu->psb_periods >> valid & 1)
            snprintf(list + strlen(list), sizeof list - strlen(list), ", %d", valid);
    return ptrail_fail("Invalid psb_period. Valid values are: %s.", list);
}

struct ptrail_error *ptrail_pt_pmu_configure(const struct ptrail_pt_pmu *pmu,
                                             const struct ptrail_capture_options *options,
                                             struct perf_event_attr *attributes) {
    if (!ptrail_pt_pmu_is_safe_size(pmu, options->buffer_size))
        return ptrail_fail("with this kernel, this CPU may write wrong packets to a ring of more "
                           "than 4 KiB and less than 8 MiB (errata TGL052, ADL037 and RPL017); "
                           "choose another size, or use Linux 6.1 or later");
    if (options->filter_count > pmu->address_ranges)
        return ptrail_fail("--filter needs %zu address ranges, and this CPU has %" PRIu64
                           "; name fewer functions, or their module",
                           options->filter_count, pmu->address_ranges);
    if (!pmu->fields.tsc)
        return ptrail_fail("the kernel offers no TSC packets in " PMU_FOLDER "format/tsc");
    /* Branches are traced as long as bit 0 is clear. PTWRITE costs nothing until it is used. */
    uint64_t config = pmu->fields.ptwrite | pmu->fields.tsc;
    if (options->has_psb_period) {
        PTRAIL_TRY(check_psb_period(pmu, options->psb_period));
        config |= options->psb_period * pmu->fields.psb_period;
    }
    int period = options->tsc ? choose_mtc_period(pmu, options->per_cpu) : -1;
    if (period >= 0)
        config |= pmu->fields.mtc | (uint64_t)period * pmu->fields.mtc_period;
    *attributes = (struct perf_event_attr){.type = (uint32_t)pmu->type, .config = config};
    return NULL;
}

void ptrail_pt_pmu_describe_clock(const struct ptrail_pt_pmu *pmu, bool per_cpu,
                                  struct ptrail_clock *clock) {
    clock->nominal_ratio = (uint8_t)pmu->nominal_ratio;
    int period = choose_mtc_period(pmu, per_cpu);
    if (period < 0)
        return;
    clock->mtc_period = (uint8_t)period;
    clock->tsc_ctc_numerator = (uint32_t)pmu->tsc_ctc_numerator;
    clock->tsc_ctc_denominator = (uint32_t)pmu->tsc_ctc_denominator;
}
