#include "capture/hardware/per_cpu.h"

#include "base/system_file.h"
#include "capture/hardware/cgroup.h"
#include "capture/hardware/perf_stream.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

struct ptrail_hardware_cpu {
    struct ptrail_perf_stream packets, switches;
    struct ptrail_ring ring;
    uint32_t id;
};

struct threads {
    PTRAIL_ARRAY(int) ids;
};

/* Packets older than the oldest switch belong to no thread. This lasts as long as they do if a
 * task runs for 512 bytes of packets at a time. */
static uint64_t switch_ring_size(uint64_t buffer_size) {
    return PTRAIL_MAX(buffer_size / 8, UINT64_C(32) << 10);
}

uint64_t ptrail_hardware_cpu_overhead(uint64_t buffer_size) {
    return switch_ring_size(buffer_size) + 2 * PTRAIL_PERF_PAGE_SIZE;
}

/* The list reads like "0-3,6,8-9". */
static struct ptrail_error *list_cpus(struct ptrail_hardware_cpus *tracing) {
    char *text;
    PTRAIL_TRY(ptrail_system_file_read(ONLINE_CPUS, &text));
    bool has_memory = true;
    uint64_t first;
    for (char *rest = text, *range; ptrail_system_number(range = strsep(&rest, ","), 10, &first);) {
        uint64_t last = first;
        strsep(&range, "-");
        ptrail_system_number(range, 10, &last);
        for (uint64_t id = first; id <= last && has_memory; id++)
            has_memory =
                PTRAIL_PUSH(&tracing->cpus, (struct ptrail_hardware_cpu){.id = (uint32_t)id});
    }
    free(text);
    if (!has_memory)
        return ptrail_out_of_memory();
    return tracing->cpus.count ? NULL : ptrail_fail(ONLINE_CPUS " lists no CPU");
}

static struct ptrail_error *list_threads(uint64_t pid, struct threads *threads) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return ptrail_fail_errno("cannot list the threads in %s", path);
    bool has_memory = true;
    uint64_t tid;
    for (const struct dirent *entry; has_memory && (entry = readdir(folder));)
        if (ptrail_system_number(entry->d_name, 10, &tid))
            has_memory = PTRAIL_PUSH(&threads->ids, (int)tid);
    closedir(folder);
    return has_memory ? NULL : ptrail_out_of_memory();
}

static void close_streams(struct ptrail_hardware_cpus *tracing) {
    for (size_t i = 0; i < tracing->cpus.count; i++) {
        ptrail_perf_stream_close(&tracing->cpus.items[i].packets);
        ptrail_perf_stream_close(&tracing->cpus.items[i].switches);
    }
}

static struct ptrail_error *open_streams(struct ptrail_hardware_cpus *tracing,
                                         struct ptrail_perf_scope scope,
                                         struct perf_event_attr attributes,
                                         const struct ptrail_capture_options *options) {
    for (size_t i = 0; i < tracing->cpus.count; i++) {
        struct ptrail_hardware_cpu *cpu = &tracing->cpus.items[i];
        scope.cpu = (int)cpu->id;
        PTRAIL_TRY(ptrail_perf_stream_open_switches(&cpu->switches, &scope,
                                                    switch_ring_size(options->buffer_size)));
        PTRAIL_TRY(ptrail_perf_stream_open_packets(&cpu->packets, attributes, &scope, options));
    }
    return NULL;
}

/* A cgroup needs one event on each CPU however many threads there are, but also privilege. Where
 * it does not serve, the events follow the process's own threads, which any user may ask for. */
static struct ptrail_error *open_for_process(struct ptrail_hardware_cpus *tracing,
                                             struct perf_event_attr attributes,
                                             const struct ptrail_capture_options *options) {
    int cgroup = -1;
    if (!options->filter_count) /* the kernel takes those only for events that follow a task */
        PTRAIL_TRY(ptrail_cgroup_open(tracing->pid, &cgroup));
    if (cgroup >= 0) {
        struct ptrail_perf_scope scope = {PTRAIL_PERF_CGROUP, &cgroup, 1};
        struct ptrail_error *refusal = open_streams(tracing, scope, attributes, options);
        close(cgroup);
        if (!refusal)
            return NULL;
        ptrail_error_destroy(refusal);
        close_streams(tracing);
    }
    struct threads threads = {0};
    struct ptrail_error *error = list_threads(tracing->pid, &threads);
    if (!error) {
        struct ptrail_perf_scope scope = {PTRAIL_PERF_LINEAGE, threads.ids.items,
                                          threads.ids.count};
        error = open_streams(tracing, scope, attributes, options);
    }
    free(threads.ids.items);
    return error;
}

static struct ptrail_error *start(struct ptrail_hardware_cpus *tracing,
                                  const struct ptrail_pt_pmu *pmu,
                                  const struct ptrail_capture_options *options) {
    struct perf_event_attr attributes;
    PTRAIL_TRY(ptrail_pt_pmu_configure(pmu, options, &attributes));
    PTRAIL_TRY(list_cpus(tracing));
    if (options->all_cgroups && options->filter_count)
        return ptrail_fail("--filter cannot apply to every task of a CPU; leave out -d");
    if (options->buffer_size > options->total_size_limit / tracing->cpus.count)
        return ptrail_fail("The process can't be traced because the process trace size limit has "
                           "been reached. Consider retracing with a higher limit.");
    struct ptrail_perf_scope everyone = {PTRAIL_PERF_EVERYONE, &(int){PTRAIL_PERF_ANY}, 1};
    PTRAIL_TRY(options->all_cgroups ? open_streams(tracing, everyone, attributes, options)
                                    : open_for_process(tracing, attributes, options));
    ptrail_perf_stream_read_clock(&tracing->cpus.items[0].packets, &tracing->clock);
    if (!tracing->clock.has_conversion)
        return ptrail_fail(
            "Missing perf time_zero conversion values. The kernel does not keep time "
            "by the TSC, so a CPU's threads cannot be told apart; trace per thread.");
    return NULL;
}

struct ptrail_error *ptrail_hardware_cpus_start(struct ptrail_hardware_cpus *tracing,
                                                const struct ptrail_pt_pmu *pmu, uint64_t pid,
                                                const struct ptrail_capture_options *options) {
    *tracing = (struct ptrail_hardware_cpus){.pid = pid};
    struct ptrail_error *error = start(tracing, pmu, options);
    if (error)
        ptrail_hardware_cpus_stop(tracing);
    return error;
}

void ptrail_hardware_cpus_stop(struct ptrail_hardware_cpus *tracing) {
    close_streams(tracing);
    for (size_t i = 0; i < tracing->cpus.count; i++)
        ptrail_ring_deinit(&tracing->cpus.items[i].ring);
    free(tracing->cpus.items);
    *tracing = (struct ptrail_hardware_cpus){0};
}

struct ptrail_error *ptrail_hardware_cpus_set_paused(struct ptrail_hardware_cpus *tracing,
                                                     bool paused) {
    for (size_t i = 0; i < tracing->cpus.count; i++) {
        PTRAIL_TRY(ptrail_perf_stream_set_paused(&tracing->cpus.items[i].switches, paused));
        PTRAIL_TRY(ptrail_perf_stream_set_paused(&tracing->cpus.items[i].packets, paused));
    }
    return NULL;
}

static struct ptrail_error *collect_cpu(struct ptrail_hardware_cpu *source,
                                        struct ptrail_recording *recording) {
    if (!PTRAIL_PUSH(&recording->cpus, (struct ptrail_cpu){.id = source->id}))
        return ptrail_out_of_memory();
    struct ptrail_cpu *cpu = &recording->cpus.items[recording->cpus.count - 1];
    PTRAIL_TRY(ptrail_perf_stream_read_packets(&source->packets, &source->ring));
    PTRAIL_TRY(ptrail_perf_stream_read_switches(&source->switches, &recording->clock, cpu));
    return ptrail_ring_share(&source->ring, &cpu->buffer);
}

struct ptrail_error *ptrail_hardware_cpus_collect(struct ptrail_hardware_cpus *tracing,
                                                  struct ptrail_recording *recording) {
    recording->kind = PTRAIL_PER_CPU;
    recording->clock = tracing->clock;
    for (size_t i = 0; i < tracing->cpus.count; i++)
        PTRAIL_TRY(collect_cpu(&tracing->cpus.items[i], recording));
    return NULL;
}
