#include "decode/schedule.h"

#include <stdlib.h>

struct builder {
    const struct ptrail_recording *recording;
    struct ptrail_map threads; /* by pid and tid */
    struct ptrail_schedule *schedule;
};

static uint64_t task_key(uint64_t pid, uint64_t tid) {
    return pid << 32 | (uint32_t)tid;
}

static bool add_execution(struct builder *builder, const struct ptrail_switch *task,
                          struct ptrail_execution execution) {
    const struct ptrail_recorded_thread *thread =
        ptrail_map_get(&builder->threads, task_key(task->pid, task->tid));
    execution.pid = task->pid;
    execution.tid = task->tid;
    execution.thread =
        thread ? (uint32_t)(thread - builder->recording->threads.items) : PTRAIL_NO_THREAD;
    return PTRAIL_PUSH(&builder->schedule->executions, execution);
}

/* Adds what ran between two neighbouring records. Either may be null, at an end of the file. */
static bool add_between(struct builder *builder, const struct ptrail_switch *earlier,
                        const struct ptrail_switch *later, bool has_lost_records) {
    bool enters = earlier && earlier->kind == PTRAIL_SWITCH_IN;
    bool leaves = later && later->kind == PTRAIL_SWITCH_OUT;
    bool is_whole = enters && leaves && !has_lost_records &&
                    task_key(earlier->pid, earlier->tid) == task_key(later->pid, later->tid);
    struct ptrail_execution execution = {
        .start_tsc = earlier ? earlier->tsc : 0,
        .end_tsc = later ? later->tsc : UINT64_MAX,
        .has_lost_records = has_lost_records,
        .is_contested = has_lost_records || (enters && leaves && !is_whole),
    };
    if (enters) {
        execution.has_switch_in = true;
        execution.has_switch_out = is_whole;
        if (!add_execution(builder, earlier, execution))
            return false;
    }
    execution.has_switch_in = false;
    execution.has_switch_out = true;
    return !leaves || is_whole || add_execution(builder, later, execution);
}

static bool add_cpu(struct builder *builder, const struct ptrail_cpu *cpu) {
    const struct ptrail_switch *earlier = NULL;
    bool has_lost_records = false;
    for (size_t i = 0; i <= cpu->switches.count; i++) {
        const struct ptrail_switch *later =
            i < cpu->switches.count ? &cpu->switches.items[i] : NULL;
        if (later && later->kind == PTRAIL_SWITCH_LOST) {
            has_lost_records = true;
            continue;
        }
        struct ptrail_lost_interval interval = {earlier ? earlier->tsc : 0,
                                                later ? later->tsc : UINT64_MAX, cpu->id};
        if ((has_lost_records && !PTRAIL_PUSH(&builder->schedule->lost_intervals, interval)) ||
            !add_between(builder, earlier, later, has_lost_records))
            return false;
        earlier = later;
        has_lost_records = false;
    }
    return true;
}

struct ptrail_error *ptrail_schedules_init(struct ptrail_schedule *schedules,
                                           const struct ptrail_recording *recording) {
    struct builder builder = {.recording = recording};
    bool has_memory = true;
    for (size_t i = 0; i < recording->threads.count && has_memory; i++) {
        struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        uint64_t pid = recording->processes.items[thread->process_index].pid;
        has_memory = ptrail_map_put(&builder.threads, task_key(pid, thread->tid), thread);
    }
    for (size_t i = 0; i < recording->cpus.count && has_memory; i++) {
        builder.schedule = &schedules[i];
        has_memory = add_cpu(&builder, &recording->cpus.items[i]);
    }
    ptrail_map_deinit(&builder.threads);
    return has_memory ? NULL : ptrail_out_of_memory();
}

void ptrail_schedule_deinit(struct ptrail_schedule *schedule) {
    free(schedule->executions.items);
    free(schedule->lost_intervals.items);
    *schedule = (struct ptrail_schedule){0};
}
