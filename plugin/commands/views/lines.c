#include "commands/views/lines.h"

#include "base/text.h"
#include "commands/host/lines.h"
#include "commands/places/symbols.h"

static struct ptrail_error *open_debug_info(struct ptrail_line_view *lines,
                                            const struct ptrail_module *module, uint64_t address,
                                            struct ptrail_debug_info **info) {
    struct ptrail_invocation *invocation = lines->view->invocation;
    const struct ptrail_space *space = ptrail_view_space_of(lines->view, module, address);
    if (!space || !module->file)
        return NULL;
    struct ptrail_code_address located = ptrail_locate(invocation, space, address);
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

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_lines_options *options = values;
    if (!options->name == !options->has_id)
        return ptrail_fail("give either -n <function> or -i <id>");
    PTRAIL_TRY(ptrail_view_choose_threads(view, view->invocation->arguments));
    if (options->has_id && view->threads.count > 1)
        return ptrail_fail("each thread has ids of its own, so -i needs one thread");
    PTRAIL_TRY(ptrail_page_begin(&view->page, view->invocation,
                                 PTRAIL_PAGE_REQUEST(PTRAIL_PAGED_LINES, options)));
    if (view->page.is_past_end)
        return NULL;
    view->json.pretty = options->pretty_json;

    struct ptrail_line_view lines = {view};
    struct ptrail_error *error = options->name
                                     ? ptrail_show_line_counts(&lines, options->name, options->file)
                                     : ptrail_show_line_path(&lines, options->id, options->file);
    if (!error)
        ptrail_page_end(&view->page, view->invocation, "");
    ptrail_line_tracker_deinit(&lines.tracker);
    for (size_t i = 0; i < lines.debug_infos.capacity; i++)
        ptrail_debug_info_close(lines.debug_infos.slots[i].value);
    ptrail_map_deinit(&lines.debug_infos);
    return error;
}

struct ptrail_error *ptrail_run_lines(struct ptrail_invocation *invocation,
                                      const struct ptrail_lines_options *options) {
    return ptrail_view_run(invocation, options, show);
}
