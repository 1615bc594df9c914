/* From the facts in a perf.data file to a recording's clock, processes, threads and CPUs. */
#include "recording/perf_data/perf_data.h"

#include "recording/switches.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Bits of the event's config. Without the first, the kernel sets the second itself. */
enum { CONFIG_AS_GIVEN = 1 << 0, CONFIG_BRANCHES = 1 << 13 };
#define CONFIG_NO_OUTCOMES (UINT64_C(1) << 55)

#define HOW_TO_RECORD "; record with `perf record -e intel_pt//u`"

static struct ptrail_error *find_pt_event(struct ptrail_perf *perf) {
    const struct ptrail_perf_file *file = &perf->file;
    for (size_t i = 0; i < file->events.count; i++) {
        const struct perf_event_attr *event = file->events.items[i];
        if (event->sample_type & PERF_SAMPLE_AUX)
            return ptrail_fail("it holds AUX samples, which are scraps of trace; record without "
                               "--aux-sample, or with --snapshot");
        if (perf->trace_type == PTRAIL_PERF_INTEL_PT && event->type == perf->info.pmu_type)
            perf->pt_event = event;
    }
    if (!perf->pt_event && file->flaw)
        return ptrail_fail("it %s at offset %" PRIu64 ", before any intel_pt event", file->flaw,
                           file->offset);
    if (!perf->pt_event)
        return ptrail_fail("it has no intel_pt event%s" HOW_TO_RECORD,
                           perf->trace_type ? ", but another kind of hardware trace" : "");
    if ((perf->pt_event->config & (CONFIG_AS_GIVEN | CONFIG_BRANCHES)) == CONFIG_AS_GIVEN)
        return ptrail_fail("branch tracing was off (branch=0), so it tells no instructions");
    if (perf->pt_event->config & CONFIG_NO_OUTCOMES)
        return ptrail_fail("it was recorded with notnt, which leaves out where conditional "
                           "branches went, so it tells no instructions; record without notnt");
    return NULL;
}

static void set_clock(const struct ptrail_perf *perf, struct ptrail_clock *clock) {
    const struct ptrail_perf_pt_info *info = &perf->info;
    uint64_t config = perf->pt_event->config;
    if (!(config & info->tsc_bit) || !info->has_time_zero || !info->time_mult ||
        info->time_mult > UINT32_MAX || info->time_shift >= 64)
        return;
    *clock = (struct ptrail_clock){true, (uint32_t)info->time_mult, (uint16_t)info->time_shift,
                                   info->time_zero};
    if (!(config & (info->mtc_bit | info->cyc_bit)) || !info->mtc_period_bits)
        return;
    clock->tsc_ctc_numerator = (uint32_t)info->tsc_ctc_numerator;
    clock->tsc_ctc_denominator = (uint32_t)info->tsc_ctc_denominator;
    clock->mtc_period = config >> __builtin_ctzll(info->mtc_period_bits) & 0xf;
    clock->nominal_ratio = (uint8_t)info->nominal_ratio;
}

static struct ptrail_error *choose_kind(const struct ptrail_perf *perf,
                                        struct ptrail_recording *recording) {
    if (!perf->info.is_per_cpu)
        return NULL;
    if (!recording->clock.has_conversion)
        return ptrail_fail("its buffers are per CPU, and have no usable TSC to tell threads apart; "
                           "record with tsc=1, or with --per-thread");
    recording->kind = perf->pt_event->exclude_user ? PTRAIL_KERNEL : PTRAIL_PER_CPU;
    bool has_switches = recording->kind == PTRAIL_KERNEL;
    for (size_t i = 0; i < perf->file.events.count; i++)
        has_switches |= perf->file.events.items[i]->context_switch;
    if (!has_switches)
        return ptrail_fail(
            "its buffers are per CPU, and it has no context switches to tell threads "
            "apart; record with --switch-events, or with --per-thread");
    return NULL;
}

static int compare_rings(const void *a, const void *b) {
    return PTRAIL_COMPARE((*(struct ptrail_perf_ring *const *)a)->id,
                          (*(struct ptrail_perf_ring *const *)b)->id);
}

static int compare_changes(const void *first, const void *second) {
    const struct ptrail_perf_change *a = first, *b = second;
    return a->ns != b->ns ? PTRAIL_COMPARE(a->ns, b->ns) : PTRAIL_COMPARE(a->order, b->order);
}

/* By process, with the target last since that one gets selected; then the main thread first. */
static int compare_tasks(const void *first, const void *second) {
    const struct ptrail_perf_task *a = *(struct ptrail_perf_task *const *)first,
                                  *b = *(struct ptrail_perf_task *const *)second;
    if (a->process != b->process)
        return PTRAIL_COMPARE((uint64_t)a->process->is_target << 32 | a->process->pid,
                              (uint64_t)b->process->is_target << 32 | b->process->pid);
    return PTRAIL_COMPARE((uint64_t)(a->tid != a->process->pid) << 32 | a->tid,
                          (uint64_t)(b->tid != b->process->pid) << 32 | b->tid);
}

static struct ptrail_error *keep_traced_rings(struct ptrail_perf *perf) {
    size_t count = 0;
    for (size_t i = 0; i < perf->rings.count; i++) {
        struct ptrail_perf_ring *ring = perf->rings.items[i];
        if (ring->aux.parts.count && ring->id != PTRAIL_PERF_NONE) {
            perf->rings.items[i] = perf->rings.items[count];
            perf->rings.items[count++] = ring;
        }
    }
    perf->traced_ring_count = count;
    if (!count && perf->file.flaw)
        return ptrail_fail("it %s at offset %" PRIu64 ", before any trace data", perf->file.flaw,
                           perf->file.offset);
    if (!count)
        return ptrail_fail("it holds no trace data%s",
                           perf->info.is_snapshots
                               ? ", as no snapshot was taken; send perf SIGUSR2, or use -Se"
                               : "");
    qsort(perf->rings.items, count, sizeof *perf->rings.items, compare_rings);
    return NULL;
}

static struct ptrail_error *join_ring(struct ptrail_perf *perf, const struct ptrail_perf_ring *ring,
                                      struct ptrail_buffer *buffer) {
    struct ptrail_loader *loader = perf->loader;
    if (!(buffer->path = ptrail_arena_copy_string(&loader->builder.recording->arena, loader->path)))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_aux_join(&ring->aux, perf->file.data, perf->info.is_snapshots,
                               &loader->options.progress, buffer));
    return ptrail_buffer_check_size(buffer->data);
}

static void note_beginning(const struct ptrail_perf_change *change) {
    struct ptrail_perf_process *process = change->task->process;
    bool is_fork = change->kind == PTRAIL_PERF_FORK;
    if (is_fork && !change->task->is_forked) {
        change->task->is_forked = true;
        change->task->forked_ns = change->ns;
    }
    if (process->is_new || (is_fork && change->parent->process == process))
        return;
    process->is_new = true;
    process->began_ns = change->ns;
    process->parent_pid = is_fork ? change->parent->process->pid : 0;
}

/* A new task has its creator's name and code. */
static void follow_forks(struct ptrail_perf *perf) {
    for (size_t i = 0; i < perf->changes.count; i++) {
        const struct ptrail_perf_change *change = &perf->changes.items[i];
        if (change->kind != PTRAIL_PERF_MAP)
            note_beginning(change);
        if (change->kind != PTRAIL_PERF_FORK)
            continue;
        if (change->ns > change->task->exited_ns) /* its id is in use again */
            change->task->exited_ns = 0;
        change->task->process->has_code |= change->parent->process->has_code;
        if (!*change->task->name)
            memmove(change->task->name, change->parent->name, sizeof change->task->name);
    }
}

/* Switches may cover the whole system while only some tasks were traced. */
static bool could_be_traced(const struct ptrail_perf *perf,
                            const struct ptrail_perf_process *process) {
    if (perf->target_tid != PTRAIL_PERF_NONE)
        return process->has_sideband;
    return process->has_code || !perf->pt_event->exclude_kernel;
}

/* A task can run again after its exit is reported, but only in the kernel, and with no events of
 * its own. Such an execution would look like lost trace, so it gets no owner. */
static void disown_if_exited(const struct ptrail_perf *perf, const struct ptrail_perf_task *task,
                             struct ptrail_switch *in, const struct ptrail_switch *end) {
    bool is_traced_still = perf->target_tid == PTRAIL_PERF_NONE && !perf->pt_event->exclude_kernel;
    if (is_traced_still || in->kind != PTRAIL_SWITCH_IN || !task->exited_ns ||
        in->tsc <= ptrail_perf_tsc(&perf->loader->builder.recording->clock, task->exited_ns))
        return;
    if (in + 1 < end && in[1].kind == PTRAIL_SWITCH_OUT && in[1].tid == in->tid)
        in[1].pid = in[1].tid = PTRAIL_PERF_NONE;
    in->pid = in->tid = PTRAIL_PERF_NONE;
}

static struct ptrail_error *add_cpu(struct ptrail_perf *perf, struct ptrail_perf_ring *ring) {
    struct ptrail_builder *builder = &perf->loader->builder;
    struct ptrail_cpu *cpu;
    if (!ring->cpu.switches.count && ring->first_traced.tsc)
        PTRAIL_TRY(ptrail_switches_add(&ring->cpu, ring->first_traced));
    PTRAIL_TRY(ptrail_builder_add_cpu(builder, ring->id, NULL, &cpu));
    cpu->switches = ring->cpu.switches;
    ring->cpu = (struct ptrail_cpu){0};
    uint64_t least_tsc = 0;
    for (size_t i = 0; i < cpu->switches.count; i++) {
        struct ptrail_switch *seen = &cpu->switches.items[i];
        uint64_t tsc = ptrail_perf_tsc(&builder->recording->clock, seen->tsc);
        seen->tsc = least_tsc = PTRAIL_MAX(tsc, least_tsc);
        /* Task 0 is the idle task, which runs on many CPUs at once, or a mark of lost records. */
        if (!seen->tid || seen->tid == PTRAIL_PERF_NONE)
            continue;
        struct ptrail_perf_task *task;
        PTRAIL_TRY(ptrail_perf_task(perf, seen->pid, seen->tid, &task));
        task->is_shown = could_be_traced(perf, task->process);
        disown_if_exited(perf, task, seen, cpu->switches.items + cpu->switches.count);
    }
    return join_ring(perf, ring, &cpu->buffer);
}

static struct ptrail_error *show_owner(struct ptrail_perf *perf, struct ptrail_perf_ring *ring) {
    struct ptrail_perf_task *task = ptrail_map_get(&perf->tasks_by_tid, ring->id);
    if (!task)
        PTRAIL_TRY(ptrail_perf_task(perf, ring->id, ring->id, &task));
    task->is_shown = true;
    task->ring = ring;
    return NULL;
}

/* A parent is needed for the code that it passes on, even if it ran on no traced CPU. */
static void show_parents(struct ptrail_perf *perf) {
    for (size_t i = 0; i < perf->tasks.count; i++)
        perf->tasks.items[i]->process->is_shown |= perf->tasks.items[i]->is_shown;
    for (size_t i = perf->changes.count; i--;) {
        const struct ptrail_perf_change *change = &perf->changes.items[i];
        if (change->kind == PTRAIL_PERF_FORK && change->task->process->is_shown &&
            !change->parent->process->is_shown && change->parent->process->has_code)
            change->parent->is_shown = change->parent->process->is_shown = true;
    }
}

/* `task` is its first, which is its main thread unless that is not shown. */
static struct ptrail_error *add_process(struct ptrail_builder *builder,
                                        const struct ptrail_perf_task *task) {
    struct ptrail_perf_process *process = task->process;
    PTRAIL_TRY(
        ptrail_builder_add_process(builder, process->pid, PTRAIL_PERF_TRIPLE, &process->index));
    ptrail_builder_process(builder, process->index)->parent_pid = process->parent_pid;
    if (task->tid != process->pid)
        return NULL;
    process->has_exited = task->exited_ns;
    return ptrail_builder_name_process(builder, process->index, *task->name ? task->name : NULL);
}

static struct ptrail_error *add_tasks(struct ptrail_perf *perf) {
    struct ptrail_builder *builder = &perf->loader->builder;
    struct ptrail_perf_task *target = ptrail_map_get(&perf->tasks_by_tid, perf->target_tid);
    if (target)
        target->process->is_target = true;
    if (perf->tasks.count)
        qsort(perf->tasks.items, perf->tasks.count, sizeof *perf->tasks.items, compare_tasks);
    const struct ptrail_recording *recording = builder->recording;
    for (size_t i = 0; i < perf->tasks.count; i++) {
        const struct ptrail_perf_task *task = perf->tasks.items[i];
        if (!task->is_shown)
            continue;
        struct ptrail_perf_process *process = task->process;
        size_t count = recording->processes.count;
        if (!count || recording->processes.items[count - 1].pid != process->pid)
            PTRAIL_TRY(add_process(builder, task));
        struct ptrail_recorded_thread *thread;
        PTRAIL_TRY(ptrail_builder_add_thread(builder, process->index, task->tid,
                                             *task->name ? task->name : NULL, NULL, &thread));
        thread->buffer.coverage = ptrail_perf_coverage(perf, task);
        if (task->ring)
            PTRAIL_TRY(join_ring(perf, task->ring, &thread->buffer));
    }
    if (!recording->threads.count)
        return ptrail_fail("it does not say which threads its trace data belongs to");
    return NULL;
}

static struct ptrail_error *add_user_tasks(struct ptrail_perf *perf) {
    if (perf->changes.count)
        qsort(perf->changes.items, perf->changes.count, sizeof *perf->changes.items,
              compare_changes);
    follow_forks(perf);
    for (size_t i = 0; i < perf->traced_ring_count; i++)
        PTRAIL_TRY((perf->info.is_per_cpu ? add_cpu : show_owner)(perf, perf->rings.items[i]));
    show_parents(perf);
    return add_tasks(perf);
}

static struct ptrail_error *add_kernel_threads(struct ptrail_perf *perf) {
    struct ptrail_builder *builder = &perf->loader->builder;
    size_t process;
    PTRAIL_TRY(ptrail_builder_add_process(builder, PTRAIL_KERNEL_PID, NULL, &process));
    for (size_t i = 0; i < perf->traced_ring_count; i++) {
        const struct ptrail_perf_ring *ring = perf->rings.items[i];
        struct ptrail_recorded_thread *thread;
        PTRAIL_TRY(ptrail_builder_add_kernel_thread(builder, ring->id, NULL, &thread));
        thread->buffer.coverage = PTRAIL_COVERAGE_LATE;
        PTRAIL_TRY(join_ring(perf, ring, &thread->buffer));
    }
    return NULL;
}

static struct ptrail_error *warn_of_losses(struct ptrail_perf *perf) {
    struct ptrail_loader *loader = perf->loader;
    if (perf->file.flaw)
        PTRAIL_TRY(ptrail_builder_warn(&loader->builder,
                                       "%s %s at offset %" PRIu64 "; what comes before is loaded",
                                       loader->path, perf->file.flaw, perf->file.offset));
    /* The reports of a ring that is overwritten do not tell which snapshot they are about. */
    size_t unplaced = 0;
    for (size_t i = 0; perf->info.is_snapshots && i < perf->traced_ring_count; i++)
        unplaced += perf->rings.items[i]->aux.losses.count;
    if (unplaced)
        PTRAIL_TRY(ptrail_builder_warn(&loader->builder,
                                       "tracing was cut off %zu times, as a hypervisor can do, so "
                                       "the snapshots may have gaps that are not marked",
                                       unplaced));
    if (!perf->lost_records)
        return NULL;
    return ptrail_builder_warn(&loader->builder,
                               "perf lost %" PRIu64 " records, so mappings and context switches "
                               "may be missing; a larger --mmap-pages avoids that",
                               perf->lost_records);
}

static struct ptrail_error *load(struct ptrail_perf *perf) {
    struct ptrail_recording *recording = perf->loader->builder.recording;
    PTRAIL_TRY(ptrail_perf_file_read(&perf->file));
    PTRAIL_TRY(find_pt_event(perf));
    set_clock(perf, &recording->clock);
    PTRAIL_TRY(choose_kind(perf, recording));
    PTRAIL_TRY(keep_traced_rings(perf));
    PTRAIL_TRY(ptrail_perf_load_filters(perf));
    PTRAIL_TRY(warn_of_losses(perf));
    PTRAIL_TRY(recording->kind == PTRAIL_KERNEL ? add_kernel_threads(perf) : add_user_tasks(perf));
    PTRAIL_TRY(ptrail_perf_load_kernel(perf));
    return ptrail_perf_load_code(perf);
}

struct ptrail_error *ptrail_perf_data_load(struct ptrail_loader *loader, struct ptrail_data *file) {
    struct stat status;
    struct ptrail_perf perf = {.loader = loader,
                               .recorded_at = stat(loader->path, &status) ? 0 : status.st_mtime,
                               .file = {file, &loader->options.progress, ptrail_perf_gather, &perf},
                               .target_tid = PTRAIL_PERF_NONE};
    struct ptrail_error *error = load(&perf);
    for (size_t i = 0; i < perf.rings.count; i++) {
        ptrail_aux_deinit(&perf.rings.items[i]->aux);
        free(perf.rings.items[i]->cpu.switches.items);
    }
    free(perf.changes.items);
    free(perf.kernel_maps.items);
    free(perf.kernel_changes.items);
    free(perf.patches.items);
    for (size_t i = 0; i < perf.bpf_functions.capacity; i++)
        ptrail_data_release(perf.bpf_functions.slots[i].value);
    ptrail_map_deinit(&perf.bpf_functions);
    free(perf.tasks.items);
    free(perf.rings.items);
    ptrail_map_deinit(&perf.paths_by_hash);
    ptrail_map_deinit(&perf.processes_by_pid);
    ptrail_map_deinit(&perf.tasks_by_ids);
    ptrail_map_deinit(&perf.tasks_by_tid);
    ptrail_map_deinit(&perf.rings_by_id);
    ptrail_perf_file_deinit(&perf.file);
    return error ? ptrail_error_prefix(error, "cannot load %s: ", loader->path) : NULL;
}
