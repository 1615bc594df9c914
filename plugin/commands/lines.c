#include "commands/lines.h"

#include "commands/lines_host.h"
#include "commands/symbols.h"
#include "recording/text.h"

static struct ptrail_error *open_debug_info(struct ptrail_line_view *lines,
                                            const struct ptrail_module *module, uint64_t address,
                                            struct ptrail_debug_info **info) {
    struct ptrail_call *call = lines->view->call;
    const struct ptrail_space *space = ptrail_view_space_of(lines->view, module, address);
    if (!space || !module->file)
        return NULL;
    struct ptrail_code_address located = ptrail_locate(call, space, address);
    const char *path;
    PTRAIL_TRY(call->host->lines->find_debug_file(call->context, &located, &call->arena, &path));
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
    return ptrail_text_format(&lines->view->call->arena, "%s/%s", function->folder, function->file);
}

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_lines_options *options = values;
    if (!options->name == !options->has_id)
        return ptrail_fail("give either -n <function> or -i <id>");
    PTRAIL_TRY(ptrail_view_choose_threads(view, view->call->arguments));
    if (options->has_id && view->threads.count > 1)
        return ptrail_fail("each thread has ids of its own, so -i needs one thread");
    PTRAIL_TRY(ptrail_page_begin(&view->page, view->call,
                                 PTRAIL_PAGE_REQUEST(PTRAIL_PAGED_LINES, options)));
    if (view->page.is_past_end)
        return NULL;
    view->json.pretty = options->pretty_json;

    struct ptrail_line_view lines = {view};
    struct ptrail_error *error = options->name
                                     ? ptrail_show_line_counts(&lines, options->name, options->file)
                                     : ptrail_show_line_path(&lines, options->id, options->file);
    if (!error)
        ptrail_page_end(&view->page, view->call, "");
    ptrail_line_tracker_deinit(&lines.tracker);
    for (size_t i = 0; i < lines.debug_infos.capacity; i++)
        ptrail_debug_info_close(lines.debug_infos.slots[i].value);
    ptrail_map_deinit(&lines.debug_infos);
    return error;
}

struct ptrail_error *ptrail_run_lines(struct ptrail_call *call,
                                      const struct ptrail_lines_options *options) {
    return ptrail_view_run(call, options, show);
}
