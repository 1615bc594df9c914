/* Saving a module's separate debug information where LLDB looks for it: beside the module.
 *
 * A file is kept only if its id matches, since the module may have been rebuilt. */
#include "recording/bundle/saver.h"

#include "base/libdw_guard.h"
#include "base/text/text.h"
#include "recording/elf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

/* An ELF file that is open for libelf and for copying. A zeroed one is closed. */
struct file {
    const char *path;
    struct ptrail_data *data;
    int descriptor;
    Elf *elf;
    Dwarf *dwarf; /* null if it has no debug information */
};

/* A unit whose debug information is in a .dwo file, or in the module's .dwp file. */
struct skeleton {
    uint64_t id;
    const char *name, *folder; /* the second may be null */
};

struct units {
    Dwarf *dwarf;
    uint8_t wanted_type;
    PTRAIL_ARRAY(struct skeleton) found;
};

static void close_file(struct file *file) {
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    if (file->data && file->descriptor >= 0)
        close(file->descriptor);
    ptrail_data_release(file->data);
    *file = (struct file){0};
}

static struct file open_data(const char *path, struct ptrail_data *data) {
    struct file file = {path, ptrail_data_retain(data), ptrail_data_reopen(data)};
    elf_version(EV_CURRENT);
    file.elf = elf_begin(file.descriptor, ELF_C_READ, NULL);
    return file;
}

/* Its `elf` is null if there is no such file. Modules that share one get the same data. */
static struct file open_path(struct ptrail_saver *saver, const char *path) {
    if (!ptrail_saver_has(saver, path))
        return (struct file){0};
    struct ptrail_data *data = ptrail_map_get(&saver->debug_data, ptrail_text_hash(0, path));
    if (data)
        return open_data(path, data);
    struct ptrail_error *error = ptrail_data_open(path, false, &data);
    if (error) {
        ptrail_saver_has(saver, error != ptrail_out_of_memory());
        ptrail_error_destroy(error);
        return (struct file){0};
    }
    if (ptrail_saver_has(saver,
                         ptrail_map_put(&saver->debug_data, ptrail_text_hash(0, path), data)))
        return open_data(path, data);
    ptrail_data_release(data);
    return (struct file){0};
}

static const char *folder_of(struct ptrail_saver *saver, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *folder =
        slash ? ptrail_text_format(&saver->arena, "%.*s", (int)(slash - path), path) : ".";
    return ptrail_saver_has(saver, folder) ? folder : "";
}

static Elf_Scn *find_section(Elf *elf, const char *wanted) {
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            ptrail_text_equal(elf_strptr(elf, names, header.sh_name), wanted))
            return section;
    }
    return NULL;
}

static const char *text_attribute(Dwarf_Die *unit, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, name, &attribute));
}

static struct ptrail_error *list_units(void *context) {
    struct units *units = context;
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         !dwarf_get_units(units->dwarf, unit, &unit, NULL, &type, &die, NULL);) {
        struct skeleton skeleton = {0};
        if (type != units->wanted_type ||
            dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &skeleton.id, NULL, NULL))
            continue;
        skeleton.name = text_attribute(&die, DW_AT_dwo_name);
        if (!skeleton.name)
            skeleton.name = text_attribute(&die, DW_AT_GNU_dwo_name);
        skeleton.folder = text_attribute(&die, DW_AT_comp_dir);
        if ((skeleton.name || type != DW_UT_skeleton) && !PTRAIL_PUSH(&units->found, skeleton))
            return ptrail_out_of_memory();
    }
    return NULL;
}

/* Their strings live as long as the file is open. */
static struct units find_units(struct ptrail_saver *saver, struct file *file, uint8_t type) {
    file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    struct units units = {file->dwarf, type};
    if (file->dwarf)
        ptrail_saver_check(saver, ptrail_libdw_guard(file->dwarf, list_units, &units));
    return units;
}

/* Tells whether the file at `path` holds the unit, and is now in the bundle. */
static bool try_dwo(struct ptrail_saver *saver, const char *path, uint64_t id,
                    const char *saved_folder, const char *saved_name) {
    struct file dwo = open_path(saver, path);
    struct units units = find_units(saver, &dwo, DW_UT_split_compile);
    bool is_right = false;
    for (size_t i = 0; i < units.found.count; i++)
        is_right |= units.found.items[i].id == id;
    is_right = is_right && ptrail_saver_file_at(saver, saved_folder, saved_name, dwo.data);
    free(units.found.items);
    close_file(&dwo);
    return is_right;
}

static bool save_dwo(struct ptrail_saver *saver, const struct skeleton *unit, const char *folder,
                     const char *saved_folder) {
    struct ptrail_arena *arena = &saver->arena;
    const char *name = unit->name, *short_name = basename(name);
    const char *saved_name = *name == '/' || strstr(name, "../") ? short_name : name;
    const char *built_in = ptrail_path_resolve(arena, folder, unit->folder ? unit->folder : ".");
    const char *const places[][2] = {{built_in, name}, {folder, name}, {folder, short_name}};
    for (size_t i = 0; ptrail_saver_has(saver, built_in) && i < PTRAIL_COUNT_OF(places); i++)
        if (try_dwo(saver, ptrail_path_resolve(arena, places[i][0], places[i][1]), unit->id,
                    saved_folder, saved_name))
            return true;
    return false;
}

/* The index of a .dwp file lists the ids of its units. */
static bool save_dwp(struct ptrail_saver *saver, const char *beside, uint64_t id,
                     const char *saved_module) {
    struct file dwp = open_path(saver, ptrail_text_format(&saver->arena, "%s.dwp", beside));
    const Elf_Data *index = elf_getdata(find_section(dwp.elf, ".debug_cu_index"), NULL);
    const char *name = ptrail_text_format(&saver->arena, "%s.dwp", basename(saved_module));
    bool is_saved = index && index->d_buf && memmem(index->d_buf, index->d_size, &id, sizeof id) &&
                    ptrail_saver_has(saver, name) &&
                    ptrail_saver_file_at(saver, folder_of(saver, saved_module), name, dwp.data);
    close_file(&dwp);
    return is_saved;
}

/* `holder` is the module or its debug file, and is saved as `saved_holder`. */
static void save_split_units(struct ptrail_saver *saver, const struct ptrail_module *module,
                             const char *saved_module, struct file *holder,
                             const char *saved_holder) {
    /* Every skeleton needs this section, and looking for it spares reading all the others. */
    if (!find_section(holder->elf, ".debug_addr"))
        return;
    struct units units = find_units(saver, holder, DW_UT_skeleton);
    const struct skeleton *skeletons = units.found.items, *first_lost = NULL;
    bool is_packed = !units.found.count ||
                     save_dwp(saver, module->file, skeletons[0].id, saved_module) ||
                     save_dwp(saver, holder->path, skeletons[0].id, saved_module);
    const char *folder = folder_of(saver, holder->path),
               *saved_folder = folder_of(saver, saved_holder);
    size_t lost_count = 0;
    for (size_t i = 0; !is_packed && !saver->error && i < units.found.count; i++)
        if (!save_dwo(saver, &skeletons[i], folder, saved_folder) && !lost_count++)
            first_lost = &skeletons[i];
    if (first_lost)
        ptrail_saver_warn(saver,
                          "left out %zu of the %zu .dwo files of %s, first %s: they are missing, "
                          "come from another build, or have the name of another",
                          lost_count, units.found.count, module->system_path, first_lost->name);
    free(units.found.items);
}

static bool belongs_to(struct ptrail_saver *saver, const struct file *debug,
                       const struct file *module) {
    const void *wanted, *found;
    ssize_t size = dwelf_elf_gnu_build_id(module->elf, &wanted);
    if (size > 0)
        return dwelf_elf_gnu_build_id(debug->elf, &found) == size &&
               !memcmp(wanted, found, (size_t)size);
    uint32_t linked_crc, crc = 0;
    /* With neither kind of id, there is only the user's word. */
    return !dwelf_elf_gnu_debuglink(module->elf, &linked_crc) ||
           (ptrail_saver_check(saver, ptrail_elf_crc(debug->data, &crc)) && crc == linked_crc);
}

/* Those are large, and can be had again from where they came. */
static bool is_from_system(const char *path) {
    static const char folder[] = "/usr/lib/debug/";
    return !strncmp(path, folder, sizeof folder - 1) || strstr(path, "/debuginfod_client/") ||
           strstr(path, "/llvm-debuginfod/");
}

/* Gives the debug file's path in the bundle, or null. */
static const char *save_debug_file(struct ptrail_saver *saver, const struct ptrail_module *module,
                                   const char *saved_module, const struct file *own,
                                   const struct file *debug) {
    if (!debug->elf || !belongs_to(saver, debug, own))
        return NULL;
    uint32_t crc;
    const char *link = dwelf_elf_gnu_debuglink(own->elf, &crc), *id = module->uuid;
    const char *name =
        id && strlen(id) > 2
            ? ptrail_text_format(&saver->arena, ".build-id/%.2s/%s.debug", id, id + 2)
            : ptrail_text_format(&saver->arena, ".debug/%s", basename(link ? link : debug->path));
    return ptrail_saver_has(saver, name)
               ? ptrail_saver_file_at(saver, folder_of(saver, saved_module), name, debug->data)
               : NULL;
}

const char *ptrail_saver_debug_files(struct ptrail_saver *saver, const struct ptrail_module *module,
                                     const char *saved_module) {
    const struct ptrail_save_options *options = &saver->options;
    const char *path = module->debug_file, *saved = NULL;
    if (!module->file)
        return NULL;
    if (!path && options->find_debug_file)
        ptrail_saver_check(
            saver, options->find_debug_file(options->context, module, &saver->arena, &path));
    if (path && is_from_system(path)) {
        ptrail_write_text(&saver->system_debug_files, saver->system_debug_files.size ? ", " : "");
        ptrail_write_text(&saver->system_debug_files, basename(module->system_path));
        return NULL;
    }
    struct file own = open_data(module->file, module->data), debug = {0};
    if (path && own.elf && strcmp(path, module->file) != 0) {
        debug = open_path(saver, path);
        if (!(saved = save_debug_file(saver, module, saved_module, &own, &debug)))
            ptrail_saver_warn(saver, "left out %s, the debug file of %s: it %s", path,
                              module->system_path,
                              debug.elf ? "is from another build by now" : "cannot be read");
    }
    save_split_units(saver, module, saved_module, saved ? &debug : &own,
                     saved ? saved : saved_module);
    close_file(&debug);
    close_file(&own);
    return saved;
}
