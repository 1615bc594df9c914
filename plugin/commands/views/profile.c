#include "analysis/profile.h"
#include "commands/views/costly_calls.h"

#include <inttypes.h>

enum { DURATION_WIDTH = 12 };

static void write_summary(struct ptrail_writer *out, const struct ptrail_profile *profile) {
    ptrail_write_format(out, "%" PRIu64 " instructions in %zu function%s",
                        profile->total.instructions, profile->functions.count,
                        profile->functions.count == 1 ? "" : "s");
    if (profile->timed) {
        ptrail_write_text(out, ", ");
        ptrail_write_duration(out, profile->total.ps, 0);
    }
    if (profile->total.untraced_ps) {
        ptrail_write_text(out, " of which ");
        ptrail_write_duration(out, profile->total.untraced_ps, 0);
        ptrail_write_text(out, " untraced");
    }
    ptrail_write_format(out, "\n%10s %12s %12s %6s%s  function\n", "calls", "self", "total",
                        "self%", profile->timed ? "   self time  total time    untraced" : "");
}

static void write_row(struct ptrail_writer *out, const struct ptrail_profile *profile,
                      const struct ptrail_function_cost *cost, const struct ptrail_label *label) {
    uint64_t whole = ptrail_cost_weight(profile->total, profile->timed);
    double share =
        whole ? (double)ptrail_cost_weight(cost->self, profile->timed) / (double)whole : 0;
    ptrail_write_format(out, "%10" PRIu64 " %12" PRIu64 " %12" PRIu64 " %5.1f%%", cost->calls,
                        cost->self.instructions, cost->total.instructions, 100 * share);
    if (profile->timed) {
        ptrail_write_duration(out, cost->self.ps, DURATION_WIDTH);
        ptrail_write_duration(out, cost->total.ps, DURATION_WIDTH);
        ptrail_write_duration(out, cost->total.untraced_ps, DURATION_WIDTH);
    }
    ptrail_write_text(out, "  ");
    ptrail_write_qualified_name(out, label->module, "");
    ptrail_write_kept_text(out, label->text);
    ptrail_write_char(out, '\n');
}

static void write_row_json(struct ptrail_view *view, bool timed,
                           const struct ptrail_function_cost *cost,
                           const struct ptrail_label *label) {
    struct ptrail_json *json = &view->json;
    ptrail_json_begin_object(json, NULL);
    ptrail_view_json_label(view, label);
    ptrail_json_number(json, "calls", cost->calls);
    ptrail_json_number(json, "selfInstructions", cost->self.instructions);
    ptrail_json_number(json, "totalInstructions", cost->total.instructions);
    if (timed) {
        ptrail_json_real(json, "selfTimeNs", ptrail_ps_to_ns(cost->self.ps));
        ptrail_json_real(json, "totalTimeNs", ptrail_ps_to_ns(cost->total.ps));
        ptrail_json_real(json, "selfUntracedNs", ptrail_ps_to_ns(cost->self.untraced_ps));
        ptrail_json_real(json, "totalUntracedNs", ptrail_ps_to_ns(cost->total.untraced_ps));
    }
    ptrail_json_end_object(json);
}

static struct ptrail_error *show_functions(struct ptrail_view *view, struct ptrail_profile *profile,
                                           const char *file) {
    struct ptrail_writer *out = &view->invocation->out;
    for (size_t i = 0; i < view->threads.count; i++)
        PTRAIL_TRY(ptrail_profile_add(profile, view->history, view->threads.items[i].traced));
    ptrail_profile_sort(profile);

    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, file));
    ptrail_view_begin_rows(view);
    if (!view->page.request.json)
        write_summary(out, profile);
    for (size_t i = 0; i < profile->functions.count && !out->error; i++) {
        const struct ptrail_function_cost *cost = &profile->functions.items[i];
        const struct ptrail_label *label;
        if (!ptrail_page_takes_row(&view->page))
            continue;
        PTRAIL_TRY(ptrail_view_label(view, cost->function, &label));
        if (view->page.request.json)
            write_row_json(view, profile->timed, cost, label);
        else
            write_row(out, profile, cost, label);
    }
    ptrail_view_end_rows(view);
    return NULL;
}

static struct ptrail_error *show(struct ptrail_view *view, const void *values) {
    const struct ptrail_profile_options *options = values;
    struct ptrail_profile profile = {0};
    PTRAIL_TRY(ptrail_view_choose_threads(view, view->invocation->arguments));
    PTRAIL_TRY(ptrail_page_begin(&view->page, view->invocation,
                                 PTRAIL_PAGE_REQUEST(PTRAIL_PAGED_PROFILE, options)));
    if (view->page.is_past_end)
        return NULL;
    PTRAIL_TRY(ptrail_view_check_time(view, options->time, &profile.timed));
    view->json.pretty = options->pretty_json;
    struct ptrail_error *error =
        options->name ? ptrail_show_costly_calls(view, options->name, profile.timed, options->file)
                      : show_functions(view, &profile, options->file);
    if (!error)
        ptrail_page_end(&view->page, view->invocation, "");
    ptrail_profile_deinit(&profile);
    return error;
}

struct ptrail_error *ptrail_run_profile(struct ptrail_invocation *invocation,
                                        const struct ptrail_profile_options *options) {
    return ptrail_view_run(invocation, options, show);
}
