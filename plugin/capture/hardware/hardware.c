#include "capture/hardware/hardware.h"

#include "capture/capture.h"
#include "capture/hardware/per_cpu.h"
#include "capture/hardware/perf_limits.h"
#include "capture/hardware/perf_stream.h"

#include <stdlib.h>
#include <unistd.h>

struct traced_thread {
    uint64_t tid;
    struct ptrail_perf_stream packets;
    struct ptrail_ring ring;
};

struct hardware {
    struct ptrail_recorder recorder;
    uint64_t pid;
    struct ptrail_stop_hooks hooks;
    struct ptrail_pt_pmu pmu;
    uint64_t lockable_bytes;
    bool is_stopped; /* as the hooks say; nothing is recorded meanwhile */
    uint64_t stop_tsc;
    PTRAIL_ARRAY(struct ptrail_stop_span) stops; /* those that have ended */
    struct ptrail_error *failure;                /* in a hook; the next `collect` reports it */
    /* At most one of the two is in use. */
    PTRAIL_ARRAY(struct traced_thread) threads;
    struct ptrail_hardware_cpus per_cpu;
};

static struct ptrail_error *open_thread(const struct ptrail_pt_pmu *pmu, int tid,
                                        const struct ptrail_capture_options *options,
                                        struct ptrail_perf_stream *packets) {
    struct perf_event_attr attributes;
    PTRAIL_TRY(ptrail_pt_pmu_configure(pmu, options, &attributes));
    struct ptrail_perf_scope scope = {PTRAIL_PERF_THREAD, &tid, 1, PTRAIL_PERF_ANY};
    return ptrail_perf_stream_open_packets(packets, attributes, &scope, options);
}

struct ptrail_error *ptrail_hardware_check(void) {
    struct ptrail_pt_pmu pmu;
    PTRAIL_TRY(ptrail_pt_pmu_read(&pmu));
    /* Only trying shows what sysctls, containers and other tracers allow. */
    struct ptrail_capture_options smallest = {.buffer_size = PTRAIL_MIN_BUFFER_SIZE};
    struct ptrail_perf_stream trial;
    PTRAIL_TRY(open_thread(&pmu, gettid(), &smallest, &trial));
    ptrail_perf_stream_close(&trial);
    return NULL;
}

static uint64_t locked_bytes(uint64_t buffer_size, bool per_cpu) {
    return buffer_size +
           (per_cpu ? ptrail_hardware_cpu_overhead(buffer_size) : PTRAIL_PERF_PAGE_SIZE);
}

static uint64_t choose_buffer_size(struct ptrail_recorder *recorder, size_t thread_count,
                                   const struct ptrail_capture_options *options) {
    const struct hardware *hardware = (struct hardware *)recorder;
    uint64_t in_use = 0;
    for (size_t i = 0; i < hardware->threads.count; i++)
        in_use += locked_bytes(hardware->threads.items[i].packets.aux_size, false);
    uint64_t count = options->per_cpu ? (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) : thread_count;
    uint64_t limit = options->total_size_limit ? options->total_size_limit
                     : options->per_cpu        ? PTRAIL_DEFAULT_TOTAL_SIZE_LIMIT
                                               : UINT64_MAX;
    uint64_t size = hardware->pmu.has_single_range_erratum ? PTRAIL_SMALLEST_SCATTERED_RING
                                                           : PTRAIL_DEFAULT_BUFFER_SIZE;
    while (size > PTRAIL_MIN_BUFFER_SIZE &&
           (in_use + count * locked_bytes(size, options->per_cpu) > hardware->lockable_bytes ||
            count * size > limit || !ptrail_pt_pmu_is_safe_size(&hardware->pmu, size)))
        size /= 2;
    return size;
}

static struct traced_thread *find_thread(const struct hardware *hardware, uint64_t tid) {
    for (size_t i = 0; i < hardware->threads.count; i++)
        if (hardware->threads.items[i].tid == tid)
            return &hardware->threads.items[i];
    return NULL;
}

static void keep_failure(struct hardware *hardware, struct ptrail_error *error) {
    if (hardware->failure)
        ptrail_error_destroy(error);
    else
        hardware->failure = error;
}

static struct ptrail_error *start_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                         const struct ptrail_capture_options *options) {
    struct hardware *hardware = (struct hardware *)recorder;
    if (!PTRAIL_RESERVE(&hardware->threads, 1))
        return ptrail_out_of_memory();
    struct traced_thread thread = {tid};
    PTRAIL_TRY(open_thread(&hardware->pmu, (int)tid, options, &thread.packets));
    keep_failure(hardware, ptrail_perf_stream_set_paused(&thread.packets, hardware->is_stopped));
    hardware->threads.items[hardware->threads.count++] = thread;
    return NULL;
}

static void deinit_thread(struct traced_thread *thread) {
    ptrail_perf_stream_close(&thread->packets);
    ptrail_ring_deinit(&thread->ring);
}

static struct ptrail_error *stop_thread(struct ptrail_recorder *recorder, uint64_t tid) {
    struct hardware *hardware = (struct hardware *)recorder;
    struct traced_thread *thread = find_thread(hardware, tid);
    deinit_thread(thread);
    *thread = hardware->threads.items[--hardware->threads.count];
    return NULL;
}

static struct ptrail_error *start_process(struct ptrail_recorder *recorder,
                                          const struct ptrail_capture_options *options) {
    struct hardware *hardware = (struct hardware *)recorder;
    PTRAIL_TRY(
        ptrail_hardware_cpus_start(&hardware->per_cpu, &hardware->pmu, hardware->pid, options));
    keep_failure(hardware,
                 ptrail_hardware_cpus_set_paused(&hardware->per_cpu, hardware->is_stopped));
    return NULL;
}

static struct ptrail_error *stop_process(struct ptrail_recorder *recorder) {
    ptrail_hardware_cpus_stop(&((struct hardware *)recorder)->per_cpu);
    return NULL;
}

static void note_stop(struct hardware *hardware, bool is_stopped) {
    uint64_t now = __builtin_ia32_rdtsc();
    if (is_stopped && !hardware->is_stopped)
        hardware->stop_tsc = now;
    if (!is_stopped && hardware->is_stopped &&
        !PTRAIL_PUSH(&hardware->stops, (struct ptrail_stop_span){hardware->stop_tsc, now}))
        keep_failure(hardware, ptrail_out_of_memory());
    hardware->is_stopped = is_stopped;
}

/* A CPU's ring cannot leave out one thread, so it records an expression once others run too. */
static void on_resume(void *context, struct ptrail_resumption resumption) {
    struct hardware *hardware = context;
    note_stop(hardware, !resumption.others_run);
    keep_failure(hardware,
                 ptrail_hardware_cpus_set_paused(&hardware->per_cpu, hardware->is_stopped));
    for (size_t i = 0; i < hardware->threads.count; i++) {
        struct traced_thread *thread = &hardware->threads.items[i];
        bool is_paused = hardware->is_stopped || thread->tid == resumption.expression_tid;
        keep_failure(hardware, ptrail_perf_stream_set_paused(&thread->packets, is_paused));
    }
}

/* Even at a stop, lldb-server may make a thread run a system call, to allocate memory. */
static void on_stop(void *context) {
    on_resume(context, (struct ptrail_resumption){.others_run = false});
}

static struct ptrail_error *read_tsc(struct ptrail_recorder *recorder, uint64_t *tsc) {
    (void)recorder;
    *tsc = __builtin_ia32_rdtsc();
    return NULL;
}

static struct ptrail_error *collect_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                           struct ptrail_buffer *buffer) {
    struct traced_thread *thread = find_thread((struct hardware *)recorder, tid);
    PTRAIL_TRY(ptrail_perf_stream_read_packets(&thread->packets, &thread->ring));
    return ptrail_ring_share(&thread->ring, buffer);
}

static struct ptrail_error *collect_threads(struct hardware *hardware,
                                            struct ptrail_recording *recording) {
    recording->kind = PTRAIL_PER_THREAD;
    for (size_t i = 0; i < recording->threads.count; i++) {
        struct traced_thread *thread = find_thread(hardware, recording->threads.items[i].tid);
        if (!thread)
            continue;
        ptrail_perf_stream_read_clock(&thread->packets, &recording->clock);
        PTRAIL_TRY(
            collect_thread(&hardware->recorder, thread->tid, &recording->threads.items[i].buffer));
    }
    return NULL;
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording) {
    struct hardware *hardware = (struct hardware *)recorder;
    struct ptrail_error *failure = hardware->failure;
    hardware->failure = NULL;
    if (failure)
        return ptrail_error_prefix(failure, "part of the run may not have been recorded: ");
    bool per_cpu = hardware->per_cpu.cpus.count;
    PTRAIL_TRY(per_cpu ? ptrail_hardware_cpus_collect(&hardware->per_cpu, recording)
                       : collect_threads(hardware, recording));
    for (size_t i = 0; i < hardware->stops.count; i++)
        if (!PTRAIL_PUSH(&recording->stops, hardware->stops.items[i]))
            return ptrail_out_of_memory();
    recording->cpu_model = hardware->pmu.cpu_model;
    ptrail_pt_pmu_describe_clock(&hardware->pmu, per_cpu, &recording->clock);
    return NULL;
}

static void destroy(struct ptrail_recorder *recorder) {
    struct hardware *hardware = (struct hardware *)recorder;
    ptrail_stop_hooks_release(hardware->hooks);
    ptrail_hardware_cpus_stop(&hardware->per_cpu);
    for (size_t i = 0; i < hardware->threads.count; i++)
        deinit_thread(&hardware->threads.items[i]);
    ptrail_error_destroy(hardware->failure);
    free(hardware->stops.items);
    free(hardware->threads.items);
    free(hardware);
}

static const struct ptrail_recorder_methods methods = {
    .name = "hardware",
    .choose_buffer_size = choose_buffer_size,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .collect_thread = collect_thread,
    .start_process = start_process,
    .stop_process = stop_process,
    .read_tsc = read_tsc,
    .collect = collect,
    .destroy = destroy,
};

struct ptrail_error *ptrail_hardware_create(uint64_t pid, struct ptrail_stop_hooks hooks,
                                            struct ptrail_recorder **recorder) {
    struct hardware *hardware = malloc(sizeof *hardware);
    if (!hardware) {
        ptrail_stop_hooks_release(hooks);
        return ptrail_out_of_memory();
    }
    *hardware = (struct hardware){{&methods}, pid, hooks};
    struct ptrail_error *error = ptrail_pt_pmu_read(&hardware->pmu);
    if (error || (error = ptrail_perf_lockable_bytes(&hardware->lockable_bytes))) {
        destroy(&hardware->recorder);
        return error;
    }
    if (hooks.subscribe)
        hooks.subscribe(hooks.context, (struct ptrail_stop_listener){on_stop, on_resume, hardware});
    *recorder = &hardware->recorder;
    return NULL;
}
