/* Saving a process's modules and its code over time.
 *
 * LLDB has no notion of time and fails on a missing file, so `modules` holds only what is present
 * and was mapped last. The rest goes under keys that LLDB ignores. */
#include "recording/bundle/saver.h"

#include "recording/elf.h"

static const char *save_module_file(struct ptrail_saver *saver,
                                    const struct ptrail_module *module) {
    const char *path = ptrail_map_get(&saver->module_files, module->index);
    if (path)
        return path;
    struct ptrail_data *wrapped = NULL;
    if (module->is_elf || ptrail_saver_check(saver, ptrail_elf_wrap(module->data, &wrapped)))
        path = ptrail_saver_file(saver, "modules", module->system_path,
                                 module->is_elf ? module->data : wrapped);
    ptrail_data_release(wrapped);
    if (path)
        ptrail_saver_has(saver, ptrail_map_put(&saver->module_files, module->index, (void *)path));
    return path;
}

/* Whether the loader maps a module rightly with no help from `spaces`. */
static bool is_plain(const struct ptrail_process *process, const struct ptrail_module *module) {
    return module->is_whole && process->epochs.count == 1;
}

static void save_module(struct ptrail_saver *saver, const struct ptrail_process *process,
                        const struct ptrail_module *module) {
    ptrail_json_begin_object(&saver->json, NULL);
    if (module->data)
        ptrail_json_string(&saver->json, "file", save_module_file(saver, module));
    if (!is_plain(process, module))
        ptrail_json_number(&saver->json, "id", module->index);
    ptrail_saver_hex(saver, "loadAddress", module->load_address);
    if (!module->data)
        ptrail_json_string(&saver->json, "missing", module->problem ? module->problem : "");
    ptrail_json_string(&saver->json, "systemPath", module->system_path);
    if (module->uuid)
        ptrail_json_string(&saver->json, "uuid", module->uuid);
    ptrail_json_end_object(&saver->json);
}

static size_t save_module_list(struct ptrail_saver *saver, const char *key,
                               const struct ptrail_process *process,
                               const struct ptrail_map *mapped_last, bool for_lldb) {
    size_t count = 0;
    ptrail_json_begin_array(&saver->json, key);
    for (size_t i = 0; i < process->modules.count; i++) {
        const struct ptrail_module *module = process->modules.items[i];
        bool suits_lldb = module->data &&
                          (is_plain(process, module) || ptrail_map_get(mapped_last, module->index));
        if (suits_lldb == for_lldb) {
            save_module(saver, process, module);
            count++;
        }
    }
    ptrail_json_end_array(&saver->json);
    return count;
}

static void save_modules(struct ptrail_saver *saver, const struct ptrail_process *process) {
    const struct ptrail_space *last = process->epochs.items[process->epochs.count - 1].space;
    struct ptrail_map mapped_last = {0};
    for (const struct ptrail_mapping *mapping = ptrail_space_next(last, 0); mapping;
         mapping = ptrail_space_next(last, mapping->end))
        ptrail_saver_has(saver, ptrail_map_put(&mapped_last, mapping->module->index, saver));
    size_t count = save_module_list(saver, "modules", process, &mapped_last, true);
    if (count < process->modules.count)
        save_module_list(saver, "otherModules", process, &mapped_last, false);
    ptrail_map_deinit(&mapped_last);
}

static void save_space(struct ptrail_saver *saver, const struct ptrail_process *process,
                       const struct ptrail_space *space) {
    ptrail_json_begin_array(&saver->json, NULL);
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
         mapping = ptrail_space_next(space, mapping->end)) {
        const struct ptrail_module *module = mapping->module;
        if (is_plain(process, module))
            continue;
        bool is_wrapped = module->data && !module->is_elf;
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

static void save_epochs(struct ptrail_saver *saver, const struct ptrail_process *process) {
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
            save_space(saver, process, epochs[i].space);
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

void ptrail_saver_code(struct ptrail_saver *saver, const struct ptrail_process *process) {
    save_modules(saver, process);
    bool all_plain = true;
    for (size_t i = 0; i < process->modules.count; i++)
        all_plain &= is_plain(process, process->modules.items[i]);
    if (!all_plain)
        save_epochs(saver, process);
}

/* LLDB reads one image. Our own keys follow only if that is not the whole story. */
void ptrail_saver_kernel_code(struct ptrail_saver *saver, const struct ptrail_process *process) {
    static const struct ptrail_module none = {0};
    const struct ptrail_module *image = process->modules.count ? process->modules.items[0] : &none;
    ptrail_json_string(&saver->json, "file",
                       image->data ? save_module_file(saver, image) : "vmlinux");
    ptrail_saver_hex(saver, "loadAddress", image->load_address);
    if (!image->data || process->modules.count > 1 || !is_plain(process, image))
        ptrail_saver_code(saver, process);
}
