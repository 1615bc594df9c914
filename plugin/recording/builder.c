/* A recording's processes, threads, CPUs and modules. layout/ places the modules. */
#include "recording/builder.h"

#include "base/text/text.h"
#include "recording/layout/layout.h"
#include "recording/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct ptrail_error *ptrail_builder_init(struct ptrail_builder *builder) {
    *builder = (struct ptrail_builder){0};
    PTRAIL_TRY(ptrail_recording_create(&builder->recording));
    builder->editor.arena = &builder->recording->arena;
    return NULL;
}

static int compare_stops(const void *a, const void *b) {
    return PTRAIL_COMPARE(((const struct ptrail_stop_span *)a)->from_tsc,
                          ((const struct ptrail_stop_span *)b)->from_tsc);
}

/* Their times may have been read on CPUs whose clocks differ a little. */
static void order_stops(struct ptrail_recording *recording) {
    struct ptrail_stop_span *stops = recording->stops.items;
    if (!stops)
        return;
    qsort(stops, recording->stops.count, sizeof *stops, compare_stops);
    size_t kept = 0;
    for (size_t i = 0; i < recording->stops.count; i++)
        if (kept && stops[i].from_tsc < stops[kept - 1].to_tsc)
            stops[kept - 1].to_tsc = PTRAIL_MAX(stops[kept - 1].to_tsc, stops[i].to_tsc);
        else if (stops[i].from_tsc <= stops[i].to_tsc)
            stops[kept++] = stops[i];
    recording->stops.count = kept;
}

struct ptrail_error *ptrail_builder_finish(struct ptrail_builder *builder,
                                           struct ptrail_recording **recording) {
    PTRAIL_TRY(ptrail_layout_finish(builder));
    order_stops(builder->recording);
    *recording = ptrail_recording_retain(builder->recording);
    return NULL;
}

void ptrail_builder_deinit(struct ptrail_builder *builder) {
    free(builder->layouts.items);
    ptrail_map_deinit(&builder->modules_by_hash);
    ptrail_map_deinit(&builder->spaces_by_hash);
    free(builder->marks.items);
    ptrail_recording_release(builder->recording);
    *builder = (struct ptrail_builder){0};
}

struct ptrail_error *ptrail_builder_warn(struct ptrail_builder *builder, const char *format, ...) {
    struct ptrail_recording *recording = builder->recording;
    va_list arguments;
    va_start(arguments, format);
    const char *text = ptrail_text_format_list(&recording->arena, format, arguments);
    va_end(arguments);
    return text && PTRAIL_PUSH(&recording->warnings, text) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_builder_warn_instead(struct ptrail_builder *builder,
                                                 struct ptrail_error *cause) {
    if (cause == ptrail_out_of_memory() || cause == ptrail_interrupted())
        return cause;
    struct ptrail_error *error = ptrail_builder_warn(builder, "%s", ptrail_error_message(cause));
    ptrail_error_destroy(cause);
    return error;
}

/* Replaces a string, which may be null, by the recording's own copy. */
static bool keep(struct ptrail_builder *builder, const char **text) {
    return !*text || (*text = ptrail_arena_copy_string(&builder->recording->arena, *text));
}

static struct ptrail_error *check_room(size_t count, size_t limit, const char *things) {
    return count < limit ? NULL : ptrail_fail("a recording can have at most %zu %s", limit, things);
}

struct ptrail_error *ptrail_buffer_check_size(const struct ptrail_data *data) {
    if (data && data->size > PTRAIL_MAX_BUFFER_BYTES)
        return ptrail_fail("a trace buffer can have at most %" PRIu64 " GiB",
                           PTRAIL_MAX_BUFFER_BYTES >> 30);
    return NULL;
}

struct ptrail_error *ptrail_builder_add_process(struct ptrail_builder *builder, uint64_t pid,
                                                const char *triple, size_t *process) {
    struct ptrail_recording *recording = builder->recording;
    PTRAIL_TRY(check_room(recording->processes.count, PTRAIL_MAX_PROCESSES, "processes"));
    if (!keep(builder, &triple) || !PTRAIL_PUSH(&builder->layouts, (struct ptrail_layout){0}) ||
        !PTRAIL_PUSH(&recording->processes, (struct ptrail_process){.pid = pid, .triple = triple}))
        return ptrail_out_of_memory();
    *process = recording->processes.count - 1;
    return NULL;
}

struct ptrail_error *ptrail_builder_add_thread(struct ptrail_builder *builder, size_t process,
                                               uint64_t tid, const char *name,
                                               struct ptrail_data *data,
                                               struct ptrail_recorded_thread **thread) {
    struct ptrail_recording *recording = builder->recording;
    PTRAIL_TRY(check_room(recording->threads.count, PTRAIL_MAX_THREADS, "threads"));
    PTRAIL_TRY(ptrail_buffer_check_size(data));
    if (!keep(builder, &name) || !PTRAIL_RESERVE(&recording->threads, 1))
        return ptrail_out_of_memory();
    *thread = &recording->threads.items[recording->threads.count++];
    **thread = (struct ptrail_recorded_thread){tid, process, name, {ptrail_data_retain(data)}};
    return NULL;
}

struct ptrail_error *ptrail_builder_add_kernel_thread(struct ptrail_builder *builder, uint32_t cpu,
                                                      struct ptrail_data *data,
                                                      struct ptrail_recorded_thread **thread) {
    char name[32];
    snprintf(name, sizeof name, "kernel_cpu_%" PRIu32, cpu);
    return ptrail_builder_add_thread(builder, 0, cpu, name, data, thread);
}

struct ptrail_error *ptrail_builder_add_cpu(struct ptrail_builder *builder, uint32_t id,
                                            struct ptrail_data *data, struct ptrail_cpu **cpu) {
    struct ptrail_recording *recording = builder->recording;
    PTRAIL_TRY(check_room(recording->cpus.count, PTRAIL_MAX_CPUS, "CPUs"));
    PTRAIL_TRY(ptrail_buffer_check_size(data));
    if (!PTRAIL_RESERVE(&recording->cpus, 1))
        return ptrail_out_of_memory();
    *cpu = &recording->cpus.items[recording->cpus.count++];
    **cpu = (struct ptrail_cpu){id, {ptrail_data_retain(data)}};
    return NULL;
}

struct ptrail_error *ptrail_builder_name_process(struct ptrail_builder *builder, size_t process,
                                                 const char *name) {
    if (!keep(builder, &name))
        return ptrail_out_of_memory();
    builder->recording->processes.items[process].name = name;
    return NULL;
}

struct ptrail_error *ptrail_builder_set_ending(struct ptrail_builder *builder,
                                               struct ptrail_ending *kept,
                                               struct ptrail_ending ending) {
    size_t size = ending.return_address_count * sizeof *ending.return_addresses;
    void *copy = size ? ptrail_arena_allocate(&builder->recording->arena, size) : NULL;
    if ((size && !copy) || !keep(builder, &ending.description))
        return ptrail_out_of_memory();
    ending.return_addresses = size ? memcpy(copy, ending.return_addresses, size) : NULL;
    *kept = ending;
    return NULL;
}

struct ptrail_error *ptrail_builder_add_filter(struct ptrail_builder *builder,
                                               struct ptrail_filter filter) {
    struct ptrail_filters *filters = &builder->recording->filters;
    PTRAIL_TRY(check_room(filters->count, PTRAIL_MAX_FILTERS, "address filters"));
    bool fits = keep(builder, &filter.system_path) && PTRAIL_PUSH(filters, filter);
    return fits ? NULL : ptrail_out_of_memory();
}

struct ptrail_module ptrail_module_of_elf(const char *system_path, const struct ptrail_elf *elf,
                                          uint64_t load_address) {
    return (struct ptrail_module){.system_path = system_path,
                                  .file = elf->path,
                                  .uuid = *elf->build_id ? elf->build_id : NULL,
                                  .data = elf->data,
                                  .load_address = load_address,
                                  .bias = load_address - elf->base,
                                  .is_elf = true};
}

static bool is_same_module(const struct ptrail_module *a, const struct ptrail_module *b) {
    return a->data == b->data && a->load_address == b->load_address && a->is_whole == b->is_whole &&
           a->may_have_changed == b->may_have_changed && a->symbols == b->symbols &&
           ptrail_text_equal(a->system_path, b->system_path) &&
           ptrail_text_equal(a->uuid, b->uuid) && ptrail_text_equal(a->problem, b->problem);
}

static struct ptrail_error *intern_module(struct ptrail_builder *builder,
                                          const struct ptrail_module *description,
                                          struct ptrail_module **module) {
    uint64_t key = ptrail_hash(description->load_address) ^ (uintptr_t)description->data;
    key = ptrail_text_hash(ptrail_text_hash(key, description->system_path), description->uuid);
    for (; (*module = ptrail_map_get(&builder->modules_by_hash, key)); key++)
        if (is_same_module(*module, description))
            return NULL;

    struct ptrail_recording *recording = builder->recording;
    PTRAIL_TRY(check_room(recording->modules.count, PTRAIL_MAX_MODULES, "modules"));
    struct ptrail_module *added = ptrail_arena_allocate(&recording->arena, sizeof *added);
    if (!added)
        return ptrail_out_of_memory();
    *added = *description;
    added->index = (uint32_t)recording->modules.count;
    if (!keep(builder, &added->system_path) || !keep(builder, &added->file) ||
        !keep(builder, &added->uuid) || !keep(builder, &added->problem) ||
        !keep(builder, &added->debug_file) || !PTRAIL_PUSH(&recording->modules, added))
        return ptrail_out_of_memory();
    ptrail_data_retain(added->data);
    *module = added;
    return ptrail_map_put(&builder->modules_by_hash, key, added) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_builder_list_module(struct ptrail_builder *builder, size_t process,
                                                const struct ptrail_module *module) {
    struct ptrail_process *owner = ptrail_builder_process(builder, process);
    size_t count = owner->modules.count;
    if (count && owner->modules.items[count - 1] == module)
        return NULL;
    if (count && !owner->modules.capacity) {
        const struct ptrail_module **own = malloc(count * sizeof *own);
        if (!own)
            return ptrail_out_of_memory();
        owner->modules.items = memcpy(own, owner->modules.items, count * sizeof *own);
        owner->modules.capacity = count;
    }
    return PTRAIL_PUSH(&owner->modules, module) ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_builder_add_module(struct ptrail_builder *builder, size_t process,
                                               const struct ptrail_module *description,
                                               const struct ptrail_module **module) {
    struct ptrail_module *interned;
    PTRAIL_TRY(intern_module(builder, description, &interned));
    *module = interned;
    return ptrail_builder_list_module(builder, process, interned);
}

struct ptrail_error *ptrail_builder_map_elf(struct ptrail_builder *builder, size_t process,
                                            const struct ptrail_module *module,
                                            const struct ptrail_elf *elf, uint64_t tsc) {
    for (size_t i = 0; i < elf->segments.count; i++)
        PTRAIL_TRY(ptrail_builder_map(
            builder, process, ptrail_mapping_of_segment(module, &elf->segments.items[i]), tsc));
    return NULL;
}
