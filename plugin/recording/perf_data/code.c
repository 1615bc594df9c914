/* The code of processes over time: replaying the mappings, forks and execs in a perf.data file. */
#include "recording/perf_data/perf_data.h"

#include "base/progress.h"
#include "base/text/text.h"

#include <fnmatch.h>
#include <inttypes.h>

static const char DELETED[] = " (deleted)";

struct replay {
    struct ptrail_perf *perf;
    struct ptrail_builder *builder;
    bool has_time;        /* else the order of mappings, and when each began, is unknown */
    const char *jit_dump; /* the path of one, if any was mapped */
    bool is_injected;     /* `perf inject --jit` has made files of the code in the dumps */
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
        name,       *name == '/' ? name : NULL, ptrail_perf_build_id(map, path),
        map->inode, replay->perf->recorded_at,  replay->perf->os_release};
    return ptrail_loader_find(replay->perf->loader, &wanted, found);
}

static bool is_anonymous(const char *name) {
    return *name == '/' ? name[1] == '/' : strcmp(name, "[vdso]") != 0;
}

/* A map in a folder that the user has named is taken on trust, whenever it was written. */
static struct ptrail_error *seek_names(struct replay *replay, struct ptrail_perf_process *process) {
    struct ptrail_loader *loader = replay->perf->loader;
    if (process->has_sought_names)
        return NULL;
    process->has_sought_names = true;
    for (size_t i = 0; !process->names && i < loader->options.search_path_count; i++) {
        const char *folder =
            ptrail_path_resolve(&loader->arena, NULL, loader->options.search_paths[i]);
        if (!folder)
            return ptrail_out_of_memory();
        PTRAIL_TRY(ptrail_perf_map_read(replay->builder, folder, process->pid,
                                        (struct ptrail_lifetime){0}, &process->names));
    }
    if (process->names)
        return NULL;
    return ptrail_perf_map_read(replay->builder, PTRAIL_PERF_MAP_FOLDER, process->pid,
                                ptrail_perf_run(replay->perf, process), &process->names);
}

static struct ptrail_error *describe_anonymous(struct replay *replay,
                                               const struct ptrail_perf_change *map,
                                               struct ptrail_module *module) {
    struct ptrail_perf_path *path = map->path;
    *module = (struct ptrail_module){.system_path = path->name,
                                     .problem = "perf keeps no copy of code that has no file"};
    /* Every process has this page, and the kernel never lets it run. */
    if (!strcmp(path->name, "[vsyscall]"))
        return NULL;
    PTRAIL_TRY(seek_names(replay, map->task->process));
    module->symbols = map->task->process->names;
    if (path->is_reported)
        return NULL;
    path->is_reported = true;
    return ptrail_builder_warn(replay->builder, "no code for %s (%s)", path->name, module->problem);
}

static struct ptrail_error *describe(struct replay *replay, const struct ptrail_perf_change *map,
                                     struct ptrail_module *module) {
    if (is_anonymous(map->path->name))
        return describe_anonymous(replay, map, module);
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

struct ptrail_error *ptrail_perf_map_undated(struct ptrail_perf *perf, size_t process,
                                             struct ptrail_mapping mapping) {
    static const struct ptrail_module unknown = {
        .system_path = "[ambiguous]",
        .problem = "different code was mapped here at times that the recording does not tell"};
    struct ptrail_builder *builder = &perf->loader->builder;
    const struct ptrail_space *space = ptrail_builder_space(builder, process);
    mapping = ptrail_mapping_clip(mapping);
    while (mapping.start < mapping.end) {
        const struct ptrail_mapping *other = ptrail_space_find_rival(space, &mapping);
        if (!other)
            return ptrail_builder_map(builder, process, mapping, 0);
        struct ptrail_mapping before = mapping, shared = {PTRAIL_MAX(other->start, mapping.start),
                                                          PTRAIL_MIN(other->end, mapping.end)};
        before.end = shared.start;
        if (!perf->has_warned_of_order)
            PTRAIL_TRY(ptrail_builder_warn(
                builder,
                "%s and %s were both mapped at 0x%" PRIx64 ", and the recording does not tell "
                "when, so neither is used there; record with --timestamp and tsc=1",
                other->module->system_path, mapping.module->system_path, shared.start));
        perf->has_warned_of_order = true;
        PTRAIL_TRY(ptrail_builder_map(builder, process, before, 0));
        PTRAIL_TRY(ptrail_builder_add_module(builder, process, &unknown, &shared.module));
        PTRAIL_TRY(ptrail_builder_map(builder, process, shared, 0));
        mapping = ptrail_mapping_part(&mapping, shared.end, mapping.end);
    }
    return NULL;
}

static struct ptrail_error *replay_map(struct replay *replay, const struct ptrail_perf_change *map,
                                       uint64_t tsc) {
    size_t process = map->task->process->index;
    struct ptrail_module module;
    struct ptrail_mapping mapping = {map->start, map->start + map->size, map->offset};
    /* A JIT compiler maps its dump only so that perf notes the name. */
    if (!fnmatch("jit-*.dump", basename(map->path->name), 0)) {
        replay->jit_dump = map->path->name;
        return NULL;
    }
    replay->is_injected |= !fnmatch("jitted-*.so", basename(map->path->name), 0);
    PTRAIL_TRY(describe(replay, map, &module));
    PTRAIL_TRY(ptrail_builder_add_module(replay->builder, process, &module, &mapping.module));
    return replay->has_time ? ptrail_builder_map(replay->builder, process, mapping, tsc)
                            : ptrail_perf_map_undated(replay->perf, process, mapping);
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
    return ptrail_builder_unmap_all(replay->builder, process->index, tsc);
}

struct ptrail_error *ptrail_perf_load_code(struct ptrail_perf *perf) {
    struct ptrail_builder *builder = &perf->loader->builder;
    struct ptrail_recording *recording = builder->recording;
    struct replay replay = {perf, builder, mappings_have_time(perf)};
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
    if (!replay.jit_dump || replay.is_injected)
        return NULL;
    return ptrail_builder_warn(builder,
                               "%s has the generated code; to use it, run `perf inject --jit -i "
                               "<this file> -o <new file>` and load the new file",
                               replay.jit_dump);
}
