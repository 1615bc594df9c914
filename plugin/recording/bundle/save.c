#include "recording/bundle/save.h"

#include "base/text/text.h"
#include "recording/bundle/bundle.h"
#include "recording/bundle/saver.h"
#include "recording/bundle/values/value_file.h"
#include "recording/switches.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void save_numbered_file(struct ptrail_saver *saver, const char *key, const char *top,
                               uint64_t id, const char *extension, struct ptrail_data *data) {
    char name[64];
    snprintf(name, sizeof name, "%" PRIu64 ".%s", id, extension);
    ptrail_json_string(&saver->json, key, ptrail_saver_file(saver, top, name, data));
}

static void save_coverage(struct ptrail_saver *saver, const struct ptrail_buffer *buffer) {
    if (buffer->coverage)
        ptrail_json_string(&saver->json, "coverage", ptrail_coverage_words[buffer->coverage]);
}

static void save_buffer(struct ptrail_saver *saver, const char *top, uint64_t id,
                        const struct ptrail_buffer *buffer) {
    save_coverage(saver, buffer);
    if (buffer->gaps.count) {
        ptrail_json_begin_array(&saver->json, "gaps");
        for (size_t i = 0; i < buffer->gaps.count; i++)
            if (!i || buffer->gaps.items[i] > buffer->gaps.items[i - 1])
                ptrail_json_number(&saver->json, NULL, buffer->gaps.items[i]);
        ptrail_json_end_array(&saver->json);
    }
    save_numbered_file(saver, "iptTrace", top, id, "intelpt_trace", buffer->data);
}

static void save_cpu(struct ptrail_saver *saver, const struct ptrail_cpu *cpu) {
    ptrail_json_begin_object(&saver->json, NULL);
    struct ptrail_data *records = NULL;
    ptrail_saver_check(saver, ptrail_switches_encode(cpu->switches.items, cpu->switches.count,
                                                     &saver->recording->clock, &records));
    save_numbered_file(saver, "contextSwitchTrace", "cpus", cpu->id, "perf_context_switch_trace",
                       records);
    ptrail_data_release(records);
    ptrail_json_number(&saver->json, "id", cpu->id);
    save_buffer(saver, "cpus", cpu->id, &cpu->buffer);
    ptrail_json_end_object(&saver->json);
}

static bool is_relevant(const struct ptrail_cpu *cpu, size_t index, const struct ptrail_map *pids) {
    return index < cpu->switches.count && (cpu->switches.items[index].kind == PTRAIL_SWITCH_LOST ||
                                           ptrail_map_get(pids, cpu->switches.items[index].pid));
}

/* The neighbours of a relevant switch stay too: they bound an execution that lacks one end. */
static void save_compact_cpu(struct ptrail_saver *saver, const struct ptrail_cpu *cpu,
                             const struct ptrail_map *pids) {
    struct ptrail_cpu compact = {.id = cpu->id, .buffer = cpu->buffer};
    for (size_t i = 0; i < cpu->switches.count; i++)
        if (is_relevant(cpu, i - 1, pids) || is_relevant(cpu, i, pids) ||
            is_relevant(cpu, i + 1, pids))
            ptrail_saver_check(saver, ptrail_switches_add(&compact, cpu->switches.items[i]));
    if (compact.switches.count)
        save_cpu(saver, &compact);
    free(compact.switches.items);
}

static void save_cpus(struct ptrail_saver *saver, bool compact) {
    const struct ptrail_recording *recording = saver->recording;
    ptrail_json_begin_array(&saver->json, "cpus");
    struct ptrail_map pids = {0};
    for (size_t i = 0; compact && i < recording->processes.count; i++)
        ptrail_saver_has(saver, ptrail_map_put(&pids, recording->processes.items[i].pid, saver));
    for (size_t i = 0; i < recording->cpus.count; i++)
        if (compact)
            save_compact_cpu(saver, &recording->cpus.items[i], &pids);
        else
            save_cpu(saver, &recording->cpus.items[i]);
    ptrail_map_deinit(&pids);
    for (size_t i = 0; recording->kind == PTRAIL_KERNEL && i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        save_cpu(saver, &(struct ptrail_cpu){(uint32_t)thread->tid, thread->buffer});
    }
    ptrail_json_end_array(&saver->json);
}

/* LLDB could not decode the other threads beside one that has no trace. */
static bool suits_lldb(const struct ptrail_saver *saver,
                       const struct ptrail_recorded_thread *thread) {
    return thread->buffer.data || saver->recording->kind != PTRAIL_PER_THREAD;
}

static void save_thread(struct ptrail_saver *saver, const struct ptrail_recorded_thread *thread,
                        size_t index) {
    ptrail_json_begin_object(&saver->json, NULL);
    if (thread->buffer.data && saver->recording->kind == PTRAIL_PER_THREAD)
        save_buffer(saver, "threads", thread->tid, &thread->buffer);
    else
        save_coverage(saver, &thread->buffer);
    ptrail_saver_ending(saver, &thread->ending);
    if (!suits_lldb(saver, thread))
        ptrail_json_number(&saver->json, "index", index);
    ptrail_saver_text(saver, "name", thread->name);
    ptrail_json_number(&saver->json, "tid", thread->tid);
    ptrail_json_end_object(&saver->json);
}

/* For each process, the index of its first thread; for each thread, that of its next. */
struct thread_chains {
    size_t *first, *next;
};

static bool chain_threads(struct ptrail_saver *saver, struct thread_chains *chains) {
    const struct ptrail_recording *recording = saver->recording;
    size_t count = recording->processes.count + recording->threads.count;
    chains->first = ptrail_arena_allocate(&saver->arena, count * sizeof(size_t));
    if (!ptrail_saver_has(saver, chains->first))
        return false;
    memset(chains->first, 0xff, count * sizeof(size_t));
    chains->next = chains->first + recording->processes.count;
    for (size_t i = recording->threads.count; i--;) {
        size_t *first = &chains->first[recording->threads.items[i].process_index];
        chains->next[i] = *first;
        *first = i;
    }
    return true;
}

/* Gives how many threads of the process belong in the other list. */
static size_t save_thread_list(struct ptrail_saver *saver, const struct thread_chains *chains,
                               size_t process, bool for_lldb) {
    size_t index = 0, other_count = 0;
    ptrail_json_begin_array(&saver->json, for_lldb ? "threads" : "otherThreads");
    for (size_t i = chains->first[process]; i != SIZE_MAX; i = chains->next[i], index++) {
        const struct ptrail_recorded_thread *thread = &saver->recording->threads.items[i];
        if (suits_lldb(saver, thread) == for_lldb)
            save_thread(saver, thread, index);
        else
            other_count++;
    }
    ptrail_json_end_array(&saver->json);
    return other_count;
}

static void save_processes(struct ptrail_saver *saver) {
    const struct ptrail_recording *recording = saver->recording;
    struct thread_chains chains;
    if (!chain_threads(saver, &chains))
        return;
    ptrail_json_begin_array(&saver->json, "processes");
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct ptrail_process *process = &recording->processes.items[i];
        ptrail_json_begin_object(&saver->json, NULL);
        ptrail_saver_code(saver, i);
        ptrail_saver_ending(saver, &process->ending);
        ptrail_saver_text(saver, "name", process->name);
        if (process->parent_pid)
            ptrail_json_number(&saver->json, "parentPid", process->parent_pid);
        ptrail_json_number(&saver->json, "pid", process->pid);
        if (save_thread_list(saver, &chains, i, true))
            save_thread_list(saver, &chains, i, false);
        ptrail_json_string(&saver->json, "triple", process->triple);
        ptrail_json_end_object(&saver->json);
    }
    ptrail_json_end_array(&saver->json);
}

static void save_cpu_model(struct ptrail_saver *saver) {
    const struct ptrail_cpu_model *model = &saver->recording->cpu_model;
    ptrail_json_begin_object(&saver->json, "cpuInfo");
    ptrail_json_number(&saver->json, "family", model->family);
    ptrail_json_number(&saver->json, "model", model->model);
    ptrail_json_number(&saver->json, "stepping", model->stepping);
    ptrail_json_string(&saver->json, "vendor", model->is_intel ? "GenuineIntel" : "Unknown");
    ptrail_json_end_object(&saver->json);
}

static void save_clock(struct ptrail_saver *saver) {
    const struct ptrail_clock *clock = &saver->recording->clock;
    if (clock->tsc_ctc_numerator || clock->nominal_ratio) {
        ptrail_json_begin_object(&saver->json, "timingPackets");
        ptrail_json_number(&saver->json, "mtcPeriod", clock->mtc_period);
        ptrail_json_number(&saver->json, "nominalRatio", clock->nominal_ratio);
        ptrail_json_number(&saver->json, "tscCtcDenominator", clock->tsc_ctc_denominator);
        ptrail_json_number(&saver->json, "tscCtcNumerator", clock->tsc_ctc_numerator);
        ptrail_json_end_object(&saver->json);
    }
    if (!clock->has_conversion) {
        ptrail_json_null(&saver->json, "tscPerfZeroConversion");
        return;
    }
    ptrail_json_begin_object(&saver->json, "tscPerfZeroConversion");
    char zero[24];
    snprintf(zero, sizeof zero, "%" PRIu64, clock->time_zero);
    ptrail_json_number(&saver->json, "timeMult", clock->time_mult);
    ptrail_json_number(&saver->json, "timeShift", clock->time_shift);
    ptrail_json_string(&saver->json, "timeZero", zero);
    ptrail_json_end_object(&saver->json);
}

/* Memory holds secrets, so the values of an earlier bundle must not stay behind in this one. */
static void save_values(struct ptrail_saver *saver) {
    const struct ptrail_value_log *log = saver->recording->values;
    struct ptrail_data *file = NULL;
    if (saver->options.with_values && log && !log->problem && !saver->error) {
        ptrail_saver_check(saver, ptrail_value_file_write(log, &saver->options.progress, &file));
        ptrail_json_string(&saver->json, "values", PTRAIL_VALUE_FILE_NAME);
    }
    ptrail_saver_check(saver,
                       ptrail_staging_add(&saver->staging, PTRAIL_VALUE_FILE_NAME, file, true));
    ptrail_data_release(file);
}

static void save_root(struct ptrail_saver *saver) {
    const struct ptrail_recording *recording = saver->recording;
    ptrail_json_begin_object(&saver->json, NULL);
    save_cpu_model(saver);
    if (recording->kind == PTRAIL_PER_THREAD)
        ptrail_json_null(&saver->json, "cpus");
    else
        save_cpus(saver, saver->options.compact);
    if (recording->kind == PTRAIL_KERNEL) {
        ptrail_json_begin_object(&saver->json, "kernel");
        ptrail_saver_kernel_code(saver, &recording->processes.items[0]);
        ptrail_json_end_object(&saver->json);
        ptrail_json_null(&saver->json, "processes");
    } else {
        ptrail_json_null(&saver->json, "kernel");
        ptrail_saver_shared_kernel(saver);
        save_processes(saver);
    }
    ptrail_saver_facts(saver);
    ptrail_json_number(&saver->json, "ptrailVersion", saver->version);
    save_clock(saver);
    ptrail_json_string(&saver->json, "type", "intel-pt");
    save_values(saver);
    ptrail_json_end_object(&saver->json);
}

/* The description is staged last, so that it is the last file to move into place. */
static struct ptrail_error *stage_description(struct ptrail_saver *saver) {
    ptrail_write_char(&saver->text, '\n');
    const char *text = ptrail_writer_text(&saver->text);
    size_t size = saver->text.size;
    if (!text)
        return ptrail_out_of_memory();
    struct ptrail_error *error = ptrail_description_check_size(text, size);
    if (error)
        return ptrail_error_prefix(error, "the recording is too intricate for a bundle: ");
    struct ptrail_data *data;
    PTRAIL_TRY(ptrail_data_copy(text, size, &data));
    error = ptrail_staging_add(&saver->staging, PTRAIL_DESCRIPTION_NAME, data, false);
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
                                        char **description_path) {
    char *folder = NULL, *path;
    PTRAIL_TRY(resolve_folder(saver, typed, &folder));
    if (asprintf(&path, "%s/%s", folder, PTRAIL_DESCRIPTION_NAME) < 0)
        return ptrail_out_of_memory();
    struct ptrail_error *error =
        ptrail_staging_commit(&saver->staging, folder, &saver->options.progress);
    if (error || !description_path)
        free(path);
    else
        *description_path = path;
    return error;
}

static void warn_of_system_debug_files(struct ptrail_saver *saver) {
    const char *modules = ptrail_writer_text(&saver->system_debug_files);
    if (ptrail_saver_has(saver, modules) && *modules)
        ptrail_saver_warn(saver, "left out the system's debug files for %s", modules);
}

struct ptrail_error *ptrail_recording_save(const struct ptrail_recording *recording,
                                           const char *folder,
                                           const struct ptrail_save_options *options,
                                           char **description_path) {
    struct ptrail_saver saver = {.recording = recording,
                                 .json = {&saver.text, true},
                                 .version = PTRAIL_BUNDLE_FIRST_VERSION};
    if (options)
        saver.options = *options;
    save_root(&saver);
    warn_of_system_debug_files(&saver);
    if (!saver.error)
        saver.error = stage_description(&saver);
    if (!saver.error)
        saver.error = write_files(&saver, folder, description_path);
    for (size_t i = 0; !saver.error && saver.options.warn && i < saver.warnings.count; i++)
        saver.options.warn(saver.options.context, saver.warnings.items[i]);
    ptrail_saver_deinit(&saver);
    return saver.error;
}
