#include "recording/save.h"

#include "recording/bundle.h"
#include "recording/saver.h"
#include "recording/switches.h"
#include "recording/text.h"

#include <inttypes.h>
#include <json.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void save_numbered_file(struct ptrail_saver *saver, struct json_object *owner,
                               const char *key, const char *top, uint64_t id, const char *extension,
                               struct ptrail_data *data) {
    char name[64];
    snprintf(name, sizeof name, "%" PRIu64 ".%s", id, extension);
    ptrail_saver_string(saver, owner, key, ptrail_saver_file(saver, top, name, data));
}

static void save_buffer(struct ptrail_saver *saver, struct json_object *owner, const char *top,
                        uint64_t id, const struct ptrail_buffer *buffer) {
    struct json_object *gaps = buffer->gaps.count ? ptrail_saver_array(saver, owner, "gaps") : NULL;
    for (size_t i = 0; i < buffer->gaps.count; i++)
        if (!i || buffer->gaps.items[i] > buffer->gaps.items[i - 1])
            ptrail_saver_number(saver, gaps, NULL, buffer->gaps.items[i]);
    save_numbered_file(saver, owner, "iptTrace", top, id, "intelpt_trace", buffer->data);
}

static void save_cpu(struct ptrail_saver *saver, struct json_object *cpus,
                     const struct ptrail_cpu *cpu) {
    struct json_object *object = ptrail_saver_object(saver, cpus, NULL);
    struct ptrail_data *records = NULL;
    ptrail_saver_check(saver, ptrail_switches_encode(cpu->switches.items, cpu->switches.count,
                                                     &saver->recording->clock, &records));
    save_numbered_file(saver, object, "contextSwitchTrace", "cpus", cpu->id,
                       "perf_context_switch_trace", records);
    ptrail_data_release(records);
    ptrail_saver_number(saver, object, "id", cpu->id);
    save_buffer(saver, object, "cpus", cpu->id, &cpu->buffer);
}

static bool is_relevant(const struct ptrail_cpu *cpu, size_t index, const struct ptrail_map *pids) {
    return index < cpu->switches.count && (cpu->switches.items[index].kind == PTRAIL_SWITCH_LOST ||
                                           ptrail_map_get(pids, cpu->switches.items[index].pid));
}

/* The neighbours of a relevant switch stay too: they bound an execution that lacks one end. */
static void save_compact_cpu(struct ptrail_saver *saver, struct json_object *cpus,
                             const struct ptrail_cpu *cpu, const struct ptrail_map *pids) {
    struct ptrail_cpu compact = {.id = cpu->id, .buffer = cpu->buffer};
    for (size_t i = 0; i < cpu->switches.count; i++)
        if (is_relevant(cpu, i - 1, pids) || is_relevant(cpu, i, pids) ||
            is_relevant(cpu, i + 1, pids))
            ptrail_saver_check(saver, ptrail_switches_add(&compact, cpu->switches.items[i]));
    if (compact.switches.count)
        save_cpu(saver, cpus, &compact);
    free(compact.switches.items);
}

static void save_cpus(struct ptrail_saver *saver, struct json_object *root, bool compact) {
    const struct ptrail_recording *recording = saver->recording;
    struct json_object *cpus = ptrail_saver_array(saver, root, "cpus");
    struct ptrail_map pids = {0};
    for (size_t i = 0; compact && i < recording->processes.count; i++)
        ptrail_saver_has(saver, ptrail_map_put(&pids, recording->processes.items[i].pid, saver));
    for (size_t i = 0; i < recording->cpus.count; i++)
        if (compact)
            save_compact_cpu(saver, cpus, &recording->cpus.items[i], &pids);
        else
            save_cpu(saver, cpus, &recording->cpus.items[i]);
    ptrail_map_deinit(&pids);
    for (size_t i = 0; recording->kind == PTRAIL_KERNEL && i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        save_cpu(saver, cpus, &(struct ptrail_cpu){(uint32_t)thread->tid, thread->buffer});
    }
}

/* As in LLDB, untraced threads are left out. It could not decode the others beside them. */
static void save_thread(struct ptrail_saver *saver, struct json_object *threads,
                        const struct ptrail_recorded_thread *thread) {
    bool has_own_buffer = saver->recording->kind == PTRAIL_PER_THREAD;
    if (has_own_buffer && !thread->buffer.data)
        return;
    struct json_object *object = ptrail_saver_object(saver, threads, NULL);
    if (has_own_buffer)
        save_buffer(saver, object, "threads", thread->tid, &thread->buffer);
    if (thread->name)
        ptrail_saver_string(saver, object, "name", thread->name);
    ptrail_saver_number(saver, object, "tid", thread->tid);
}

static void save_processes(struct ptrail_saver *saver, struct json_object *root) {
    const struct ptrail_recording *recording = saver->recording;
    struct json_object *processes = ptrail_saver_array(saver, root, "processes");
    struct json_object **thread_arrays =
        ptrail_arena_allocate(&saver->arena, recording->processes.count * sizeof *thread_arrays);
    if (!ptrail_saver_has(saver, thread_arrays))
        return;
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct ptrail_process *process = &recording->processes.items[i];
        struct json_object *object = ptrail_saver_object(saver, processes, NULL);
        ptrail_saver_code(saver, object, process);
        ptrail_saver_number(saver, object, "pid", process->pid);
        thread_arrays[i] = ptrail_saver_array(saver, object, "threads");
        ptrail_saver_string(saver, object, "triple", process->triple);
    }
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        save_thread(saver, thread_arrays[thread->process_index], thread);
    }
}

static void save_cpu_model(struct ptrail_saver *saver, struct json_object *root) {
    const struct ptrail_cpu_model *model = &saver->recording->cpu_model;
    struct json_object *info = ptrail_saver_object(saver, root, "cpuInfo");
    ptrail_saver_number(saver, info, "family", model->family);
    ptrail_saver_number(saver, info, "model", model->model);
    ptrail_saver_number(saver, info, "stepping", model->stepping);
    ptrail_saver_string(saver, info, "vendor", model->is_intel ? "GenuineIntel" : "Unknown");
}

static void save_clock(struct ptrail_saver *saver, struct json_object *root) {
    const struct ptrail_clock *clock = &saver->recording->clock;
    if (clock->tsc_ctc_numerator || clock->nominal_ratio) {
        struct json_object *timing = ptrail_saver_object(saver, root, "timingPackets");
        ptrail_saver_number(saver, timing, "mtcPeriod", clock->mtc_period);
        ptrail_saver_number(saver, timing, "nominalRatio", clock->nominal_ratio);
        ptrail_saver_number(saver, timing, "tscCtcDenominator", clock->tsc_ctc_denominator);
        ptrail_saver_number(saver, timing, "tscCtcNumerator", clock->tsc_ctc_numerator);
    }
    if (!clock->has_conversion) {
        ptrail_saver_string(saver, root, "tscPerfZeroConversion", NULL);
        return;
    }
    struct json_object *conversion = ptrail_saver_object(saver, root, "tscPerfZeroConversion");
    char zero[24];
    snprintf(zero, sizeof zero, "%" PRIu64, clock->time_zero);
    ptrail_saver_number(saver, conversion, "timeMult", clock->time_mult);
    ptrail_saver_number(saver, conversion, "timeShift", clock->time_shift);
    ptrail_saver_string(saver, conversion, "timeZero", zero);
}

static void save_root(struct ptrail_saver *saver, struct json_object *root, bool compact) {
    const struct ptrail_recording *recording = saver->recording;
    save_cpu_model(saver, root);
    if (recording->kind == PTRAIL_PER_THREAD)
        ptrail_saver_string(saver, root, "cpus", NULL);
    else
        save_cpus(saver, root, compact);
    if (recording->kind == PTRAIL_KERNEL) {
        ptrail_saver_kernel_code(saver, ptrail_saver_object(saver, root, "kernel"),
                                 &recording->processes.items[0]);
        ptrail_saver_string(saver, root, "processes", NULL);
    } else {
        ptrail_saver_string(saver, root, "kernel", NULL);
        save_processes(saver, root);
    }
    ptrail_saver_number(saver, root, "ptrailVersion", PTRAIL_BUNDLE_VERSION);
    save_clock(saver, root);
    ptrail_saver_string(saver, root, "type", "intel-pt");
}

/* The description is staged last, so that it is the last file to move into place. */
static struct ptrail_error *stage_description(struct ptrail_saver *saver,
                                              struct json_object *root) {
    enum {
        FORMAT = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE
    };
    size_t size;
    const char *text = json_object_to_json_string_length(root, FORMAT, &size);
    if (!text)
        return ptrail_out_of_memory();
    struct ptrail_error *error = ptrail_description_check_size(text, size);
    if (error)
        return ptrail_error_prefix(error, "the recording is too intricate for a bundle: ");
    struct ptrail_data *data;
    PTRAIL_TRY(ptrail_data_copy(text, size, &data));
    error = ptrail_staging_add(&saver->staging, PTRAIL_DESCRIPTION_NAME, data);
    ptrail_data_release(data);
    return error;
}

static struct ptrail_error *resolve_folder(struct ptrail_saver *saver, const char *typed,
                                           char **folder) {
    char current[PATH_MAX];
    if (!*typed)
        return ptrail_fail("the folder's name is empty");
    if (!getcwd(current, sizeof current) && *typed != '/')
        return ptrail_fail_errno("cannot find the working directory");
    if (!(*folder = ptrail_path_resolve(&saver->arena, current, typed)))
        return ptrail_out_of_memory();
    for (size_t end = strlen(*folder); end > 1 && (*folder)[end - 1] == '/';)
        (*folder)[--end] = '\0';
    return NULL;
}

static struct ptrail_error *write_files(struct ptrail_saver *saver, const char *typed,
                                        const struct ptrail_progress *progress,
                                        char **description_path) {
    char *folder = NULL, *path;
    PTRAIL_TRY(resolve_folder(saver, typed, &folder));
    if (asprintf(&path, "%s/%s", folder, PTRAIL_DESCRIPTION_NAME) < 0)
        return ptrail_out_of_memory();
    struct ptrail_error *error = ptrail_staging_commit(&saver->staging, folder, progress);
    if (error || !description_path)
        free(path);
    else
        *description_path = path;
    return error;
}

struct ptrail_error *ptrail_recording_save(const struct ptrail_recording *recording,
                                           const char *folder,
                                           const struct ptrail_save_options *options,
                                           char **description_path) {
    struct ptrail_saver saver = {.recording = recording};
    struct json_object *root = json_object_new_object();
    ptrail_saver_has(&saver, root);
    save_root(&saver, root, options && options->compact);
    if (!saver.error)
        saver.error = stage_description(&saver, root);
    if (!saver.error)
        saver.error =
            write_files(&saver, folder, options ? &options->progress : NULL, description_path);
    json_object_put(root);
    ptrail_map_deinit(&saver.paths);
    ptrail_map_deinit(&saver.module_files);
    ptrail_staging_deinit(&saver.staging);
    ptrail_arena_deinit(&saver.arena);
    return saver.error;
}
