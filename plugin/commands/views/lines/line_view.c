#include "commands/views/lines/line_view.h"

#include "base/text.h"
#include "commands/host/lines.h"
#include "commands/places/places.h"

static struct ptrail_error *open_debug_info(struct ptrail_line_view *lines,
                                            const struct ptrail_module *module, uint64_t address,
                                            struct ptrail_debug_info **info) {
    struct ptrail_invocation *invocation = lines->view->invocation;
    if (!module->file)
        return NULL;
    struct ptrail_code_address located = ptrail_locate_in(invocation, module, address);
    const char *path;
    PTRAIL_TRY(invocation->host->lines->find_debug_file(invocation->context, &located,
                                                        &invocation->arena, &path));
    if (!path)
        return NULL;
    PTRAIL_TRY(ptrail_debug_info_open(module, path, info));
    if (ptrail_map_put(&lines->debug_infos, (uintptr_t)module, *info))
        return NULL;
    ptrail_debug_info_close(*info);
    return ptrail_out_of_memory();
}

struct ptrail_error *ptrail_line_view_table(struct ptrail_line_view *lines,
                                            const struct ptrail_module *module, uint64_t address,
                                            const struct ptrail_line_table **table) {
    struct ptrail_debug_info *info = ptrail_map_get(&lines->debug_infos, (uintptr_t)module);
    if (!info && module)
        PTRAIL_TRY(open_debug_info(lines, module, address, &info));
    *table = NULL;
    return info ? ptrail_line_table_at(info, address, table) : NULL;
}

const char *ptrail_line_view_path(struct ptrail_line_view *lines,
                                  const struct ptrail_source_function *function) {
    if (*function->file == '/' || !*function->folder)
        return function->file;
    return ptrail_text_format(&lines->view->invocation->arena, "%s/%s", function->folder,
                              function->file);
}

void ptrail_line_view_deinit(struct ptrail_line_view *lines) {
    ptrail_line_tracker_deinit(&lines->tracker);
    for (size_t i = 0; i < lines->debug_infos.capacity; i++)
        ptrail_debug_info_close(lines->debug_infos.slots[i].value);
    ptrail_map_deinit(&lines->debug_infos);
}
