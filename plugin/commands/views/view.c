#include "commands/views/view.h"

#include "base/text/text.h"
#include "symbols/names.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_INDENTED_DEPTH = 500 };

static void warn_of_guesses(const struct ptrail_view *view) {
    uint64_t count = 0;
    for (size_t i = 0; i < view->threads.count; i++)
        count += ptrail_history_guesses(view->history, view->threads.items[i].traced);
    if (count)
        ptrail_invocation_warn(
            view->invocation,
            "after %" PRIu64
            " stack switch%s, longjmp%s or jump%s in generated code, the trace does "
            "not prove who the outer callers are; they are presumed here, and "
            "'thread trace backtrace' marks which",
            count, count == 1 ? "" : "es", count == 1 ? "" : "s", count == 1 ? "" : "s");
}

struct ptrail_error *ptrail_view_run(struct ptrail_invocation *invocation, const void *options,
                                     struct ptrail_error *(*show)(struct ptrail_view *view,
                                                                  const void *options)) {
    struct ptrail_view view = {
        .invocation = invocation, .json.out = &invocation->out, .describer.invocation = invocation};
    PTRAIL_TRY(ptrail_invocation_history(invocation, &view.history));
    struct ptrail_error *error = show(&view, options);
    if (!error && !view.has_heading)
        ptrail_warn_of_omissions(invocation, &view.omissions);
    if (!error && !view.ignores_callers)
        warn_of_guesses(&view);
    ptrail_writer_deinit(&view.scratch);
    ptrail_describer_deinit(&view.describer);
    free(view.labels.items);
    return error;
}

struct ptrail_error *ptrail_view_choose_threads(struct ptrail_view *view,
                                                struct ptrail_texts words) {
    PTRAIL_TRY(ptrail_choose_traced_threads(view->invocation, words, &view->threads));
    PTRAIL_TRY(ptrail_prepare_threads(view->invocation, &view->threads));
    return ptrail_find_omissions(view->invocation, &view->threads, &view->omissions);
}

struct ptrail_error *ptrail_view_select_range(const struct ptrail_view *view,
                                              struct ptrail_range_request range,
                                              struct ptrail_walk_options *walk) {
    if (range.has_last_id && range.last_id < range.first_id)
        return ptrail_fail("--last-id comes before --first-id");
    if (view->threads.count > 1 && (range.first_id || range.has_last_id))
        return ptrail_fail("each thread has ids of its own, so a range of ids needs one thread");
    struct ptrail_statistics statistics;
    PTRAIL_TRY(ptrail_thread_statistics(view->threads.items->traced, &statistics));
    if (range.first_id && range.first_id >= statistics.items)
        return ptrail_fail("invalid instruction id");
    walk->first_id = range.first_id;
    walk->end_id = range.has_last_id && range.last_id < statistics.items ? range.last_id + 1 : 0;
    return NULL;
}

bool ptrail_view_asks_anew(const struct ptrail_view *view, struct ptrail_question *question,
                           const struct ptrail_selection *selection) {
    const struct ptrail_call_span *root = selection->root;
    const uint64_t values[] = {selection->walk.first_id,  selection->walk.end_id,
                               selection->walk.timed,     selection->most_levels,
                               selection->module_count,   selection->root_count,
                               root ? root->first_id : 0, root ? root->level : 0};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(values); i++)
        ptrail_question_add(question, values[i]);
    for (size_t i = 0; i < selection->module_count; i++)
        ptrail_question_add(question, (uintptr_t)selection->modules[i]);
    for (size_t i = 0; i < selection->root_count; i++)
        ptrail_question_add(question, (uintptr_t)selection->roots[i]);
    return ptrail_question_is_new(question, &view->threads);
}

struct ptrail_error *ptrail_view_check_time(struct ptrail_view *view, bool wanted, bool *timed) {
    *timed = false;
    for (size_t i = 0; wanted && !*timed && i < view->threads.count; i++)
        PTRAIL_TRY(ptrail_has_time(view->threads.items[i].traced, timed));
    if (wanted && !*timed)
        ptrail_invocation_warn(view->invocation,
                               "the trace has no time, so only instructions are counted; "
                               "record with --tsc to get it");
    return NULL;
}

void ptrail_view_begin_rows(struct ptrail_view *view) {
    struct ptrail_writer *out = &view->invocation->out;
    uint64_t gaps = view->omissions.gaps;
    if (view->page.request.json) {
        ptrail_json_begin_array(&view->json, NULL);
        return;
    }
    view->has_heading = true;
    if (view->threads.count == 1)
        ptrail_write_thread_heading(out, view->threads.items);
    else
        ptrail_write_format(out, "%zu threads", view->threads.count);
    if (gaps)
        ptrail_write_format(out, ", with %" PRIu64 " gap%s whose instructions are not counted",
                            gaps, gaps == 1 ? "" : "s");
    if (view->omissions.uncounted_loops)
        ptrail_write_text(out, ", with an uncounted loop");
    if (view->omissions.lacks_start)
        ptrail_write_text(out, ", counted from where the trace begins");
    if (view->omissions.is_filtered)
        ptrail_write_text(out, ", only the code that the filter let through");
    ptrail_write_char(out, '\n');
}

void ptrail_view_end_rows(struct ptrail_view *view) {
    if (!view->page.request.json)
        return;
    ptrail_json_end_array(&view->json);
    ptrail_write_char(&view->invocation->out, '\n');
}

struct ptrail_error *ptrail_view_find_call(struct ptrail_view *view, uint64_t id,
                                           struct ptrail_call_span *call) {
    struct ptrail_thread *thread = view->threads.items->traced;
    struct ptrail_position position;
    PTRAIL_TRY(ptrail_invocation_position(view->invocation, thread, true, id, &position));
    return ptrail_call_span(view->history, thread, position.id, call);
}

struct ptrail_error *ptrail_view_keep(struct ptrail_view *view,
                                      const struct ptrail_kept_text **result) {
    const char *text = ptrail_writer_text(&view->scratch);
    size_t size = view->scratch.size;
    struct ptrail_kept_text *kept =
        ptrail_arena_allocate(&view->invocation->arena, sizeof *kept + size + 1);
    if (!text || !kept)
        return ptrail_out_of_memory();
    kept->size = size;
    memcpy(kept->bytes, text, size);
    view->scratch.size = 0;
    *result = kept;
    return NULL;
}

static struct ptrail_error *make_label(struct ptrail_view *view,
                                       const struct ptrail_function *function,
                                       struct ptrail_label *label) {
    struct ptrail_place place;
    PTRAIL_TRY(ptrail_find_place(view->invocation, function->space, function->address,
                                 PTRAIL_PLACE_FUNCTION, &place));
    label->module = place.module;
    label->may_have_changed = function->module && function->module->may_have_changed;
    label->name = place.scopes[0].name ? place.scopes[0].name : function->symbol;
    if (label->name && function->kind == PTRAIL_FUNCTION_STUB)
        label->name =
            ptrail_text_format(&view->invocation->arena, "symbol stub for: %s", label->name);
    else if (!label->name)
        label->name = ptrail_text_format(
            &view->invocation->arena, "%s[0x%" PRIx64 "]", label->module ? label->module : "",
            function->address - (function->module ? function->module->bias : 0));
    if (!label->name)
        return ptrail_out_of_memory();
    ptrail_write_short_name(&view->scratch, label->name);
    PTRAIL_TRY(ptrail_view_keep(view, &label->text));
    ptrail_write_json_string(&view->scratch, label->name);
    return ptrail_view_keep(view, &label->json);
}

struct ptrail_error *ptrail_view_label(struct ptrail_view *view,
                                       const struct ptrail_function *function,
                                       const struct ptrail_label **label) {
    if (!PTRAIL_REACH(&view->labels, function->index))
        return ptrail_out_of_memory();
    if (!view->labels.items[function->index]) {
        struct ptrail_label *made = ptrail_arena_allocate(&view->invocation->arena, sizeof *made);
        if (!made)
            return ptrail_out_of_memory();
        PTRAIL_TRY(make_label(view, function, made));
        view->labels.items[function->index] = made;
    }
    *label = view->labels.items[function->index];
    return NULL;
}

const char *ptrail_entry_name(uint8_t entry) {
    return entry == PTRAIL_ENTRY_TAIL_CALL   ? "tail call"
           : entry == PTRAIL_ENTRY_SIGNAL    ? "signal"
           : entry == PTRAIL_ENTRY_INTERRUPT ? "interrupt"
                                             : NULL;
}

void ptrail_write_qualified_name(struct ptrail_writer *out, const char *module, const char *name) {
    if (module) {
        ptrail_write_name(out, module);
        ptrail_write_char(out, '`');
    }
    ptrail_write_name(out, name);
}

void ptrail_view_json_label(struct ptrail_view *view, const struct ptrail_label *label) {
    ptrail_json_begin_value(&view->json, "function");
    ptrail_write_kept_text(view->json.out, label->json);
    ptrail_json_string(&view->json, "module", label->module);
    if (label->may_have_changed)
        ptrail_json_bool(&view->json, "codeMayHaveChanged", true);
}

void ptrail_view_json_cost(struct ptrail_view *view, struct ptrail_cost cost, bool timed) {
    ptrail_json_number(&view->json, "instructions", cost.instructions);
    if (!timed)
        return;
    ptrail_json_real(&view->json, "timeNs", ptrail_ps_to_ns(cost.ps));
    ptrail_json_real(&view->json, "untracedNs", ptrail_ps_to_ns(cost.untraced_ps));
    ptrail_json_number(&view->json, "pauses", cost.pauses);
}

void ptrail_write_duration(struct ptrail_writer *out, uint64_t ps, int width) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = ptrail_ps_to_ns(ps);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < PTRAIL_COUNT_OF(units); unit++)
        value /= 1000;
    /* Whatever the decimals, there are three digits, or more for very many seconds. */
    int decimals = value < 9.995 ? 2 : value < 99.95;
    int length = ps ? (int)(sizeof "~000" + (decimals > 0) + strlen(units[unit])) : 1;
    ptrail_write_spaces(out, (size_t)PTRAIL_MAX(width - length, 0));
    ptrail_write_format(out, ps ? "~%.*f %s" : "-", decimals, value, units[unit]);
}

void ptrail_write_tree_indent(struct ptrail_writer *out, size_t depth) {
    if (depth <= MOST_INDENTED_DEPTH) {
        ptrail_write_spaces(out, 2 * depth);
        return;
    }
    ptrail_write_text(out, "[depth ");
    ptrail_write_decimal(out, depth);
    ptrail_write_text(out, "] ");
}
