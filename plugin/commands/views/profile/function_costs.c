#include "analysis/extra_cost.h"
#include "analysis/profile.h"
#include "commands/views/profile/forms.h"

#include <inttypes.h>

enum { DURATION_WIDTH = 12 };

struct kept_profile {
    struct ptrail_question question;
    struct ptrail_profile profile;
    uint64_t omitted_ps;
};

static void deinit_kept(void *state) {
    struct kept_profile *kept = state;
    ptrail_question_deinit(&kept->question);
    ptrail_profile_deinit(&kept->profile);
}

/* Leaves one row for a function however often, and wherever, its file was loaded. */
static bool merge_loads(struct ptrail_profile *profile) {
    struct ptrail_map firsts = {0};
    bool done = true;
    for (size_t i = 0; done && i < profile->functions.count; i++) {
        struct ptrail_function_cost *cost = &profile->functions.items[i];
        const struct ptrail_module *module = cost->function ? cost->function->module : NULL;
        if (!module || !module->is_elf || !module->file)
            continue;
        uint64_t address = cost->function->address ? cost->function->address - module->bias : 0;
        uint64_t key = ptrail_text_hash(ptrail_text_hash(0, module->file), module->uuid) + address;
        struct ptrail_function_cost *first = ptrail_map_get(&firsts, key);
        if (!first) {
            done = ptrail_map_put(&firsts, key, cost);
        } else if (first->function->module != module &&
                   ptrail_is_same_file(first->function->module, module)) {
            first->calls += cost->calls;
            first->self = ptrail_cost_sum(first->self, cost->self);
            first->total = ptrail_cost_sum(first->total, cost->total);
            *cost = (struct ptrail_function_cost){0};
        }
    }
    ptrail_map_deinit(&firsts);
    return done;
}

static struct ptrail_error *measure(struct kept_profile *kept, const struct ptrail_view *view,
                                    const struct ptrail_profile_request *request) {
    struct ptrail_profile *profile = &kept->profile;
    ptrail_profile_deinit(profile);
    *kept = (struct kept_profile){kept->question, {request->selection.walk.timed}};
    for (size_t i = 0; i < view->threads.count; i++)
        PTRAIL_TRY(ptrail_profile_add(profile, view->history, view->threads.items[i].traced,
                                      &request->selection));
    for (size_t i = 0; request->omits_waiting && i < profile->functions.count; i++) {
        struct ptrail_function_cost *cost = &profile->functions.items[i];
        kept->omitted_ps += cost->self.untraced_ps;
        cost->self = ptrail_cost_without_waiting(cost->self);
        cost->total = ptrail_cost_without_waiting(cost->total);
    }
    if (!merge_loads(profile))
        return ptrail_out_of_memory();
    ptrail_profile_sort(profile);
    kept->question.is_answered = true;
    return NULL;
}

static void write_summary(struct ptrail_writer *out, const struct kept_profile *kept,
                          const struct ptrail_profile_request *request) {
    const struct ptrail_profile *profile = &kept->profile;
    ptrail_write_format(out, "%" PRIu64 " instructions in %zu function%s",
                        profile->total.instructions, profile->functions.count,
                        profile->functions.count == 1 ? "" : "s");
    if (request->options->under) {
        ptrail_write_text(out, " under ");
        ptrail_write_name(out, request->options->under);
    }
    if (profile->timed) {
        ptrail_write_text(out, ", ");
        ptrail_write_duration(out, profile->total.ps, 0);
    }
    if (profile->total.untraced_ps) {
        ptrail_write_text(out, " of which ");
        ptrail_write_duration(out, profile->total.untraced_ps, 0);
        ptrail_write_text(out, " untraced (--no-waiting leaves that out)");
    }
    if (kept->omitted_ps) {
        ptrail_write_text(out, ", leaving out ");
        ptrail_write_duration(out, kept->omitted_ps, 0);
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
    ptrail_write_text(out, label->may_have_changed ? "  [code may have changed]\n" : "\n");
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

struct ptrail_error *ptrail_show_function_costs(struct ptrail_view *view,
                                                const struct ptrail_profile_request *request) {
    static const struct ptrail_state_kind kind = {sizeof(struct kept_profile), deinit_kept};
    struct kept_profile *kept = ptrail_states_get(view->invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    ptrail_question_add(&kept->question, request->omits_waiting);
    if (ptrail_view_asks_anew(view, &kept->question, &request->selection))
        PTRAIL_TRY(measure(kept, view, request));

    const struct ptrail_profile *profile = &kept->profile;
    struct ptrail_writer *out = &view->invocation->out;
    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, request->options->file));
    ptrail_view_begin_rows(view);
    if (!view->page.request.json)
        write_summary(out, kept, request);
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
