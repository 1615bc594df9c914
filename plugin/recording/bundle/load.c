/* Loading a bundle: its machine, processes, threads and CPUs. No trace or code bytes are read. */
#include "recording/bundle/bundle.h"

#include "base/progress.h"
#include "base/text/text.h"
#include "recording/limits.h"
#include "recording/switches.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <json.h>
#include <stdlib.h>
#include <string.h>

static struct ptrail_error *check_type(const struct ptrail_field *root) {
    const char *type;
    uint64_t version;
    PTRAIL_TRY(ptrail_field_object(root));
    PTRAIL_TRY(ptrail_member_string(root, "type", &type));
    const struct ptrail_field type_field = ptrail_field_member(root, "type");
    if (strcmp(type, "intel-pt") != 0)
        return ptrail_field_blame(
            &type_field, ptrail_fail("no trace plug-in matches the specified type: \"%s\"", type));
    PTRAIL_TRY(ptrail_member_optional_number(root, "ptrailVersion", UINT64_MAX, &version));
    if (version > PTRAIL_BUNDLE_VERSION)
        return ptrail_fail("%s was saved by a newer ptrail, in format version %" PRIu64
                           "; this one reads versions up to %d",
                           root->key, version, PTRAIL_BUNDLE_VERSION);
    return NULL;
}

static struct ptrail_error *choose_kind(const struct ptrail_field *root,
                                        enum ptrail_recording_kind *kind) {
    const struct ptrail_field processes = ptrail_field_member(root, "processes");
    bool has_cpus = ptrail_field_member(root, "cpus").value;
    bool has_kernel = ptrail_field_member(root, "kernel").value;
    size_t process_count = 0;
    if (processes.value)
        PTRAIL_TRY(ptrail_field_array(&processes, PTRAIL_MAX_PROCESSES, &process_count));
    const char *conflict = NULL;
    if (has_cpus && !ptrail_field_member(root, "tscPerfZeroConversion").value)
        conflict = "\"tscPerfZeroConversion\" is required when \"cpus\" is provided";
    else if (has_kernel && process_count)
        conflict = "\"processes\" must be empty when \"kernel\" is provided";
    else if (has_kernel && !has_cpus)
        conflict = "\"cpus\" is required when \"kernel\" is provided";
    else if (!has_kernel && !processes.value)
        conflict = "\"processes\" is required when \"kernel\" is not provided";
    *kind = has_kernel ? PTRAIL_KERNEL : has_cpus ? PTRAIL_PER_CPU : PTRAIL_PER_THREAD;
    return conflict ? ptrail_field_blame(root, ptrail_fail("%s", conflict)) : NULL;
}

static struct ptrail_error *load_cpu_model(const struct ptrail_field *root,
                                           struct ptrail_cpu_model *cpu_model) {
    const struct ptrail_field info = ptrail_field_member(root, "cpuInfo");
    const char *vendor;
    uint64_t family, model, stepping;
    PTRAIL_TRY(ptrail_field_object(&info));
    PTRAIL_TRY(ptrail_member_string(&info, "vendor", &vendor));
    PTRAIL_TRY(ptrail_member_number(&info, "family", UINT64_MAX, &family));
    PTRAIL_TRY(ptrail_member_number(&info, "model", UINT64_MAX, &model));
    PTRAIL_TRY(ptrail_member_number(&info, "stepping", UINT64_MAX, &stepping));
    /* Numbers too large for CPUID name no CPU that we know. */
    if (family <= UINT16_MAX && model <= UINT8_MAX && stepping <= UINT8_MAX)
        *cpu_model = (struct ptrail_cpu_model){strcasestr(vendor, "intel") != NULL,
                                               (uint16_t)family, (uint8_t)model, (uint8_t)stepping};
    return NULL;
}

struct ptrail_error *ptrail_bundle_load_conversion(const struct ptrail_field *root,
                                                   struct ptrail_clock *clock) {
    const struct ptrail_field conversion = ptrail_field_member(root, "tscPerfZeroConversion");
    if (!conversion.value)
        return NULL;
    uint64_t mult, shift;
    PTRAIL_TRY(ptrail_field_object(&conversion));
    PTRAIL_TRY(ptrail_member_number(&conversion, "timeMult", UINT32_MAX, &mult));
    PTRAIL_TRY(ptrail_member_number(&conversion, "timeShift", 63, &shift));
    PTRAIL_TRY(ptrail_member_address(&conversion, "timeZero", &clock->time_zero));
    const struct ptrail_field mult_field = ptrail_field_member(&conversion, "timeMult");
    if (!mult)
        return ptrail_field_reject(&mult_field, "expected a number above 0");
    clock->has_conversion = true;
    clock->time_mult = (uint32_t)mult;
    clock->time_shift = (uint16_t)shift;
    return NULL;
}

static struct ptrail_error *load_timing(const struct ptrail_field *root,
                                        struct ptrail_clock *clock) {
    const struct ptrail_field timing = ptrail_field_member(root, "timingPackets");
    if (!timing.value)
        return NULL;
    uint64_t numerator, denominator, period, ratio;
    PTRAIL_TRY(ptrail_field_object(&timing));
    PTRAIL_TRY(ptrail_member_number(&timing, "tscCtcNumerator", UINT32_MAX, &numerator));
    PTRAIL_TRY(ptrail_member_number(&timing, "tscCtcDenominator", UINT32_MAX, &denominator));
    PTRAIL_TRY(ptrail_member_number(&timing, "mtcPeriod", 15, &period));
    PTRAIL_TRY(ptrail_member_optional_number(&timing, "nominalRatio", UINT8_MAX, &ratio));
    clock->tsc_ctc_numerator = (uint32_t)numerator;
    clock->tsc_ctc_denominator = (uint32_t)denominator;
    clock->mtc_period = (uint8_t)period;
    clock->nominal_ratio = (uint8_t)ratio;
    return NULL;
}

/* The id of an entry, which no earlier one in `seen` has, unless that had ended and freed it. */
static struct ptrail_error *read_id(const struct ptrail_field *entry, const char *key,
                                    uint64_t limit, struct ptrail_map *seen, uint64_t *id) {
    PTRAIL_TRY(ptrail_field_object(entry));
    const struct ptrail_field field = ptrail_field_member(entry, key);
    PTRAIL_TRY(ptrail_field_number(&field, limit, id));
    if (ptrail_map_get(seen, *id))
        return ptrail_field_reject(&field, "repeated id");
    bool is_freed = ptrail_field_member(entry, "ending").value;
    return is_freed || ptrail_map_put(seen, *id, seen) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_bundle_open(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *field, bool hold,
                                        const char **path, struct ptrail_data **data) {
    const char *typed;
    PTRAIL_TRY(ptrail_field_string(field, &typed));
    if (!(*path = ptrail_path_resolve(&bundle->recording->arena, bundle->loader->folder, typed)))
        return ptrail_out_of_memory();
    return ptrail_field_blame(field, ptrail_data_open(*path, hold, data));
}

static struct ptrail_error *load_coverage(const struct ptrail_field *owner,
                                          struct ptrail_buffer *buffer) {
    unsigned coverage;
    PTRAIL_TRY(ptrail_member_word(owner, "coverage", ptrail_coverage_words, &coverage));
    buffer->coverage = coverage;
    return NULL;
}

static struct ptrail_error *load_buffer(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *owner,
                                        struct ptrail_buffer *buffer) {
    const struct ptrail_field trace = ptrail_field_member(owner, "iptTrace"),
                              gaps = ptrail_field_member(owner, "gaps");
    PTRAIL_TRY(ptrail_bundle_open(bundle, &trace, ptrail_loader_may_hold(bundle->loader),
                                  &buffer->path, &buffer->data));
    PTRAIL_TRY(ptrail_field_blame(&trace, ptrail_buffer_check_size(buffer->data)));
    PTRAIL_TRY(load_coverage(owner, buffer));
    size_t count;
    PTRAIL_TRY(ptrail_field_optional_array(&gaps, SIZE_MAX, &count));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field gap = ptrail_field_element(&gaps, i);
        uint64_t offset;
        PTRAIL_TRY(ptrail_field_number(&gap, buffer->data->size, &offset));
        if (i && offset <= buffer->gaps.items[i - 1])
            return ptrail_field_reject(&gap, "expected a larger offset than the one before");
        if (!PTRAIL_PUSH(&buffer->gaps, offset))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *load_thread(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *field, size_t process) {
    uint64_t tid;
    const char *name, *trace;
    struct ptrail_recorded_thread *thread;
    PTRAIL_TRY(read_id(field, "tid", UINT64_MAX, &bundle->tids, &tid));
    PTRAIL_TRY(ptrail_member_optional_string(field, "iptTrace", &trace));
    PTRAIL_TRY(ptrail_member_optional_string(field, "name", &name));
    PTRAIL_TRY(ptrail_field_blame(
        field, ptrail_builder_add_thread(bundle->builder, process, tid, name, NULL, &thread)));
    PTRAIL_TRY(ptrail_bundle_load_ending(bundle, field, &thread->ending));
    if (!trace || bundle->recording->kind != PTRAIL_PER_THREAD)
        return load_coverage(field, &thread->buffer);
    return load_buffer(bundle, field, &thread->buffer);
}

/* Each of the "otherThreads" has the index of its place among all. */
static struct ptrail_error *load_threads(struct ptrail_bundle *bundle,
                                         const struct ptrail_field *threads,
                                         const struct ptrail_field *others, size_t process) {
    size_t count, other_count;
    PTRAIL_TRY(ptrail_field_array(threads, PTRAIL_MAX_THREADS, &count));
    PTRAIL_TRY(ptrail_field_optional_array(others, PTRAIL_MAX_THREADS, &other_count));
    ptrail_map_deinit(&bundle->tids);
    for (size_t i = 0, other = 0; i < count || other < other_count;) {
        uint64_t index = UINT64_MAX;
        struct ptrail_field thread = {0};
        if (other < other_count) {
            thread = ptrail_field_element(others, other);
            PTRAIL_TRY(ptrail_member_optional_number(&thread, "index", UINT32_MAX, &index));
        }
        if (i < count && i + other < index)
            thread = ptrail_field_element(threads, i++);
        else
            other++;
        PTRAIL_TRY(
            ptrail_progress_report(&bundle->loader->options.progress, "Opening traces", i, count));
        PTRAIL_TRY(load_thread(bundle, &thread, process));
    }
    return NULL;
}

/* Gives null if there is none. */
static struct ptrail_error *read_triple(const struct ptrail_field *process, const char **triple) {
    PTRAIL_TRY(ptrail_member_optional_string(process, "triple", triple));
    if (!*triple || !**triple) {
        *triple = NULL;
        return NULL;
    }
    if (!fnmatch("x86_64*", *triple, 0) || !fnmatch("amd64*", *triple, 0) ||
        !fnmatch("i[3456]86*", *triple, 0))
        return NULL;
    const struct ptrail_field field = ptrail_field_member(process, "triple");
    return ptrail_field_reject(&field, "expected an x86 triple");
}

static struct ptrail_error *load_process(struct ptrail_bundle *bundle,
                                         const struct ptrail_field *field) {
    uint64_t pid;
    const char *triple, *name;
    size_t process, count;
    PTRAIL_TRY(read_id(field, "pid", UINT64_MAX, &bundle->pids, &pid));
    PTRAIL_TRY(read_triple(field, &triple));
    PTRAIL_TRY(ptrail_builder_add_process(bundle->builder, pid, triple, &process));
    struct ptrail_process *added = ptrail_builder_process(bundle->builder, process);
    PTRAIL_TRY(ptrail_member_optional_number(field, "parentPid", UINT64_MAX, &added->parent_pid));
    PTRAIL_TRY(ptrail_member_optional_string(field, "name", &name));
    PTRAIL_TRY(ptrail_builder_name_process(bundle->builder, process, name));
    PTRAIL_TRY(ptrail_bundle_load_ending(bundle, field, &added->ending));
    const struct ptrail_field threads = ptrail_field_member(field, "threads"),
                              others = ptrail_field_member(field, "otherThreads");
    PTRAIL_TRY(ptrail_field_array(&threads, PTRAIL_MAX_THREADS, &count));
    /* Modules first: a rebuild replaces them, so they have the first claim on descriptors. */
    PTRAIL_TRY(ptrail_bundle_load_code(bundle, field, process));
    return load_threads(bundle, &threads, &others, process);
}

static struct ptrail_error *load_cpu(struct ptrail_bundle *bundle,
                                     const struct ptrail_field *field) {
    uint64_t id;
    struct ptrail_cpu *cpu;
    PTRAIL_TRY(read_id(field, "id", UINT32_MAX - 1, &bundle->cpu_ids, &id));
    PTRAIL_TRY(ptrail_builder_add_cpu(bundle->builder, (uint32_t)id, NULL, &cpu));
    PTRAIL_TRY(load_buffer(bundle, field, &cpu->buffer));
    const struct ptrail_field switches = ptrail_field_member(field, "contextSwitchTrace");
    const char *path;
    struct ptrail_data *records;
    PTRAIL_TRY(ptrail_bundle_open(bundle, &switches, true, &path, &records));
    struct ptrail_error *error = ptrail_switches_parse(records, &bundle->recording->clock, cpu);
    ptrail_data_release(records);
    return error ? ptrail_field_blame(&switches, ptrail_error_prefix(error, "%s: ", path)) : NULL;
}

static struct ptrail_error *load_kernel_cpu(struct ptrail_bundle *bundle,
                                            const struct ptrail_field *field) {
    uint64_t id;
    PTRAIL_TRY(read_id(field, "id", UINT32_MAX - 1, &bundle->cpu_ids, &id));
    struct ptrail_recorded_thread *thread;
    PTRAIL_TRY(ptrail_builder_add_kernel_thread(bundle->builder, (uint32_t)id, NULL, &thread));
    return load_buffer(bundle, field, &thread->buffer);
}

static struct ptrail_error *load_each(struct ptrail_bundle *bundle, const struct ptrail_field *root,
                                      const char *key, size_t limit,
                                      struct ptrail_error *(*load)(struct ptrail_bundle *,
                                                                   const struct ptrail_field *)) {
    const struct ptrail_field array = ptrail_field_member(root, key);
    size_t count;
    PTRAIL_TRY(ptrail_field_array(&array, limit, &count));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field element = ptrail_field_element(&array, i);
        PTRAIL_TRY(
            ptrail_progress_report(&bundle->loader->options.progress, "Opening traces", i, count));
        PTRAIL_TRY(load(bundle, &element));
    }
    return NULL;
}

static struct ptrail_error *load_kernel(struct ptrail_bundle *bundle,
                                        const struct ptrail_field *root) {
    const struct ptrail_field kernel = ptrail_field_member(root, "kernel");
    size_t process;
    PTRAIL_TRY(ptrail_field_object(&kernel));
    PTRAIL_TRY(ptrail_builder_add_process(bundle->builder, PTRAIL_KERNEL_PID, NULL, &process));
    PTRAIL_TRY(ptrail_bundle_load_kernel_code(bundle, &kernel, process));
    return load_each(bundle, root, "cpus", PTRAIL_MAX_CPUS, load_kernel_cpu);
}

static struct ptrail_error *load_root(struct ptrail_bundle *bundle,
                                      const struct ptrail_field *root) {
    struct ptrail_recording *recording = bundle->recording;
    PTRAIL_TRY(check_type(root));
    PTRAIL_TRY(choose_kind(root, &recording->kind));
    PTRAIL_TRY(ptrail_bundle_load_conversion(root, &recording->clock));
    PTRAIL_TRY(load_timing(root, &recording->clock));
    PTRAIL_TRY(load_cpu_model(root, &recording->cpu_model));
    PTRAIL_TRY(ptrail_bundle_load_facts(bundle, root));
    if (recording->kind == PTRAIL_KERNEL)
        return load_kernel(bundle, root);
    const struct ptrail_field kernel = ptrail_field_member(root, "sharedKernel");
    if (kernel.value) {
        PTRAIL_TRY(ptrail_field_object(&kernel));
        PTRAIL_TRY(ptrail_bundle_load_code(bundle, &kernel, PTRAIL_ALL_PROCESSES));
    }
    PTRAIL_TRY(load_each(bundle, root, "processes", PTRAIL_MAX_PROCESSES, load_process));
    if (recording->kind == PTRAIL_PER_THREAD)
        return NULL;
    PTRAIL_TRY(load_each(bundle, root, "cpus", PTRAIL_MAX_CPUS, load_cpu));
    return ptrail_switches_add_threads(bundle->builder);
}

struct ptrail_error *ptrail_bundle_load(struct ptrail_loader *loader, struct ptrail_data *file) {
    struct ptrail_bundle bundle = {loader, &loader->builder, loader->builder.recording};
    if (file->size > PTRAIL_MAX_DESCRIPTION_BYTES)
        return ptrail_fail("%s is no perf data, and a description can have at most %d MiB",
                           loader->path, PTRAIL_MAX_DESCRIPTION_BYTES >> 20);
    char *text = ptrail_arena_allocate(&bundle.recording->arena, file->size + 1);
    if (!text)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_read(file, 0, file->size, text));
    bundle.recording->description = text;
    struct ptrail_field root;
    PTRAIL_TRY(ptrail_description_parse(text, file->size, loader->path, &root));
    struct ptrail_error *error = load_root(&bundle, &root);
    json_object_put(root.value);
    ptrail_map_deinit(&bundle.pids);
    ptrail_map_deinit(&bundle.tids);
    ptrail_map_deinit(&bundle.cpu_ids);
    ptrail_map_deinit(&bundle.modules_by_id);
    ptrail_map_deinit(&bundle.code_by_offset);
    ptrail_data_release(bundle.generated_code);
    free(bundle.names.items);
    return error;
}
