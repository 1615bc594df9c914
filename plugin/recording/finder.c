/* Finding the file of a module, and making sure that it is the one that ran. */
#include "recording/loader.h"

#include "base/text/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

enum { PERF_BUILD_ID_DIGITS = 40, CRC_DIGITS = 8 };

/* perf keeps 20 bytes of a build id: it cuts a longer one, and may pad a shorter one with zeros. */
static bool is_same_build_id(const char *wanted, const char *actual) {
    size_t length = strlen(actual);
    if (!length || strlen(wanted) != PERF_BUILD_ID_DIGITS)
        return !strcmp(wanted, actual);
    length = PTRAIL_MIN(length, PERF_BUILD_ID_DIGITS);
    return !strncmp(wanted, actual, length) && !wanted[length + strspn(wanted + length, "0")];
}

/* For a file with no build id, LLDB saves the CRC of its debug link, or else of its bytes. */
static struct ptrail_error *write_crc(const struct ptrail_elf *elf, char id[CRC_DIGITS + 1]) {
    uint32_t crc = elf->debug_link_crc;
    if (!elf->has_debug_link)
        PTRAIL_TRY(ptrail_elf_crc(elf->data, &crc));
    ptrail_text_hex((const uint8_t *)&crc, sizeof crc, id);
    return NULL;
}

static struct ptrail_error *check_build_id(const struct ptrail_elf *elf, const char *wanted) {
    char crc[CRC_DIGITS + 1];
    const char *actual = elf->build_id;
    if (!*actual && strlen(wanted) == CRC_DIGITS) {
        PTRAIL_TRY(write_crc(elf, crc));
        actual = crc;
    }
    if (is_same_build_id(wanted, actual))
        return NULL;
    return ptrail_fail("%s is another build: its build id is %s, not %s",
                       elf->path ? elf->path : "this machine's copy", *actual ? actual : "absent",
                       wanted);
}

/* Takes the file if it is right. Else the first reason that says more than "not there" is kept. */
static struct ptrail_error *consider(struct ptrail_loader *loader, struct ptrail_found *found,
                                     struct ptrail_elf *elf, struct ptrail_error *error) {
    if (!error && found->wanted.build_id)
        error = check_build_id(elf, found->wanted.build_id);
    if (!error) {
        found->elf = elf;
        return NULL;
    }
    ptrail_elf_destroy(elf);
    if (error == ptrail_out_of_memory())
        return error;
    if (!found->problem)
        found->problem = ptrail_arena_copy_string(&loader->arena, ptrail_error_message(error));
    ptrail_error_destroy(error);
    return found->problem ? NULL : ptrail_out_of_memory();
}

/* A null `path` stands for one that there was no memory for. */
static struct ptrail_error *try_path(struct ptrail_loader *loader, struct ptrail_found *found,
                                     const char *path) {
    struct stat status;
    if (!path)
        return ptrail_out_of_memory();
    if (found->elf || stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    struct ptrail_elf *elf = NULL;
    struct ptrail_error *error = ptrail_elf_open(path, ptrail_loader_may_hold(loader), &elf);
    return consider(loader, found, elf, error);
}

static struct ptrail_error *try_given_file(struct ptrail_loader *loader,
                                           struct ptrail_found *found) {
    const struct ptrail_wanted *wanted = &found->wanted;
    struct stat status;
    if (wanted->build_id || !wanted->inode || stat(wanted->file, &status) ||
        (status.st_ino == wanted->inode && status.st_mtime <= wanted->recorded_at))
        return try_path(loader, found, wanted->file);
    return consider(loader, found, NULL,
                    ptrail_fail("the recording has no build id for it, and %s is %s", wanted->file,
                                status.st_ino == wanted->inode ? "newer than the recording"
                                                               : "not the file that was mapped"));
}

/* perf's cache has a folder for each build id; older ones, and debuggers' stores, have a file. */
static struct ptrail_error *try_build_id_store(struct ptrail_loader *loader,
                                               struct ptrail_found *found, const char *folder) {
    static const char *const endings[] = {"/elf", "/vdso", ""};
    const char *id = found->wanted.build_id;
    for (size_t i = 0; id && !found->elf && i < PTRAIL_COUNT_OF(endings); i++)
        PTRAIL_TRY(try_path(loader, found,
                            ptrail_text_format(&loader->arena, "%s/.build-id/%.2s/%s%s", folder, id,
                                               id + 2, endings[i])));
    return NULL;
}

static struct ptrail_error *try_folder(struct ptrail_loader *loader, struct ptrail_found *found,
                                       const char *typed) {
    struct ptrail_arena *arena = &loader->arena;
    const char *folder = ptrail_path_resolve(arena, NULL, typed);
    if (!folder)
        return ptrail_out_of_memory();
    const char *path = found->wanted.system_path;
    PTRAIL_TRY(try_build_id_store(loader, found, folder));
    PTRAIL_TRY(
        try_path(loader, found, ptrail_text_format(arena, "%s/%s", folder, path + (*path == '/'))));
    return try_path(loader, found, ptrail_text_format(arena, "%s/%s", folder, basename(path)));
}

/* perf records no build ids into a pipe or beside compressed records. */
static bool ran_on_this_kernel(const struct ptrail_wanted *wanted) {
    struct utsname names;
    struct sysinfo system;
    return !uname(&names) && ptrail_text_equal(wanted->os_release, names.release) &&
           !sysinfo(&system) && wanted->recorded_at >= time(NULL) - system.uptime;
}

static struct ptrail_error *try_own_vdso(struct ptrail_loader *loader, struct ptrail_found *found) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds it as an integer */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || found->elf || strcmp(found->wanted.system_path, "[vdso]") != 0 ||
        !(found->wanted.build_id || ran_on_this_kernel(&found->wanted)))
        return NULL;
    struct ptrail_elf *elf = NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct ptrail_error *error = ptrail_elf_copy(header, size, &elf);
    return consider(loader, found, elf, error);
}

/* Places that nobody pointed us to are trusted only with a build id to check. */
static struct ptrail_error *try_usual_places(struct ptrail_loader *loader,
                                             struct ptrail_found *found) {
    const struct ptrail_wanted *wanted = &found->wanted;
    if (found->elf || !wanted->build_id)
        return NULL;
    if (*wanted->system_path == '/' && !ptrail_text_equal(wanted->system_path, wanted->file))
        PTRAIL_TRY(try_path(loader, found, wanted->system_path));
    const char *cache = getenv("PERF_BUILDID_DIR");
    if (!(cache = ptrail_path_resolve(&loader->arena, NULL, cache ? cache : "~/.debug")))
        return ptrail_out_of_memory();
    return try_build_id_store(loader, found, cache);
}

static struct ptrail_error *search(struct ptrail_loader *loader, struct ptrail_found *found) {
    const char *file = found->wanted.file;
    if (file)
        PTRAIL_TRY(try_given_file(loader, found));
    /* A name in brackets is no file's, and only a build id can tell what it stood for. */
    bool is_findable = found->wanted.build_id || *found->wanted.system_path != '[';
    for (size_t i = 0; is_findable && !found->elf && i < loader->options.search_path_count; i++)
        PTRAIL_TRY(try_folder(loader, found, loader->options.search_paths[i]));
    PTRAIL_TRY(try_usual_places(loader, found));
    PTRAIL_TRY(try_own_vdso(loader, found));
    if (found->elf || found->problem)
        return NULL;
    struct stat status;
    if (!file)
        found->problem = "no copy of it was found";
    else
        found->problem =
            stat(file, &status)
                ? ptrail_text_format(&loader->arena, "cannot open %s: %s", file, strerror(errno))
                : ptrail_text_format(&loader->arena, "%s is no regular file", file);
    return found->problem ? NULL : ptrail_out_of_memory();
}

static bool is_same_wish(const struct ptrail_wanted *a, const struct ptrail_wanted *b) {
    return ptrail_text_equal(a->system_path, b->system_path) &&
           ptrail_text_equal(a->file, b->file) && ptrail_text_equal(a->build_id, b->build_id) &&
           (a->build_id || a->inode == b->inode);
}

struct ptrail_error *ptrail_loader_find(struct ptrail_loader *loader,
                                        const struct ptrail_wanted *wanted,
                                        struct ptrail_found **found) {
    uint64_t key = ptrail_text_hash(wanted->build_id ? 0 : wanted->inode, wanted->system_path);
    key = ptrail_text_hash(ptrail_text_hash(key, wanted->file), wanted->build_id);
    for (; (*found = ptrail_map_get(&loader->found_by_hash, key)); key++)
        if (is_same_wish(&(*found)->wanted, wanted))
            return NULL;
    struct ptrail_found *added = ptrail_arena_allocate(&loader->arena, sizeof *added);
    if (!added || !PTRAIL_PUSH(&loader->found, added) ||
        !ptrail_map_put(&loader->found_by_hash, key, added))
        return ptrail_out_of_memory();
    added->wanted = *wanted;
    *found = added;
    return search(loader, added);
}

struct ptrail_error *ptrail_loader_advise(struct ptrail_loader *loader) {
    for (size_t i = 0; i < loader->found.count; i++)
        if (loader->found.items[i]->is_reported)
            return ptrail_builder_warn(
                &loader->builder,
                "instructions in missing code are left out; to supply the files, put them in a "
                "folder, run `settings append target.exec-search-paths <folder>` and load again");
    return NULL;
}
