#include "commands/views/functions.h"
#include "commands/views/profile/forms.h"

static struct ptrail_error *select_under(struct ptrail_view *view, const char *name,
                                         struct ptrail_selection *selection) {
    struct ptrail_named_functions functions;
    PTRAIL_TRY(ptrail_view_find_called(view, name, &functions));
    if (!functions.count)
        return ptrail_fail(functions.stub_count
                               ? "'%s' chooses one of several versions when the program starts; "
                                 "name the version that `thread trace dump profile` shows"
                               : "'%s' is in none of the code that was traced",
                           name);
    selection->roots = functions.items;
    selection->root_count = functions.count;
    return NULL;
}

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_profile_options *options = values;
    struct ptrail_profile_request request = {options};
    struct ptrail_selection *selection = &request.selection;
    PTRAIL_TRY(ptrail_view_choose_threads(view, view->invocation->arguments));
    PTRAIL_TRY(ptrail_view_select_range(view, PTRAIL_RANGE_REQUEST(options), &selection->walk));
    if (options->under)
        PTRAIL_TRY(select_under(view, options->under, selection));
    PTRAIL_TRY(ptrail_page_begin(&view->page, view->invocation,
                                 PTRAIL_PAGE_REQUEST(PTRAIL_PAGED_PROFILE, options)));
    if (view->page.is_past_end)
        return NULL;
    PTRAIL_TRY(ptrail_view_check_time(view, options->time, &selection->walk.timed));
    request.omits_waiting = options->no_waiting && selection->walk.timed;
    view->json.pretty = options->pretty_json;
    PTRAIL_TRY(
        (options->name ? ptrail_show_costly_calls : ptrail_show_function_costs)(view, &request));
    ptrail_page_end(&view->page, view->invocation, "");
    return NULL;
}

struct ptrail_error *ptrail_invoke_profile(struct ptrail_invocation *invocation,
                                           const struct ptrail_profile_options *options) {
    return ptrail_view_run(invocation, options, show);
}
