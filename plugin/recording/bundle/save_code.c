/* Saving a process's modules and its code over time.
 *
 * LLDB has no notion of time and fails on a missing file, so `modules` holds only what is present
 * and was mapped last. The rest goes under keys that LLDB ignores. */
#include "recording/bundle/saver.h"

#include "base/text/text.h"
#include "recording/elf.h"

/* A process with more than this has a history in place of spaces and of files for its bare code. */
enum { MOST_LISTED_EPOCHS = 8, MOST_BARE_MODULES = 16, MOST_LISTED_MAPPINGS = 4096 };

struct owner {
    const struct ptrail_process *process;
    bool has_history;
    const struct ptrail_module *kernel_image; /* if the kernel is saved apart from the process */
};

/* Paths in the bundle. */
struct module_files {
    const char *code, *debug;
};

static const char *save_bare_code(struct ptrail_saver *saver, const struct ptrail_module *module) {
    const struct ptrail_elf_segment all = {.size = module->data->size};
    struct ptrail_data *wrapped = NULL;
    const char *path = NULL;
    if (ptrail_saver_check(saver, ptrail_elf_wrap(module->data, &all, 1, &wrapped)))
        path = ptrail_saver_file(saver, "modules", module->system_path, wrapped);
    ptrail_data_release(wrapped);
    return path;
}

/* One file is a module in each place where a process has mapped it, and is saved once. */
static struct module_files save_files(struct ptrail_saver *saver,
                                      const struct ptrail_module *module) {
    uint64_t key = ptrail_text_hash((uintptr_t)module->data, module->system_path);
    struct module_files *files = ptrail_map_get(&saver->module_files, key);
    if (files)
        return *files;
    files = ptrail_arena_allocate(&saver->arena, sizeof *files);
    if (!ptrail_saver_has(saver, files))
        return (struct module_files){0};
    files->code = module->is_elf
                      ? ptrail_saver_file(saver, "modules", module->system_path, module->data)
                      : save_bare_code(saver, module);
    if (ptrail_saver_has(saver, ptrail_map_put(&saver->module_files, key, files)))
        files->debug = ptrail_saver_debug_files(saver, module, files->code);
    return *files;
}

/* Whether the loader maps a module rightly with no help from `spaces` or a history. */
static bool is_plain(const struct owner *owner, const struct ptrail_module *module) {
    return module->is_whole && owner->process->epochs.count == 1 && !owner->has_history;
}

static void save_module(struct ptrail_saver *saver, const struct owner *owner,
                        const struct ptrail_module *module) {
    ptrail_json_begin_object(&saver->json, NULL);
    if (module->data) {
        struct module_files files = save_files(saver, module);
        ptrail_saver_text(saver, "debugFile", files.debug);
        ptrail_json_string(&saver->json, "file", files.code);
    }
    if (!is_plain(owner, module))
        ptrail_json_number(&saver->json, "id", module->index);
    ptrail_saver_hex(saver, "loadAddress", module->load_address);
    ptrail_saver_flag(saver, "mayHaveChanged", module->may_have_changed);
    if (!module->data)
        ptrail_json_string(&saver->json, "missing", module->problem ? module->problem : "");
    if (module->symbols)
        ptrail_json_number(&saver->json, "names", ptrail_saver_names(saver, module->symbols));
    ptrail_json_string(&saver->json, "systemPath", module->system_path);
    ptrail_saver_text(saver, "uuid", module->uuid);
    ptrail_json_end_object(&saver->json);
}

/* Gives how many modules belong in the other list. */
static size_t save_module_list(struct ptrail_saver *saver, const struct owner *owner,
                               const struct ptrail_map *mapped_last, bool for_lldb) {
    size_t other_count = 0;
    for (size_t i = 0; i < owner->process->modules.count; i++) {
        const struct ptrail_module *module = owner->process->modules.items[i];
        if (owner->has_history && ptrail_module_is_bare(module))
            continue;
        bool suits_lldb =
            module->data && (is_plain(owner, module) || ptrail_map_get(mapped_last, module->index));
        if (suits_lldb == for_lldb)
            save_module(saver, owner, module);
        else
            other_count++;
    }
    return other_count;
}

static void save_modules(struct ptrail_saver *saver, const struct owner *owner) {
    const struct ptrail_process *process = owner->process;
    const struct ptrail_space *last = process->epochs.items[process->epochs.count - 1].space;
    struct ptrail_map mapped_last = {0};
    for (const struct ptrail_mapping *mapping = ptrail_space_next(last, 0); mapping;
         mapping = ptrail_space_next(last, mapping->end))
        ptrail_saver_has(saver, ptrail_map_put(&mapped_last, mapping->module->index, saver));
    ptrail_json_begin_array(&saver->json, "modules");
    size_t other_count = save_module_list(saver, owner, &mapped_last, true);
    if (owner->has_history)
        ptrail_saver_images(saver, last);
    const struct ptrail_module *image = owner->kernel_image;
    if (image && image->data)
        ptrail_saver_lldb_module(saver, save_files(saver, image).code, image->system_path,
                                 image->load_address);
    ptrail_json_end_array(&saver->json);
    if (other_count) {
        ptrail_json_begin_array(&saver->json, "otherModules");
        save_module_list(saver, owner, &mapped_last, false);
        ptrail_json_end_array(&saver->json);
    }
    ptrail_map_deinit(&mapped_last);
}

static void save_space(struct ptrail_saver *saver, const struct owner *owner,
                       const struct ptrail_space *space) {
    ptrail_json_begin_array(&saver->json, NULL);
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
         mapping = ptrail_space_next(space, mapping->end)) {
        const struct ptrail_module *module = mapping->module;
        if (is_plain(owner, module))
            continue;
        bool is_wrapped = ptrail_module_is_bare(module);
        ptrail_json_begin_object(&saver->json, NULL);
        ptrail_saver_hex(saver, "end", mapping->end);
        ptrail_json_number(&saver->json, "module", module->index);
        ptrail_saver_hex(saver, "offset",
                         mapping->offset + (is_wrapped ? PTRAIL_ELF_WRAPPER_BYTES : 0));
        ptrail_saver_hex(saver, "start", mapping->start);
        ptrail_json_end_object(&saver->json);
    }
    ptrail_json_end_array(&saver->json);
}

static void save_epochs(struct ptrail_saver *saver, const struct owner *owner) {
    const struct ptrail_process *process = owner->process;
    const struct ptrail_epoch *epochs = process->epochs.items;
    size_t *places = ptrail_arena_allocate(&saver->arena, process->epochs.count * sizeof *places);
    if (!ptrail_saver_has(saver, places))
        return;
    struct ptrail_map saved = {0}; /* from a space's index to its place in the array */
    ptrail_json_begin_array(&saver->json, "spaces");
    for (size_t i = 0; i < process->epochs.count; i++) {
        const size_t *earlier = ptrail_map_get(&saved, epochs[i].space->index);
        places[i] = earlier ? *earlier : saved.count;
        if (!earlier &&
            ptrail_saver_has(saver, ptrail_map_put(&saved, epochs[i].space->index, &places[i])))
            save_space(saver, owner, epochs[i].space);
    }
    ptrail_json_end_array(&saver->json);
    ptrail_map_deinit(&saved);
    ptrail_json_begin_array(&saver->json, "epochs");
    for (size_t i = 0; i < process->epochs.count; i++) {
        ptrail_json_begin_object(&saver->json, NULL);
        ptrail_json_number(&saver->json, "fromTsc", epochs[i].from_tsc);
        ptrail_json_number(&saver->json, "space", places[i]);
        ptrail_json_end_object(&saver->json);
    }
    ptrail_json_end_array(&saver->json);
}

static bool needs_history(const struct ptrail_process *process) {
    size_t bare_count = 0, mapping_count = 0;
    for (size_t i = 0; i < process->modules.count; i++)
        bare_count += ptrail_module_is_bare(process->modules.items[i]);
    if (process->epochs.count > MOST_LISTED_EPOCHS || bare_count > MOST_BARE_MODULES)
        return true;
    for (size_t i = 0; i < process->epochs.count; i++) {
        const struct ptrail_space *space = process->epochs.items[i].space;
        for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
             mapping = ptrail_space_next(space, mapping->end))
            if (++mapping_count > MOST_LISTED_MAPPINGS)
                return true;
    }
    return false;
}

static void save_code(struct ptrail_saver *saver, const struct ptrail_process *process,
                      const struct ptrail_module *kernel_image) {
    const struct owner owner = {process, needs_history(process), kernel_image};
    save_modules(saver, &owner);
    bool all_plain = true;
    for (size_t i = 0; i < process->modules.count; i++)
        all_plain &= is_plain(&owner, process->modules.items[i]);
    if (owner.has_history)
        ptrail_saver_history(saver, process);
    else if (!all_plain)
        save_epochs(saver, &owner);
}

void ptrail_saver_shared_kernel(struct ptrail_saver *saver) {
    const struct ptrail_process *kernel = &saver->recording->kernel;
    if (!(saver->has_shared_kernel = needs_history(kernel)))
        return;
    ptrail_json_begin_object(&saver->json, "sharedKernel");
    save_code(saver, kernel, NULL);
    ptrail_json_end_object(&saver->json);
}

void ptrail_saver_code(struct ptrail_saver *saver, size_t process) {
    const struct ptrail_recording *recording = saver->recording;
    if (saver->has_shared_kernel)
        save_code(saver, &recording->user_parts.items[process], recording->kernel.modules.items[0]);
    else
        save_code(saver, &recording->processes.items[process], NULL);
}

/* LLDB reads one image, and ptrail the keys that follow it. */
void ptrail_saver_kernel_code(struct ptrail_saver *saver, const struct ptrail_process *process) {
    static const struct ptrail_module none = {0};
    const struct ptrail_module *image = process->modules.count ? process->modules.items[0] : &none;
    ptrail_json_string(&saver->json, "file",
                       image->data ? save_files(saver, image).code : "vmlinux");
    ptrail_saver_hex(saver, "loadAddress", image->load_address);
    save_code(saver, process, NULL);
}
