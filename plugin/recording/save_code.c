/* Saving a process's modules and its code over time.
 *
 * LLDB has no notion of time and fails on a missing file, so `modules` holds only what is present
 * and was mapped last. The rest goes under keys that LLDB ignores. */
#include "recording/saver.h"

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

static void save_module(struct ptrail_saver *saver, struct json_object *array,
                        const struct ptrail_process *process, const struct ptrail_module *module) {
    struct json_object *object = ptrail_saver_object(saver, array, NULL);
    if (module->data)
        ptrail_saver_string(saver, object, "file", save_module_file(saver, module));
    if (!is_plain(process, module))
        ptrail_saver_number(saver, object, "id", module->index);
    ptrail_saver_hex(saver, object, "loadAddress", module->load_address);
    if (!module->data)
        ptrail_saver_string(saver, object, "missing", module->problem ? module->problem : "");
    ptrail_saver_string(saver, object, "systemPath", module->system_path);
    if (module->uuid)
        ptrail_saver_string(saver, object, "uuid", module->uuid);
}

static void save_modules(struct ptrail_saver *saver, struct json_object *owner,
                         const struct ptrail_process *process) {
    const struct ptrail_space *last = process->epochs.items[process->epochs.count - 1].space;
    struct ptrail_map mapped_last = {0};
    for (size_t i = 0; i < last->mappings.count; i++)
        ptrail_saver_has(
            saver, ptrail_map_put(&mapped_last, last->mappings.items[i].module->index, saver));
    struct json_object *modules = ptrail_saver_array(saver, owner, "modules"), *others = NULL;
    for (size_t i = 0; i < process->modules.count; i++) {
        const struct ptrail_module *module = process->modules.items[i];
        bool is_for_lldb = module->data && (is_plain(process, module) ||
                                            ptrail_map_get(&mapped_last, module->index));
        if (!is_for_lldb && !others)
            others = ptrail_saver_array(saver, owner, "otherModules");
        save_module(saver, is_for_lldb ? modules : others, process, module);
    }
    ptrail_map_deinit(&mapped_last);
}

static void save_space(struct ptrail_saver *saver, struct json_object *spaces,
                       const struct ptrail_process *process, const struct ptrail_space *space) {
    struct json_object *array = ptrail_saver_array(saver, spaces, NULL);
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct ptrail_mapping *mapping = &space->mappings.items[i];
        const struct ptrail_module *module = mapping->module;
        if (is_plain(process, module))
            continue;
        bool is_wrapped = module->data && !module->is_elf;
        struct json_object *object = ptrail_saver_object(saver, array, NULL);
        ptrail_saver_hex(saver, object, "end", mapping->end);
        ptrail_saver_number(saver, object, "module", module->index);
        ptrail_saver_hex(saver, object, "offset",
                         mapping->offset + (is_wrapped ? PTRAIL_ELF_WRAPPER_BYTES : 0));
        ptrail_saver_hex(saver, object, "start", mapping->start);
    }
}

static void save_epochs(struct ptrail_saver *saver, struct json_object *owner,
                        const struct ptrail_process *process) {
    struct json_object *epochs = ptrail_saver_array(saver, owner, "epochs");
    struct json_object *spaces = ptrail_saver_array(saver, owner, "spaces");
    struct ptrail_map places = {0}; /* from a space's index to its place in `spaces` */
    for (size_t i = 0; i < process->epochs.count; i++) {
        const struct ptrail_epoch *epoch = &process->epochs.items[i];
        size_t *place = ptrail_map_get(&places, epoch->space->index);
        if (!place) {
            place = ptrail_arena_allocate(&saver->arena, sizeof *place);
            if (!ptrail_saver_has(saver, place))
                break;
            *place = places.count;
            ptrail_saver_has(saver, ptrail_map_put(&places, epoch->space->index, place));
            save_space(saver, spaces, process, epoch->space);
        }
        struct json_object *object = ptrail_saver_object(saver, epochs, NULL);
        ptrail_saver_number(saver, object, "fromTsc", epoch->from_tsc);
        ptrail_saver_number(saver, object, "space", *place);
    }
    ptrail_map_deinit(&places);
}

void ptrail_saver_code(struct ptrail_saver *saver, struct json_object *owner,
                       const struct ptrail_process *process) {
    save_modules(saver, owner, process);
    bool all_plain = true;
    for (size_t i = 0; i < process->modules.count; i++)
        all_plain &= is_plain(process, process->modules.items[i]);
    if (!all_plain)
        save_epochs(saver, owner, process);
}

/* LLDB reads one image. Our own keys follow only if that is not the whole story. */
void ptrail_saver_kernel_code(struct ptrail_saver *saver, struct json_object *kernel,
                              const struct ptrail_process *process) {
    const struct ptrail_module *image = process->modules.count ? process->modules.items[0] : NULL;
    bool is_present = image && image->data;
    ptrail_saver_string(saver, kernel, "file",
                        is_present ? save_module_file(saver, image) : "vmlinux");
    if (image)
        ptrail_saver_hex(saver, kernel, "loadAddress", image->load_address);
    if (!is_present || process->modules.count > 1 || !is_plain(process, image))
        ptrail_saver_code(saver, kernel, process);
}
