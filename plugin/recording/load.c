#include "recording/loader.h"

#include "base/text/text.h"
#include "recording/bundle/bundle.h"
#include "recording/perf_data/file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The debugger needs descriptors too, and low ones where it calls select(). */
static size_t count_spare_descriptors(void) {
    enum { MOST = 256, SHARE = 8 };
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) ? 0 : PTRAIL_MIN(limit.rlim_cur / SHARE, MOST);
}

bool ptrail_loader_may_hold(struct ptrail_loader *loader) {
    return loader->spare_descriptors && loader->spare_descriptors--;
}

/* A folder stands for the description or the perf data in it. Gives null if memory runs out. */
static const char *look_in_folder(struct ptrail_arena *arena, const char *folder) {
    static const char *const names[] = {PTRAIL_DESCRIPTION_NAME, "perf.data",
                                        PTRAIL_PERF_FOLDER_FILE};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(names); i++) {
        const char *path = ptrail_path_resolve(arena, folder, names[i]);
        struct stat status;
        if (!path || (!stat(path, &status) && S_ISREG(status.st_mode)))
            return path;
    }
    return ptrail_path_resolve(arena, folder, PTRAIL_DESCRIPTION_NAME);
}

static struct ptrail_error *choose_file(struct ptrail_loader *loader, const char *typed) {
    struct ptrail_arena *arena = &loader->arena;
    const char *path = ptrail_path_resolve(arena, NULL, typed);
    struct stat status;
    if (path && !stat(path, &status) && S_ISDIR(status.st_mode))
        path = look_in_folder(arena, path);
    if (!path)
        return ptrail_out_of_memory();
    char *copy = ptrail_arena_copy_string(arena, path);
    char *folder = ptrail_arena_allocate(arena, PATH_MAX);
    if (!copy || !folder)
        return ptrail_out_of_memory();
    if (access(path, R_OK) || !realpath(dirname(copy), folder))
        return ptrail_fail("could not open input file: %s - %s.", path, strerror(errno));
    loader->path = path;
    loader->folder = folder;
    return NULL;
}

static struct ptrail_error *load(struct ptrail_loader *loader, const char *path,
                                 struct ptrail_recording **recording) {
    PTRAIL_TRY(ptrail_builder_init(&loader->builder));
    PTRAIL_TRY(choose_file(loader, path));
    struct ptrail_data *file;
    PTRAIL_TRY(ptrail_data_open(loader->path, true, &file));
    bool is_perf_data;
    struct ptrail_error *error = ptrail_perf_file_recognise(file, &is_perf_data);
    if (!error)
        error =
            is_perf_data ? ptrail_perf_data_load(loader, file) : ptrail_bundle_load(loader, file);
    ptrail_data_release(file);
    PTRAIL_TRY(error);
    PTRAIL_TRY(ptrail_loader_advise(loader));
    return ptrail_builder_finish(&loader->builder, recording);
}

struct ptrail_error *ptrail_recording_load(const char *path,
                                           const struct ptrail_load_options *options,
                                           struct ptrail_recording **recording) {
    struct ptrail_loader loader = {.spare_descriptors = count_spare_descriptors()};
    if (options)
        loader.options = *options;
    struct ptrail_error *error = load(&loader, path, recording);
    for (size_t i = 0; i < loader.found.count; i++)
        ptrail_elf_destroy(loader.found.items[i]->elf);
    free(loader.found.items);
    ptrail_map_deinit(&loader.found_by_hash);
    ptrail_arena_deinit(&loader.arena);
    ptrail_builder_deinit(&loader.builder);
    return error;
}
