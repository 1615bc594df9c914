#include "commands/views/lines/forms.h"

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_lines_options *options = values;
    if (options->name && options->has_id)
        return ptrail_fail("give either -n <function> or -i <id>, not both");
    PTRAIL_TRY(ptrail_view_choose_threads(view, view->invocation->arguments));
    if (options->has_id && view->threads.count > 1)
        return ptrail_fail("each thread has ids of its own, so -i needs one thread");
    PTRAIL_TRY(ptrail_page_begin(&view->page, view->invocation,
                                 PTRAIL_PAGE_REQUEST(PTRAIL_PAGED_LINES, options)));
    if (view->page.is_past_end)
        return NULL;
    view->json.pretty = options->pretty_json;
    view->ignores_callers = true;

    PTRAIL_TRY(options->has_id ? ptrail_show_line_path(view, options->id, options->file)
                               : ptrail_show_line_counts(view, options->name, options->file));
    ptrail_page_end(&view->page, view->invocation, "");
    return NULL;
}

struct ptrail_error *ptrail_invoke_lines(struct ptrail_invocation *invocation,
                                         const struct ptrail_lines_options *options) {
    return ptrail_view_run(invocation, options, show);
}
