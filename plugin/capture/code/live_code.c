#include "capture/code/live_code.h"

#include "base/text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A file that is held open outlives its name, but the debugger needs descriptors too. */
enum { MAX_HELD_FILES = 512 };

struct ptrail_code_file {
    struct ptrail_elf *elf;
    struct stat status;
};

struct ptrail_code_version {
    size_t index;
    uint64_t start, end, offset;
    uint64_t replaced_at_tsc;
    struct ptrail_module module; /* holds a reference to its data */
};

static struct ptrail_error *list_version(struct ptrail_live_code *code,
                                         struct ptrail_code_version model) {
    struct ptrail_code_version *version = ptrail_arena_allocate(&code->arena, sizeof *version);
    if (!version || !model.module.system_path || !PTRAIL_PUSH(&code->versions, version))
        return ptrail_out_of_memory();
    *version = model;
    version->index = code->versions.count - 1;
    ptrail_data_retain(version->module.data);
    return NULL;
}

/* Lets the last one be found by its addresses. */
static struct ptrail_error *index_last_version(struct ptrail_live_code *code) {
    struct ptrail_code_version *version = code->versions.items[code->versions.count - 1];
    bool is_indexed = version->end - version->start == PTRAIL_CODE_PAGE_SIZE
                          ? ptrail_map_put(&code->pages, version->start, version)
                          : PTRAIL_PUSH(&code->ranges, version);
    return is_indexed ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *add_version(struct ptrail_live_code *code,
                                        struct ptrail_code_version model) {
    PTRAIL_TRY(list_version(code, model));
    return index_last_version(code);
}

/* Takes over `elf`, even on failure. */
static struct ptrail_error *keep_file(struct ptrail_live_code *code, struct ptrail_elf *elf,
                                      struct stat status) {
    struct ptrail_code_file *file = ptrail_arena_allocate(&code->arena, sizeof *file);
    if (!file || !PTRAIL_PUSH(&code->files, file)) {
        ptrail_elf_destroy(elf);
        return ptrail_out_of_memory();
    }
    *file = (struct ptrail_code_file){elf, status};
    return NULL;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Leaves `*elf` null if the file is of no use, since its code can be copied instead. */
static struct ptrail_error *open_file(struct ptrail_live_code *code, const char *path,
                                      struct ptrail_elf **elf) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    for (size_t i = 0; i < code->files.count; i++)
        if (is_same_file(&code->files.items[i]->status, &status)) {
            *elf = code->files.items[i]->elf;
            return NULL;
        }
    struct ptrail_elf *opened;
    struct ptrail_error *error = ptrail_elf_open(path, code->files.count < MAX_HELD_FILES, &opened);
    if (error == ptrail_out_of_memory())
        return error;
    if (error) {
        ptrail_error_destroy(error);
        return NULL;
    }
    PTRAIL_TRY(keep_file(code, opened, status));
    *elf = opened;
    return NULL;
}

static struct ptrail_error *add_elf(struct ptrail_live_code *code, const struct ptrail_elf *elf,
                                    const struct ptrail_code_region *region, uint64_t load_address,
                                    uint64_t replaced_at_tsc) {
    const char *path = ptrail_arena_copy_string(&code->arena, region->path);
    return add_version(code, (struct ptrail_code_version){
                                 .start = region->start,
                                 .end = region->end,
                                 .offset = region->offset,
                                 .replaced_at_tsc = replaced_at_tsc,
                                 .module = ptrail_module_of_elf(path, elf, load_address)});
}

struct ptrail_error *ptrail_live_code_add_file(struct ptrail_live_code *code,
                                               const struct ptrail_code_region *region,
                                               uint64_t replaced_at_tsc, bool *is_added) {
    struct ptrail_elf *elf = NULL;
    uint64_t load_address;
    PTRAIL_TRY(open_file(code->keeper_of_files ? code->keeper_of_files : code,
                         region->file ? region->file : region->path, &elf));
    *is_added = elf && ptrail_elf_load_address(elf, region->start, region->offset,
                                               region->end - region->start, &load_address);
    return *is_added ? add_elf(code, elf, region, load_address, replaced_at_tsc) : NULL;
}

/* Under its own path, a saved bundle would find the file that has taken its place. */
static struct ptrail_module lost_module(struct ptrail_arena *arena, const char *path,
                                        uint64_t load_address) {
    return (struct ptrail_module){
        .system_path = ptrail_text_format(arena, "%s (replaced)", path),
        .problem = "the file that ran is gone, so no name or line finds its code",
        .load_address = load_address};
}

struct ptrail_error *ptrail_live_code_add_lost_file(struct ptrail_live_code *code,
                                                    const struct ptrail_code_region *region) {
    struct ptrail_module module =
        lost_module(&code->arena, region->path, region->start - region->offset);
    return module.system_path && PTRAIL_PUSH(&code->lost_files, module) ? NULL
                                                                        : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_live_code_add_image(struct ptrail_live_code *code,
                                                const struct ptrail_code_region *region,
                                                const void *bytes, uint64_t replaced_at_tsc) {
    struct ptrail_elf *elf;
    PTRAIL_TRY(ptrail_elf_copy(bytes, region->end - region->start, &elf));
    PTRAIL_TRY(keep_file(code, elf, (struct stat){0}));
    return add_elf(code, elf, region, region->start, replaced_at_tsc);
}

struct ptrail_error *ptrail_live_code_add_change(struct ptrail_live_code *code, uint64_t address,
                                                 const void *bytes, size_t size,
                                                 uint64_t replaced_at_tsc) {
    struct ptrail_code_version version = {
        .start = address,
        .end = address + size,
        .replaced_at_tsc = replaced_at_tsc,
        .module = {.system_path =
                       ptrail_text_format(&code->arena, "[code at 0x%" PRIx64 "]", address),
                   .load_address = address}};
    PTRAIL_TRY(ptrail_data_copy(bytes, size, &version.module.data));
    struct ptrail_error *error = list_version(code, version);
    ptrail_data_release(version.module.data);
    return error;
}

struct ptrail_error *ptrail_live_code_add_page(struct ptrail_live_code *code, uint64_t address,
                                               const uint8_t bytes[PTRAIL_CODE_PAGE_SIZE],
                                               uint64_t replaced_at_tsc) {
    PTRAIL_TRY(
        ptrail_live_code_add_change(code, address, bytes, PTRAIL_CODE_PAGE_SIZE, replaced_at_tsc));
    return index_last_version(code);
}

struct ptrail_error *ptrail_live_code_add_writable_page(struct ptrail_live_code *code,
                                                        uint64_t address,
                                                        const uint8_t bytes[PTRAIL_CODE_PAGE_SIZE],
                                                        uint64_t replaced_at_tsc) {
    PTRAIL_TRY(ptrail_live_code_add_page(code, address, bytes, replaced_at_tsc));
    code->versions.items[code->versions.count - 1]->module.may_have_changed = true;
    return NULL;
}

static struct ptrail_code_version doubt(uint64_t start, uint64_t end, const char *problem) {
    return (struct ptrail_code_version){
        .start = start,
        .end = end,
        .module = {.system_path = "[replaced code]", .problem = problem, .load_address = start}};
}

struct ptrail_error *ptrail_live_code_add_doubt(struct ptrail_live_code *code, uint64_t start,
                                                uint64_t end, uint64_t replaced_at_tsc) {
    struct ptrail_code_version version = doubt(start, end, "it changed between two stops");
    version.replaced_at_tsc = replaced_at_tsc;
    return add_version(code, version);
}

/* It is kept as a version with no addresses. */
struct ptrail_error *ptrail_live_code_clear(struct ptrail_live_code *code, uint64_t tsc) {
    PTRAIL_TRY(ptrail_live_code_add_doubt(code, 0, 0, tsc));
    ptrail_map_deinit(&code->pages);
    code->ranges.count = 0;
    return NULL;
}

bool ptrail_live_code_has_overwritten_file(const struct ptrail_live_code *code) {
    for (size_t i = 0; i < code->versions.count; i++) {
        const struct ptrail_module *module = &code->versions.items[i]->module;
        if (module->file && !ptrail_data_path(module->data))
            return true;
    }
    return false;
}

bool ptrail_live_code_has_held(const struct ptrail_live_code *code, uint64_t start, uint64_t end) {
    for (size_t i = 0; i < code->versions.count; i++)
        if (code->versions.items[i]->start < end && start < code->versions.items[i]->end)
            return true;
    return false;
}

static const struct ptrail_code_version *find_newest(const struct ptrail_live_code *code,
                                                     uint64_t address) {
    const struct ptrail_code_version *page = ptrail_map_get(&code->pages, address);
    for (size_t i = code->ranges.count; i--;) {
        const struct ptrail_code_version *range = code->ranges.items[i];
        if (page && page->index > range->index)
            break;
        if (range->start <= address && address < range->end)
            return range;
    }
    return page;
}

bool ptrail_live_code_read_page(const struct ptrail_live_code *code, uint64_t address,
                                uint8_t bytes[PTRAIL_CODE_PAGE_SIZE]) {
    const struct ptrail_code_version *version = find_newest(code, address);
    struct ptrail_data *data = version ? version->module.data : NULL;
    uint64_t offset = data ? version->offset + (address - version->start) : 0;
    if (!data || offset >= data->size)
        return false;
    memset(bytes, 0, PTRAIL_CODE_PAGE_SIZE);
    struct ptrail_error *error = ptrail_data_read(
        data, offset, PTRAIL_MIN(data->size - offset, PTRAIL_CODE_PAGE_SIZE), bytes);
    bool is_read = !error;
    ptrail_error_destroy(error);
    return is_read;
}

static struct ptrail_error *map_version(struct ptrail_builder *builder, size_t process,
                                        const struct ptrail_code_version *version, uint64_t tsc) {
    struct ptrail_mapping mapping = {version->start, version->end, version->offset};
    if (!version->end)
        return ptrail_builder_unmap_all(builder, process, tsc);
    struct ptrail_module module = version->module;
    if (module.file && !(module.file = ptrail_data_path(module.data)))
        module = lost_module(&builder->recording->arena, module.system_path, module.load_address);
    if (!module.system_path)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_builder_add_module(builder, process, &module, &mapping.module));
    return ptrail_builder_map(builder, process, mapping, tsc);
}

/* Maps the first `count` versions with no regard to time, leaving out all that was replaced. */
static struct ptrail_error *build_undated(const struct ptrail_live_code *code, size_t count,
                                          size_t process, struct ptrail_builder *builder) {
    for (size_t i = 0; i < count; i++)
        if (!code->versions.items[i]->end)
            return NULL; /* an exec has replaced all */
    for (size_t i = 0; i < count; i++)
        if (!code->versions.items[i]->replaced_at_tsc)
            PTRAIL_TRY(map_version(builder, process, code->versions.items[i], 0));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_code_version *version = code->versions.items[i];
        struct ptrail_code_version hole =
            doubt(version->start, version->end, "it has been replaced too often since");
        if (version->replaced_at_tsc)
            PTRAIL_TRY(map_version(builder, process, &hole, 0));
    }
    return NULL;
}

/* How many of the oldest versions must give up their epochs for the rest to fit. */
static size_t count_too_old(const struct ptrail_live_code *code) {
    size_t room = PTRAIL_MAX_LIVE_EPOCHS;
    for (size_t i = code->versions.count; i--;)
        if (code->versions.items[i]->replaced_at_tsc && !room--)
            return i + 1;
    return 0;
}

struct ptrail_error *ptrail_live_code_build(const struct ptrail_live_code *code, size_t process,
                                            struct ptrail_builder *builder) {
    size_t too_old = count_too_old(code);
    PTRAIL_TRY(build_undated(code, too_old, process, builder));
    uint64_t tsc = too_old ? code->versions.items[too_old - 1]->replaced_at_tsc : 0;
    for (size_t i = 0; i < code->versions.count; i++) {
        tsc = PTRAIL_MAX(tsc, code->versions.items[i]->replaced_at_tsc);
        PTRAIL_TRY(map_version(builder, process, code->versions.items[i], tsc));
    }
    for (size_t i = 0; i < code->lost_files.count; i++) {
        const struct ptrail_module *lost;
        PTRAIL_TRY(ptrail_builder_add_module(builder, process, &code->lost_files.items[i], &lost));
        if (!process)
            PTRAIL_TRY(ptrail_builder_warn(builder, "%s: %s", lost->system_path, lost->problem));
    }
    return NULL;
}

void ptrail_live_code_deinit(struct ptrail_live_code *code) {
    for (size_t i = 0; i < code->versions.count; i++)
        ptrail_data_release(code->versions.items[i]->module.data);
    for (size_t i = 0; i < code->files.count; i++)
        ptrail_elf_destroy(code->files.items[i]->elf);
    free(code->versions.items);
    free(code->ranges.items);
    free(code->files.items);
    free(code->lost_files.items);
    ptrail_map_deinit(&code->pages);
    ptrail_arena_deinit(&code->arena);
    *code = (struct ptrail_live_code){0};
}
