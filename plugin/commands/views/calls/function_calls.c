#include "commands/views/calls/forms.h"

#include "commands/views/functions.h"
#include "trace/trace.h"

enum { DEFAULT_LINES = 500, DEFAULT_JSON_SEGMENTS = 100000 };

static bool is_named(const char *path, const char *name) {
    return path && (!strcmp(path, name) || !strcmp(basename(path), name));
}

static struct ptrail_error *select_modules(struct ptrail_invocation *invocation,
                                           struct ptrail_texts names,
                                           struct ptrail_selection *selection) {
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    const struct ptrail_module **chosen = ptrail_arena_allocate(
        &invocation->arena, recording->modules.count * names.count * sizeof *chosen);
    if (!chosen)
        return ptrail_out_of_memory();
    selection->modules = chosen;
    for (size_t i = 0; i < names.count; i++) {
        size_t before = selection->module_count;
        for (size_t j = 0; j < recording->modules.count; j++) {
            const struct ptrail_module *module = recording->modules.items[j];
            if (is_named(module->system_path, names.items[i]) ||
                is_named(module->file, names.items[i]))
                chosen[selection->module_count++] = module;
        }
        if (selection->module_count == before)
            return ptrail_fail("the trace has no module named \"%s\"; `image list` shows them",
                               names.items[i]);
    }
    return NULL;
}

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_function_calls_options *options = values;
    struct ptrail_invocation *invocation = view->invocation;
    struct ptrail_chosen_thread *thread = ptrail_arena_allocate(&invocation->arena, sizeof *thread);
    if (!thread)
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_choose_traced_thread(invocation, thread));
    view->threads = (struct ptrail_chosen_threads){thread, 1, false};
    ptrail_warn_of_coverage(invocation, &view->threads);
    PTRAIL_TRY(ptrail_prepare_threads(invocation, &view->threads));
    PTRAIL_TRY(ptrail_find_omissions(invocation, &view->threads, &view->omissions));
    view->json.pretty = options->pretty_json;

    struct ptrail_page_request request = PTRAIL_PAGE_REQUEST(PTRAIL_PAGED_CALLS, options);
    if (!request.has_count && !request.count)
        request.count = options->json ? DEFAULT_JSON_SEGMENTS : DEFAULT_LINES;
    PTRAIL_TRY(ptrail_page_begin(&view->page, invocation, request));
    if (view->page.is_past_end)
        return NULL;

    struct ptrail_call_span root;
    struct ptrail_selection selection = {.root = options->has_id ? &root : NULL,
                                         .most_levels =
                                             options->has_depth ? options->depth + 1 : 0};
    PTRAIL_TRY(select_modules(invocation, options->module, &selection));
    PTRAIL_TRY(ptrail_view_check_time(view, options->time, &selection.walk.timed));
    if (options->has_id)
        PTRAIL_TRY(ptrail_view_find_call(view, options->id, &root));
    const struct ptrail_function *main_function = NULL;
    if (options->has_depth && !options->has_id && !options->whole)
        PTRAIL_TRY(ptrail_view_find_main(view, &main_function));
    selection.roots = &main_function;
    selection.root_count = main_function != NULL;
    bool selects = options->has_id || options->has_depth || options->module.count || options->time;

    PTRAIL_TRY(ptrail_invocation_redirect(invocation, options->file));
    if (options->json)
        PTRAIL_TRY(ptrail_write_segments_json(view, selects ? &selection : NULL));
    else
        PTRAIL_TRY(selects ? ptrail_write_outline(view, &selection) : ptrail_write_segments(view));
    if (main_function && !options->json && !ptrail_page_has_more(&view->page))
        ptrail_write_text(&invocation->out,
                          "What ran before and after is left out; --whole shows it.\n");
    ptrail_page_end(&view->page, invocation, ", and -i, -d or -m narrows it");
    return NULL;
}

struct ptrail_error *
ptrail_invoke_function_calls(struct ptrail_invocation *invocation,
                             const struct ptrail_function_calls_options *options) {
    return ptrail_view_run(invocation, options, show);
}
