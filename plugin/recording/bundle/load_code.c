/* The modules in a bundle's description, and where they lie over time. */
#include "recording/bundle/bundle.h"

#include "base/progress.h"
#include "base/text/text.h"
#include "recording/limits.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_KERNEL_ADDRESS UINT64_C(0xffffffff81000000)

/* A module that has no id, and so is mapped whole in every epoch. */
struct whole_module {
    const struct ptrail_module *module;
    const struct ptrail_elf *elf;
};

struct code_loader {
    struct ptrail_bundle *bundle;
    struct ptrail_loader *loader;
    size_t process;
    PTRAIL_ARRAY(struct whole_module) whole_modules;
};

/* LLDB writes build ids in upper case, with dashes. */
static struct ptrail_error *read_build_id(struct ptrail_loader *loader,
                                          const struct ptrail_field *module, const char **id) {
    const char *text;
    PTRAIL_TRY(ptrail_member_optional_string(module, "uuid", &text));
    if (!text)
        return NULL;
    char *digits = ptrail_arena_allocate(&loader->arena, strlen(text) + 1);
    if (!digits)
        return ptrail_out_of_memory();
    size_t length = 0;
    for (; *text; text++)
        if (*text != '-' && *text != ' ')
            digits[length++] = (char)(*text >= 'A' && *text <= 'F' ? *text - 'A' + 'a' : *text);
    const struct ptrail_field uuid = ptrail_field_member(module, "uuid");
    if (length % 2 || strspn(digits, "0123456789abcdef") != length)
        return ptrail_field_reject(&uuid, "expected a build id in hex");
    *id = length ? digits : NULL;
    return NULL;
}

/* Other names in brackets stand for a few bytes that nobody can supply, and that may never have
 * run. */
static bool is_file(const char *system_path) {
    return *system_path != '[' || strstr(system_path, "vdso") || strstr(system_path, "kernel");
}

static struct ptrail_error *report_missing(struct ptrail_loader *loader,
                                           const struct ptrail_field *module,
                                           struct ptrail_found *found, const char *problem) {
    if (found->is_reported)
        return NULL;
    found->is_reported = true;
    struct ptrail_error *cause =
        ptrail_fail("no code for %s (%s)", found->wanted.system_path, problem);
    return ptrail_builder_warn_instead(&loader->builder, ptrail_field_blame(module, cause));
}

static struct ptrail_error *map_whole(struct code_loader *code, const struct whole_module *whole,
                                      uint64_t tsc) {
    return ptrail_builder_map_elf(code->bundle->builder, code->process, whole->module, whole->elf,
                                  tsc);
}

static struct ptrail_error *remember_id(struct code_loader *code, const struct ptrail_field *field,
                                        const struct ptrail_module *module) {
    struct ptrail_map *modules = &code->bundle->modules_by_id;
    uint64_t id;
    PTRAIL_TRY(ptrail_field_number(field, UINT64_MAX, &id));
    if (ptrail_map_get(modules, id))
        return ptrail_field_reject(field, "repeated id");
    return ptrail_map_put(modules, id, (void *)module) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *read_module_facts(struct ptrail_bundle *bundle,
                                              const struct ptrail_field *field,
                                              struct ptrail_module *module) {
    const char *debug_file;
    PTRAIL_TRY(ptrail_member_flag(field, "mayHaveChanged", &module->may_have_changed));
    PTRAIL_TRY(ptrail_member_optional_string(field, "debugFile", &debug_file));
    if (debug_file && !(module->debug_file = ptrail_path_resolve(
                            &bundle->loader->arena, bundle->loader->folder, debug_file)))
        return ptrail_out_of_memory();
    const struct ptrail_field names = ptrail_field_member(field, "names");
    uint64_t index;
    if (!names.value)
        return NULL;
    PTRAIL_TRY(ptrail_field_number(&names, UINT64_MAX, &index));
    if (index >= bundle->names.count)
        return ptrail_field_reject(&names, "expected the index of a table of \"names\"");
    module->symbols = bundle->names.items[index];
    return NULL;
}

/* `problem`, unless null, is why the module was missing already when the bundle was saved. */
static struct ptrail_error *add_module(struct code_loader *code, const struct ptrail_field *field,
                                       const struct ptrail_wanted *wanted, uint64_t load_address,
                                       const char *problem) {
    const struct ptrail_field id = ptrail_field_member(field, "id");
    struct ptrail_found *found;
    PTRAIL_TRY(ptrail_loader_find(code->loader, wanted, &found));
    struct ptrail_module description = {.system_path = wanted->system_path,
                                        .uuid = wanted->build_id,
                                        .problem =
                                            problem && !wanted->file ? problem : found->problem,
                                        .load_address = load_address};
    if (found->elf) {
        /* With no file at hand, all that was known is where its first byte would lie. */
        if (problem && id.value)
            ptrail_elf_load_address(found->elf, load_address, 0, UINT64_MAX, &load_address);
        description = ptrail_module_of_elf(wanted->system_path, found->elf, load_address);
        /* The debugger would learn nothing from these, and takes minutes to add thousands. */
        if (!fnmatch("\\[code at *]", wanted->system_path, 0))
            description.file = NULL;
    } else if (!problem || is_file(wanted->system_path)) {
        PTRAIL_TRY(report_missing(code->loader, field, found, description.problem));
    }
    description.is_whole = !id.value;
    PTRAIL_TRY(read_module_facts(code->bundle, field, &description));
    struct whole_module added = {.elf = found->elf};
    PTRAIL_TRY(
        ptrail_field_blame(field, ptrail_builder_add_module(code->bundle->builder, code->process,
                                                            &description, &added.module)));
    if (id.value)
        return remember_id(code, &id, added.module);
    if (!added.elf)
        return NULL;
    PTRAIL_TRY(ptrail_field_blame(field, map_whole(code, &added, 0)));
    return PTRAIL_PUSH(&code->whole_modules, added) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *load_module(struct code_loader *code,
                                        const struct ptrail_field *field) {
    struct ptrail_loader *loader = code->loader;
    struct ptrail_wanted wanted = {0};
    const char *file, *problem;
    uint64_t load_address;
    bool is_only_for_lldb;
    PTRAIL_TRY(ptrail_field_object(field));
    PTRAIL_TRY(ptrail_member_flag(field, "isOnlyForLldb", &is_only_for_lldb));
    if (is_only_for_lldb)
        return NULL;
    PTRAIL_TRY(ptrail_member_string(field, "systemPath", &wanted.system_path));
    PTRAIL_TRY(ptrail_member_optional_string(field, "file", &file));
    PTRAIL_TRY(ptrail_member_address(field, "loadAddress", &load_address));
    PTRAIL_TRY(read_build_id(loader, field, &wanted.build_id));
    PTRAIL_TRY(ptrail_member_optional_string(field, "missing", &problem));
    bool has_file = file && *file;
    if ((has_file || !problem) &&
        !(wanted.file = ptrail_path_resolve(&loader->arena, loader->folder,
                                            has_file ? file : wanted.system_path)))
        return ptrail_out_of_memory();
    return add_module(code, field, &wanted, load_address, problem);
}

static struct ptrail_error *load_modules(struct code_loader *code,
                                         const struct ptrail_field *array) {
    size_t count;
    PTRAIL_TRY(ptrail_field_array(array, PTRAIL_MAX_MODULES, &count));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field module = ptrail_field_element(array, i);
        PTRAIL_TRY(
            ptrail_progress_report(&code->loader->options.progress, "Opening modules", i, count));
        PTRAIL_TRY(load_module(code, &module));
    }
    return NULL;
}

static struct ptrail_error *load_mapping(struct code_loader *code, const struct ptrail_field *field,
                                         uint64_t tsc) {
    struct ptrail_mapping mapping;
    uint64_t module;
    PTRAIL_TRY(ptrail_field_object(field));
    PTRAIL_TRY(ptrail_member_number(field, "start", UINT64_MAX, &mapping.start));
    PTRAIL_TRY(ptrail_member_number(field, "end", UINT64_MAX, &mapping.end));
    PTRAIL_TRY(ptrail_member_number(field, "offset", UINT64_MAX, &mapping.offset));
    const struct ptrail_field id = ptrail_field_member(field, "module");
    PTRAIL_TRY(ptrail_field_number(&id, UINT64_MAX, &module));
    if (!(mapping.module = ptrail_map_get(&code->bundle->modules_by_id, module)))
        return ptrail_field_reject(&id, "expected the id of a module");
    return ptrail_field_blame(
        field, ptrail_builder_map(code->bundle->builder, code->process, mapping, tsc));
}

static struct ptrail_error *load_epoch(struct code_loader *code, const struct ptrail_field *epoch,
                                       const struct ptrail_field *spaces, uint64_t *tsc) {
    uint64_t earlier_tsc = *tsc, index;
    size_t space_count, count;
    PTRAIL_TRY(ptrail_field_object(epoch));
    PTRAIL_TRY(ptrail_member_number(epoch, "fromTsc", UINT64_MAX, tsc));
    if (epoch->index && *tsc <= earlier_tsc)
        return ptrail_field_reject(epoch, "expected a later \"fromTsc\"");
    PTRAIL_TRY(ptrail_field_array(spaces, SIZE_MAX, &space_count));
    PTRAIL_TRY(ptrail_member_number(epoch, "space", UINT64_MAX, &index));
    if (index >= space_count)
        return ptrail_field_reject(epoch, "expected an index into \"spaces\"");
    const struct ptrail_field space = ptrail_field_element(spaces, index);
    PTRAIL_TRY(ptrail_field_array(&space, SIZE_MAX, &count));
    PTRAIL_TRY(ptrail_builder_unmap_all(code->bundle->builder, code->process, *tsc));
    for (size_t i = 0; i < code->whole_modules.count; i++)
        PTRAIL_TRY(map_whole(code, &code->whole_modules.items[i], *tsc));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field mapping = ptrail_field_element(&space, i);
        PTRAIL_TRY(load_mapping(code, &mapping, *tsc));
    }
    return NULL;
}

static struct ptrail_error *load_history(struct code_loader *code,
                                         const struct ptrail_field *field) {
    const char *path;
    struct ptrail_data *file;
    PTRAIL_TRY(ptrail_bundle_open(code->bundle, field, true, &path, &file));
    struct ptrail_error *error = ptrail_bundle_load_history(code->bundle, file, code->process);
    ptrail_data_release(file);
    return error ? ptrail_field_blame(field, ptrail_error_prefix(error, "%s: ", path)) : NULL;
}

static struct ptrail_error *load_code(struct code_loader *code, const struct ptrail_field *owner) {
    const struct ptrail_field modules = ptrail_field_member(owner, "modules"),
                              others = ptrail_field_member(owner, "otherModules"),
                              spaces = ptrail_field_member(owner, "spaces"),
                              epochs = ptrail_field_member(owner, "epochs"),
                              history = ptrail_field_member(owner, "codeHistory");
    ptrail_map_deinit(&code->bundle->modules_by_id);
    PTRAIL_TRY(load_modules(code, &modules));
    if (others.value)
        PTRAIL_TRY(load_modules(code, &others));
    if (history.value)
        return load_history(code, &history);
    size_t count;
    PTRAIL_TRY(ptrail_field_optional_array(&epochs, SIZE_MAX, &count));
    uint64_t tsc = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field epoch = ptrail_field_element(&epochs, i);
        PTRAIL_TRY(
            ptrail_progress_report(&code->loader->options.progress, "Placing code", i, count));
        PTRAIL_TRY(load_epoch(code, &epoch, &spaces, &tsc));
    }
    return NULL;
}

struct ptrail_error *ptrail_bundle_load_code(struct ptrail_bundle *bundle,
                                             const struct ptrail_field *owner, size_t process) {
    struct code_loader code = {bundle, bundle->loader, process};
    struct ptrail_error *error = load_code(&code, owner);
    free(code.whole_modules.items);
    return error;
}

struct ptrail_error *ptrail_bundle_load_kernel_code(struct ptrail_bundle *bundle,
                                                    const struct ptrail_field *kernel,
                                                    size_t process) {
    if (ptrail_field_member(kernel, "modules").value)
        return ptrail_bundle_load_code(bundle, kernel, process);
    struct ptrail_wanted wanted = {0};
    uint64_t load_address = DEFAULT_KERNEL_ADDRESS;
    if (ptrail_field_member(kernel, "loadAddress").value)
        PTRAIL_TRY(ptrail_member_address(kernel, "loadAddress", &load_address));
    const char *file;
    PTRAIL_TRY(ptrail_member_string(kernel, "file", &file));
    wanted.system_path = basename(file);
    if (!(wanted.file = ptrail_path_resolve(&bundle->loader->arena, bundle->loader->folder, file)))
        return ptrail_out_of_memory();
    struct code_loader code = {bundle, bundle->loader, process};
    struct ptrail_error *error = add_module(&code, kernel, &wanted, load_address, NULL);
    free(code.whole_modules.items);
    return error;
}
