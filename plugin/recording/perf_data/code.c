/* The code over time in a perf.data file: replaying its mappings, forks and execs. */
#include "recording/perf_data/perf_data.h"

#include "base/progress.h"
#include "base/text.h"

#include <inttypes.h>
#include <sys/stat.h>

static const char KERNEL_NAME[] = "[kernel.kallsyms]", DELETED[] = " (deleted)";

struct replay {
    struct ptrail_perf *perf;
    struct ptrail_builder *builder;
    time_t recorded_at;
    bool has_time; /* else the order of mappings, and when each began, is unknown */
    bool has_warned_of_order;
    /* The kernel, if it was traced: a file, or else a missing module of `kernel_size` bytes. */
    struct ptrail_module kernel;
    const struct ptrail_elf *kernel_elf;
    uint64_t kernel_size;
};

static bool mappings_have_time(const struct ptrail_perf *perf) {
    bool has_time = perf->loader->builder.recording->clock.has_conversion;
    for (size_t i = 0; i < perf->file.events.count; i++) {
        const struct perf_event_attr *event = perf->file.events.items[i];
        if (event->mmap || event->mmap2)
            has_time &= event->sample_id_all && event->sample_type & PERF_SAMPLE_TIME &&
                        !event->use_clockid;
    }
    return has_time;
}

static const char *build_id_of(const struct ptrail_perf_change *map,
                               const struct ptrail_perf_path *path) {
    return map->build_id ? map->build_id : path->is_several_files ? NULL : path->build_id;
}

static struct ptrail_error *report_missing(struct replay *replay, struct ptrail_found *found) {
    if (found->is_reported)
        return NULL;
    found->is_reported = true;
    const char *id = found->wanted.build_id;
    return ptrail_builder_warn(replay->builder, "no code for %s%s%s (%s)",
                               found->wanted.system_path, id ? ", build id " : "", id ? id : "",
                               found->problem);
}

static struct ptrail_error *find_file(struct replay *replay, const struct ptrail_perf_change *map,
                                      struct ptrail_found **found) {
    struct ptrail_perf_path *path = map->path;
    /* The kernel has one name for the vdso of 32-bit and of 64-bit processes; perf has two. */
    if (!strcmp(path->name, "[vdso]") && map->start <= UINT32_MAX)
        PTRAIL_TRY(ptrail_perf_path(replay->perf, "[vdso32]", &path));
    const char *name = path->name, *suffix = strrchr(name, *DELETED);
    if (suffix && !strcmp(suffix, DELETED) &&
        !(name =
              ptrail_text_format(&replay->perf->loader->arena, "%.*s", (int)(suffix - name), name)))
        return ptrail_out_of_memory();
    const struct ptrail_wanted wanted = {
        name,       *name == '/' ? name : NULL, build_id_of(map, path),
        map->inode, replay->recorded_at,        replay->perf->os_release};
    return ptrail_loader_find(replay->perf->loader, &wanted, found);
}

static bool is_anonymous(const char *name) {
    return *name == '/' ? name[1] == '/' : strcmp(name, "[vdso]") != 0;
}

static struct ptrail_error *describe_anonymous(struct replay *replay, struct ptrail_perf_path *path,
                                               struct ptrail_module *module) {
    *module = (struct ptrail_module){.system_path = path->name,
                                     .problem = "perf keeps no copy of code that has no file"};
    /* Every process has this page, and the kernel never lets it run. */
    if (path->is_reported || !strcmp(path->name, "[vsyscall]"))
        return NULL;
    path->is_reported = true;
    return ptrail_builder_warn(replay->builder, "no code for %s (%s)", path->name, module->problem);
}

static struct ptrail_error *describe(struct replay *replay, const struct ptrail_perf_change *map,
                                     struct ptrail_module *module) {
    if (is_anonymous(map->path->name))
        return describe_anonymous(replay, map->path, module);
    struct ptrail_found *found;
    PTRAIL_TRY(find_file(replay, map, &found));
    uint64_t load_address = map->start - map->offset;
    if (!found->elf) {
        *module = (struct ptrail_module){.system_path = found->wanted.system_path,
                                         .uuid = found->wanted.build_id,
                                         .problem = found->problem,
                                         .load_address = load_address};
        return report_missing(replay, found);
    }
    ptrail_elf_load_address(found->elf, map->start, map->offset, map->size, &load_address);
    *module = ptrail_module_of_elf(found->wanted.system_path, found->elf, load_address);
    map->task->process->is_32_bit = found->elf->is_32_bit;
    return NULL;
}

/* With no time to tell which of two mappings was there, neither is used where they overlap. */
static struct ptrail_error *map_without_time(struct replay *replay, size_t process,
                                             struct ptrail_mapping mapping) {
    static const struct ptrail_module unknown = {
        .system_path = "[ambiguous]",
        .problem = "different code was mapped here at times that the recording does not tell"};
    const struct ptrail_space *space = ptrail_builder_space(replay->builder, process);
    mapping = ptrail_mapping_clip(mapping);
    while (mapping.start < mapping.end) {
        const struct ptrail_mapping *other = ptrail_space_find_rival(space, &mapping);
        if (!other)
            return ptrail_builder_map(replay->builder, process, mapping, 0);
        struct ptrail_mapping before = mapping, shared = {PTRAIL_MAX(other->start, mapping.start),
                                                          PTRAIL_MIN(other->end, mapping.end)};
        before.end = shared.start;
        if (!replay->has_warned_of_order)
            PTRAIL_TRY(ptrail_builder_warn(
                replay->builder,
                "%s and %s were both mapped at 0x%" PRIx64 ", and the recording does not tell "
                "when, so neither is used there; record with --timestamp and tsc=1",
                other->module->system_path, mapping.module->system_path, shared.start));
        replay->has_warned_of_order = true;
        PTRAIL_TRY(ptrail_builder_map(replay->builder, process, before, 0));
        PTRAIL_TRY(ptrail_builder_add_module(replay->builder, process, &unknown, &shared.module));
        PTRAIL_TRY(ptrail_builder_map(replay->builder, process, shared, 0));
        mapping = ptrail_mapping_part(&mapping, shared.end, mapping.end);
    }
    return NULL;
}

static struct ptrail_error *replay_map(struct replay *replay, const struct ptrail_perf_change *map,
                                       uint64_t tsc) {
    size_t process = map->task->process->index;
    struct ptrail_module module;
    struct ptrail_mapping mapping = {map->start, map->start + map->size, map->offset};
    PTRAIL_TRY(describe(replay, map, &module));
    PTRAIL_TRY(ptrail_builder_add_module(replay->builder, process, &module, &mapping.module));
    return replay->has_time ? ptrail_builder_map(replay->builder, process, mapping, tsc)
                            : map_without_time(replay, process, mapping);
}

/* The kernel's data segments are left out: the per-CPU one has addresses of user space. */
static struct ptrail_error *map_kernel(struct replay *replay, size_t process, uint64_t tsc) {
    const struct ptrail_elf *elf = replay->kernel_elf;
    const struct ptrail_module *module;
    if (!replay->kernel.system_path)
        return NULL;
    PTRAIL_TRY(ptrail_builder_add_module(replay->builder, process, &replay->kernel, &module));
    uint64_t start = module->load_address;
    if (!elf)
        return ptrail_builder_map(
            replay->builder, process,
            (struct ptrail_mapping){start, start + replay->kernel_size, 0, module}, tsc);
    for (size_t i = 0; i < elf->segments.count; i++)
        if (elf->segments.items[i].is_executable)
            PTRAIL_TRY(ptrail_builder_map(
                replay->builder, process,
                ptrail_mapping_of_segment(module, &elf->segments.items[i]), tsc));
    return NULL;
}

/* `perf record --kcore` leaves a copy of the running kernel, modules included, beside the data. */
static struct ptrail_error *find_kernel_copy(struct replay *replay) {
    struct ptrail_loader *loader = replay->perf->loader;
    struct ptrail_wanted wanted = {.system_path = "[kernel.kcore]"};
    if (strcmp(basename(loader->path), PTRAIL_PERF_FOLDER_FILE) != 0)
        return NULL;
    if (!(wanted.file = ptrail_path_resolve(&loader->arena, loader->folder, "kcore_dir/kcore")))
        return ptrail_out_of_memory();
    struct ptrail_found *found;
    PTRAIL_TRY(ptrail_loader_find(loader, &wanted, &found));
    if ((replay->kernel_elf = found->elf))
        replay->kernel = ptrail_module_of_elf(wanted.system_path, found->elf, found->elf->base);
    return NULL;
}

static struct ptrail_error *find_kernel_image(struct replay *replay,
                                              const struct ptrail_perf_change *map) {
    enum { KERNEL_ALIGNMENT = 2 << 20 };
    struct ptrail_perf *perf = replay->perf;
    struct ptrail_perf_path *path;
    PTRAIL_TRY(ptrail_perf_path(perf, KERNEL_NAME, &path));
    struct ptrail_wanted wanted = {.system_path = "vmlinux", .build_id = build_id_of(map, path)};
    if (wanted.build_id && perf->os_release &&
        !(wanted.file = ptrail_text_format(&perf->loader->arena, "/usr/lib/debug/boot/vmlinux-%s",
                                           perf->os_release)))
        return ptrail_out_of_memory();
    struct ptrail_found *found;
    PTRAIL_TRY(ptrail_loader_find(perf->loader, &wanted, &found));
    /* The offset is the address of a symbol at the very start of the text; 0 if it was secret. */
    uint64_t address = map->offset & -(uint64_t)KERNEL_ALIGNMENT;
    if (found->elf && address) {
        replay->kernel_elf = found->elf;
        replay->kernel = ptrail_module_of_elf(wanted.system_path, found->elf, address);
        return ptrail_builder_warn(replay->builder,
                                   "the kernel patches its code as it runs, and there %s differs "
                                   "from what ran; record with --kcore for an exact copy",
                                   found->elf->path);
    }
    replay->kernel = (struct ptrail_module){
        .system_path = KERNEL_NAME,
        .problem = found->elf ? "its address was hidden from perf" : found->problem,
        .load_address = map->start};
    replay->kernel_size = map->size;
    found->is_reported = true;
    return ptrail_builder_warn(replay->builder,
                               "no code for %s, which is the file vmlinux%s%s (%s); recording with "
                               "--kcore keeps a copy",
                               KERNEL_NAME, wanted.build_id ? " with build id " : "",
                               wanted.build_id ? wanted.build_id : "", replay->kernel.problem);
}

static struct ptrail_error *find_kernel(struct replay *replay) {
    const struct ptrail_perf *perf = replay->perf;
    if (perf->pt_event->exclude_kernel)
        return NULL;
    PTRAIL_TRY(find_kernel_copy(replay));
    if (replay->kernel_elf)
        return NULL;
    size_t module_count = 0;
    for (size_t i = 0; i < perf->kernel_maps.count; i++) {
        const struct ptrail_perf_change *map = &perf->kernel_maps.items[i];
        if (strncmp(map->path->name, KERNEL_NAME, sizeof KERNEL_NAME - 1) != 0)
            module_count++;
        else if (!replay->kernel.system_path)
            PTRAIL_TRY(find_kernel_image(replay, map));
    }
    if (!module_count)
        return NULL;
    return ptrail_builder_warn(replay->builder,
                               "no code for %zu kernel modules, whose files are linked only when "
                               "loaded; recording with --kcore keeps a copy",
                               module_count);
}

static struct ptrail_error *replay_change(struct replay *replay,
                                          const struct ptrail_perf_change *change) {
    struct ptrail_perf_process *process = change->task->process;
    uint64_t tsc =
        replay->has_time ? ptrail_perf_tsc(&replay->builder->recording->clock, change->ns) : 0;
    if (change->kind == PTRAIL_PERF_FORK && change->parent->process == process)
        return NULL;
    /* Before its first change, nothing of a process ran that would need an epoch of its own. */
    bool is_first = !process->has_begun;
    process->has_begun = true;
    if (is_first)
        tsc = 0;
    if (change->kind == PTRAIL_PERF_MAP)
        return replay_map(replay, change, tsc);
    bool inherits = change->kind == PTRAIL_PERF_FORK && change->parent->process->is_shown;
    if (!replay->has_time && !(inherits && is_first))
        return NULL;
    if (inherits) {
        process->is_32_bit = change->parent->process->is_32_bit;
        return ptrail_builder_inherit(replay->builder, process->index,
                                      change->parent->process->index, tsc);
    }
    PTRAIL_TRY(ptrail_builder_unmap_all(replay->builder, process->index, tsc));
    return map_kernel(replay, process->index, tsc);
}

struct ptrail_error *ptrail_perf_load_code(struct ptrail_perf *perf) {
    struct ptrail_builder *builder = &perf->loader->builder;
    struct ptrail_recording *recording = builder->recording;
    struct stat status;
    struct replay replay = {perf, builder, stat(perf->loader->path, &status) ? 0 : status.st_mtime,
                            mappings_have_time(perf)};
    PTRAIL_TRY(find_kernel(&replay));
    for (size_t process = 0; process < recording->processes.count; process++)
        PTRAIL_TRY(map_kernel(&replay, process, 0));
    for (size_t i = 0; !perf->pt_event->exclude_user && i < perf->changes.count; i++) {
        const struct ptrail_perf_change *change = &perf->changes.items[i];
        struct ptrail_perf_process *process = change->task->process;
        if (!process->is_shown)
            continue;
        PTRAIL_TRY(ptrail_progress_report(&perf->loader->options.progress, "Placing code", i,
                                          perf->changes.count));
        PTRAIL_TRY(replay_change(&replay, change));
        recording->processes.items[process->index].triple =
            process->is_32_bit ? "i386-unknown-linux-gnu" : PTRAIL_PERF_TRIPLE;
    }
    return NULL;
}
