#include "analysis/costly_calls.h"
#include "commands/views/functions.h"
#include "commands/views/profile/forms.h"

#include <inttypes.h>

enum { DURATION_WIDTH = 10, UNTRACED_COLUMNS = 26, LEAST_KEPT_CALLS = 1000 };

struct ranking {
    struct ptrail_question question;
    struct ptrail_costly_calls search;
    struct ptrail_view *view; /* of the present invocation */
    bool timed;
};

static void deinit_ranking(void *state) {
    struct ranking *ranking = state;
    ptrail_question_deinit(&ranking->question);
    ptrail_costly_calls_deinit(&ranking->search);
}

static void write_summary(const struct ranking *ranking) {
    const struct ptrail_costly_calls *search = &ranking->search;
    struct ptrail_writer *out = &ranking->view->invocation->out;
    ptrail_write_format(out, "%" PRIu64 " call%s%s", search->call_count,
                        search->call_count == 1 ? "" : "s",
                        ptrail_has_omissions(&ranking->view->omissions) ? " seen" : "");
    if (search->call_count)
        ptrail_write_format(out, ", median %" PRIu64 " instructions", search->median_instructions);
    if (search->call_count && ranking->timed) {
        ptrail_write_text(out, ", ");
        ptrail_write_duration(out, search->median_ps, 0);
    }
    ptrail_write_char(out, '\n');
    if (search->costliest.count)
        ptrail_write_format(out, "%s  %-9s %10s %13s%s  most of the excess\n",
                            ranking->view->threads.count > 1 ? "  thread" : "", "call", "id",
                            "instructions",
                            ranking->timed ? "      time  untraced                  " : "");
}

static void write_untraced(struct ptrail_writer *out, struct ptrail_cost cost) {
    ptrail_write_text(out, "  ");
    uint64_t start = out->flushed + out->size;
    ptrail_write_duration(out, cost.untraced_ps, 0);
    if (cost.untraced_ps)
        ptrail_write_format(out, " (%" PRIu64 " pause%s)", cost.pauses,
                            cost.pauses == 1 ? "" : "s");
    uint64_t written = out->flushed + out->size - start;
    ptrail_write_spaces(out, UNTRACED_COLUMNS - PTRAIL_MIN(written, UNTRACED_COLUMNS));
}

static struct ptrail_error *write_row(const struct ranking *ranking,
                                      const struct ptrail_measured_call *call) {
    struct ptrail_view *view = ranking->view;
    struct ptrail_writer *out = &view->invocation->out;
    if (view->threads.count > 1)
        ptrail_write_format(out, "  #%-5" PRIu32, view->threads.items[call->thread].index);
    ptrail_write_format(out, call->number ? "  #%-8" PRIu64 : "  -        ", call->number);
    ptrail_write_format(out, " %10" PRIu64 " %13" PRIu64, call->id, call->cost.instructions);
    if (ranking->timed) {
        ptrail_write_duration(out, call->cost.ps, DURATION_WIDTH);
        write_untraced(out, call->cost);
    }
    static const char *const kinds[] = {[PTRAIL_EXTRA_COST_UNKNOWN] = "",
                                        [PTRAIL_EXTRA_COST_NONE] = "  -",
                                        [PTRAIL_EXTRA_COST_OWN] = "  its own code",
                                        [PTRAIL_EXTRA_COST_CALLEE] = "",
                                        [PTRAIL_EXTRA_COST_SPREAD] = "  several places"};
    ptrail_write_text(out, kinds[call->extra_cost_kind]);
    for (size_t i = 0; i < call->extra_cost_length; i++) {
        const struct ptrail_label *label;
        PTRAIL_TRY(ptrail_view_label(view, call->extra_cost[i], &label));
        ptrail_write_text(out, i ? " > " : "  ");
        ptrail_write_kept_text(out, label->text);
    }
    ptrail_write_text(out, call->number ? "" : "  [entry not seen]");
    ptrail_write_text(out, call->is_unfinished ? "  [return not seen]\n" : "\n");
    return NULL;
}

static struct ptrail_error *write_row_json(const struct ranking *ranking,
                                           const struct ptrail_measured_call *call) {
    struct ptrail_view *view = ranking->view;
    struct ptrail_json *json = &view->json;
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(view, call->function, &label));
    ptrail_json_begin_object(json, NULL);
    if (call->number)
        ptrail_json_number(json, "call", call->number);
    else
        ptrail_json_null(json, "call");
    ptrail_json_number(json, "id", call->id);
    ptrail_view_json_cost(view, call->cost, ranking->timed);
    ptrail_json_number(json, "lastId", call->last_id);
    ptrail_json_number(json, "tid", view->threads.items[call->thread].tid);
    ptrail_view_json_label(view, label);
    ptrail_json_bool(json, "complete", call->number && !call->is_unfinished);
    ptrail_json_begin_array(json, "excess");
    for (size_t i = 0; i < call->extra_cost_length; i++) {
        PTRAIL_TRY(ptrail_view_label(view, call->extra_cost[i], &label));
        ptrail_json_string(json, NULL, label->name);
    }
    ptrail_json_end_array(json);
    ptrail_json_end_object(json);
    return NULL;
}

static struct ptrail_error *rank(struct ranking *ranking,
                                 const struct ptrail_profile_request *request,
                                 const struct ptrail_named_functions *functions) {
    struct ptrail_view *view = ranking->view;
    struct ptrail_costly_calls *search = &ranking->search;
    ranking->question.is_answered = false;
    ptrail_costly_calls_deinit(search);
    /* Later pages are likely to be asked for, and one more call tells whether another follows. */
    uint64_t most = 2 * PTRAIL_MIN(view->page.end, UINT64_MAX / 4) + LEAST_KEPT_CALLS;
    *search = (struct ptrail_costly_calls){
        .most_calls = most, request->selection, request->omits_waiting};
    struct ptrail_thread **threads =
        ptrail_arena_allocate(&view->invocation->arena, view->threads.count * sizeof *threads);
    if (!threads || !PTRAIL_RESERVE(&search->functions, functions->count) ||
        !PTRAIL_RESERVE(&search->stubs, functions->stub_count))
        return ptrail_out_of_memory();
    for (size_t i = 0; i < view->threads.count; i++)
        threads[i] = view->threads.items[i].traced;
    for (size_t i = 0; i < functions->count; i++)
        search->functions.items[search->functions.count++] = functions->items[i];
    for (size_t i = 0; i < functions->stub_count; i++)
        search->stubs.items[search->stubs.count++] = functions->stubs[i];
    PTRAIL_TRY(ptrail_costly_calls_find(search, view->history, threads, view->threads.count));
    ranking->question.is_answered = true;
    return NULL;
}

static struct ptrail_error *find_ranking(struct ranking *ranking,
                                         const struct ptrail_profile_request *request) {
    const struct ptrail_costly_calls *search = &ranking->search;
    struct ptrail_named_functions functions;
    PTRAIL_TRY(ptrail_view_find_called(ranking->view, request->options->name, &functions));
    ptrail_question_add(&ranking->question, request->omits_waiting);
    ptrail_question_add(&ranking->question, functions.count + functions.stub_count);
    for (size_t i = 0; i < functions.count; i++)
        ptrail_question_add(&ranking->question, (uintptr_t)functions.items[i]);
    for (size_t i = 0; i < functions.stub_count; i++)
        ptrail_question_add(&ranking->question, functions.stubs[i]);
    bool is_new = ptrail_view_asks_anew(ranking->view, &ranking->question, &request->selection);
    bool reaches_page = search->costliest.count < search->most_calls ||
                        search->costliest.count > ranking->view->page.end;
    return is_new || !reaches_page ? rank(ranking, request, &functions) : NULL;
}

struct ptrail_error *ptrail_show_costly_calls(struct ptrail_view *view,
                                              const struct ptrail_profile_request *request) {
    static const struct ptrail_state_kind kind = {sizeof(struct ranking), deinit_ranking};
    struct ranking *ranking = ptrail_states_get(view->invocation->trace_states, &kind);
    if (!ranking)
        return ptrail_out_of_memory();
    ranking->view = view;
    ranking->timed = request->selection.walk.timed;
    PTRAIL_TRY(find_ranking(ranking, request));

    const struct ptrail_costly_calls *search = &ranking->search;
    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, request->options->file));
    ptrail_view_begin_rows(view);
    bool is_json = view->page.request.json;
    if (!is_json)
        write_summary(ranking);
    for (size_t i = 0; i < search->costliest.count && !view->invocation->out.error; i++)
        if (ptrail_page_takes_row(&view->page))
            PTRAIL_TRY(
                (is_json ? write_row_json : write_row)(ranking, &search->costliest.items[i]));
    ptrail_view_end_rows(view);
    return NULL;
}
