#include "commands/views/costly_calls.h"

#include "analysis/costly_calls.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DURATION_WIDTH = 10, UNTRACED_COLUMNS = 26 };

struct ranking {
    struct ptrail_view *view;
    struct ptrail_points points;
    struct ptrail_costly_calls search;
    size_t inlined_copies;
};

static struct ptrail_error *add_function(struct ranking *ranking,
                                         const struct ptrail_point *point) {
    struct ptrail_view *view = ranking->view;
    const struct ptrail_space *space =
        ptrail_space_of(view->invocation, point->module, point->address);
    const struct ptrail_function *function;
    if (!space)
        return NULL;
    PTRAIL_TRY(ptrail_function_at(ptrail_history_functions(view->history), space, point->address,
                                  &function));
    if (point->is_entry)
        PTRAIL_TRY(ptrail_function_called(ptrail_history_functions(view->history), space,
                                          point->address, &function));
    if (!point->is_entry && function->kind == PTRAIL_FUNCTION_STUB)
        return PTRAIL_PUSH(&ranking->search.stubs, point->address) ? NULL : ptrail_out_of_memory();
    if (!point->is_entry) {
        /* GCC may inline part of a function into the rest of it. */
        ranking->inlined_copies += !ptrail_costly_calls_wants(&ranking->search, function);
        return NULL;
    }
    return PTRAIL_PUSH(&ranking->search.functions, function) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *find_functions(struct ranking *ranking, const char *name) {
    PTRAIL_TRY(ptrail_find_function(ranking->view->invocation, name, &ranking->points));
    const struct ptrail_point *points = ranking->points.points.items;
    for (int entries = 1; entries >= 0; entries--)
        for (size_t i = 0; i < ranking->points.points.count; i++)
            if (points[i].is_entry == entries)
                PTRAIL_TRY(add_function(ranking, &points[i]));
    if (ranking->inlined_copies && !ranking->search.functions.count && !ranking->search.stubs.count)
        return ptrail_fail("'%s' is inlined everywhere, so it has no calls of its own; profile its "
                           "caller, or count it with `thread trace dump lines -n`",
                           name);
    if (ranking->inlined_copies)
        ptrail_invocation_warn(ranking->view->invocation,
                               "'%s' is also inlined in %zu place%s, where its cost is "
                               "its caller's",
                               name, ranking->inlined_copies,
                               ranking->inlined_copies == 1 ? "" : "s");
    return NULL;
}

static void write_summary(const struct ranking *ranking) {
    const struct ptrail_costly_calls *search = &ranking->search;
    struct ptrail_writer *out = &ranking->view->invocation->out;
    ptrail_write_format(out, "%" PRIu64 " call%s%s", search->call_count,
                        search->call_count == 1 ? "" : "s",
                        ptrail_has_omissions(&ranking->view->omissions) ? " seen" : "");
    if (search->call_count)
        ptrail_write_format(out, ", median %" PRIu64 " instructions", search->median_instructions);
    if (search->call_count && search->timed) {
        ptrail_write_text(out, ", ");
        ptrail_write_duration(out, search->median_ps, 0);
    }
    ptrail_write_char(out, '\n');
    if (search->costliest.count)
        ptrail_write_format(out, "%s  %-9s %10s %13s%s  most of the excess\n",
                            ranking->view->threads.count > 1 ? "  thread" : "", "call", "id",
                            "instructions",
                            search->timed ? "      time  untraced                  " : "");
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
    if (ranking->search.timed) {
        ptrail_write_duration(out, call->cost.ps, DURATION_WIDTH);
        write_untraced(out, call->cost);
    }
    static const char *const kinds[] = {[PTRAIL_EXTRA_COST_NONE] = "  -",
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
    ptrail_view_json_cost(view, call->cost, ranking->search.timed);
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

static struct ptrail_error *show(struct ranking *ranking, const char *name, const char *file) {
    struct ptrail_view *view = ranking->view;
    struct ptrail_costly_calls *search = &ranking->search;
    struct ptrail_thread **threads =
        ptrail_arena_allocate(&view->invocation->arena, view->threads.count * sizeof *threads);
    if (!threads)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < view->threads.count; i++)
        threads[i] = view->threads.items[i].traced;
    PTRAIL_TRY(find_functions(ranking, name));
    PTRAIL_TRY(ptrail_costly_calls_find(search, view->history, threads, view->threads.count));

    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, file));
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

struct ptrail_error *ptrail_show_costly_calls(struct ptrail_view *view, const char *name,
                                              bool timed, const char *file) {
    /* One more than the page holds tells whether another page follows. */
    struct ranking ranking = {view, .points.threads = &view->threads,
                              .search = {.most_calls = view->page.end + 1, .timed = timed}};
    struct ptrail_error *error = show(&ranking, name, file);
    ptrail_costly_calls_deinit(&ranking.search);
    ptrail_points_deinit(&ranking.points);
    return error;
}
