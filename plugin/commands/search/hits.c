#include "commands/search/hits.h"

#include "commands/history/omissions.h"
#include "commands/places/runtime.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { ID_COLUMNS = 9 };

struct printer {
    struct ptrail_describer *describer;
    const struct ptrail_search_options *options;
    const struct ptrail_chosen_threads *threads;
    bool is_one_thread;
    struct ptrail_hit_stream stream;
    struct ptrail_writer *out;
    struct ptrail_json json;
    struct ptrail_cursor *cursor; /* on the thread of the latest hit that needed one */
    size_t cursor_input;
};

/* A hit, with all that is to be shown of it. */
struct row {
    const struct ptrail_timed_hit *timed;
    const struct ptrail_chosen_thread *thread;
    const struct ptrail_unusual_event *unusual; /* null for any other hit */
    struct ptrail_frame_scope at;
    struct ptrail_frame_scope from, through; /* the second is set if `from` is a caller of it */
    struct ptrail_scope at_line;
    bool may_have_changed;
};

static const char *const unusual_names[] = {
    [PTRAIL_UNUSUAL_EXCEPTION] = "exception",
    [PTRAIL_UNUSUAL_LONGJMP] = "longjmp",
    [PTRAIL_UNUSUAL_SIGNAL] = "signal",
    [PTRAIL_UNUSUAL_INTERRUPT] = "interrupt",
    [PTRAIL_UNUSUAL_SWITCH] = "stack switch",
    [PTRAIL_UNUSUAL_ABORT] = "transaction abort",
    [PTRAIL_UNUSUAL_MISMATCHED_RETURN] = "mismatched return",
    [PTRAIL_UNUSUAL_UNMAPPED] = "jump to unmapped address",
};

static struct ptrail_error *find_scope(const struct printer *printer,
                                       const struct ptrail_space *space, uint64_t address,
                                       struct ptrail_frame_scope *found) {
    PTRAIL_TRY(ptrail_describe(printer->describer, space, address, &found->place));
    found->scope = ptrail_innermost_scope(found->place);
    found->address = address;
    return NULL;
}

static struct ptrail_error *find_instruction(struct printer *printer, const struct row *row,
                                             const struct ptrail_space **space, uint64_t *address) {
    if (!printer->cursor || printer->cursor_input != row->timed->input) {
        ptrail_cursor_destroy(printer->cursor);
        printer->cursor = NULL;
        printer->cursor_input = row->timed->input;
        PTRAIL_TRY(ptrail_cursor_create(row->thread->traced, &printer->cursor));
    }
    uint64_t id = row->timed->hit.id;
    struct ptrail_item item;
    ptrail_cursor_seek(printer->cursor, (int64_t)id, PTRAIL_FROM_START);
    PTRAIL_TRY(ptrail_cursor_read(printer->cursor, &item));
    if (item.kind != PTRAIL_ITEM_INSTRUCTION) {
        PTRAIL_TRY(ptrail_instruction_near(row->thread->traced, id, &id));
        ptrail_cursor_seek(printer->cursor, (int64_t)id, PTRAIL_FROM_START);
        PTRAIL_TRY(ptrail_cursor_read(printer->cursor, &item));
    }
    *space = ptrail_cursor_space(printer->cursor);
    *address = item.value;
    return NULL;
}

static void show_at_line(struct row *row, const struct ptrail_source_line *line) {
    const struct ptrail_scope *scopes = row->at.place->scopes, *best = NULL;
    for (const struct ptrail_scope *scope = scopes; scope <= row->at.scope; scope++)
        if (scope->file && !strcmp(basename(scope->file), basename(line->file)) &&
            (!best || labs((long)scope->line - line->line) <= labs((long)best->line - line->line)))
            best = scope;
    if (!best)
        return;
    row->at_line = *best;
    row->at_line.line = line->line;
    row->at_line.column = best->line == line->line ? best->column : 0;
    row->at.scope = &row->at_line;
}

static struct ptrail_error *place_instruction(struct printer *printer, struct row *row) {
    const struct ptrail_hit *hit = &row->timed->hit;
    const struct ptrail_space *space = hit->space;
    uint64_t address = hit->point ? hit->point->address : 0;
    if (!space)
        PTRAIL_TRY(find_instruction(printer, row, &space, &address));
    PTRAIL_TRY(find_scope(printer, space, address, &row->at));
    if (hit->point && hit->point->is_entry)
        row->at.scope = row->at.place->scopes;
    if (printer->stream.line)
        show_at_line(row, printer->stream.line);
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    row->may_have_changed = mapping && mapping->module->may_have_changed;
    return NULL;
}

static struct ptrail_error *place_unusual(const struct printer *printer, struct row *row) {
    const struct ptrail_unusual_event *unusual = row->unusual = &row->timed->hit.unusual;
    PTRAIL_TRY(find_scope(printer, unusual->from_space, unusual->from, &row->from));
    PTRAIL_TRY(find_scope(printer, unusual->space, unusual->to, &row->at));
    /* Control arrives in the frame itself, whatever inlined calls begin there. */
    row->at.scope -= row->at.place->beginning_inlines;
    bool unwinds =
        unusual->kind == PTRAIL_UNUSUAL_EXCEPTION || unusual->kind == PTRAIL_UNUSUAL_LONGJMP;
    if (!unwinds || unusual->cause_id == PTRAIL_NO_ID ||
        !ptrail_is_runtime(row->from.place, row->from.scope))
        return NULL;
    struct ptrail_frame_scope own = {0};
    PTRAIL_TRY(
        ptrail_find_own_caller(printer->describer, row->thread->traced, unusual->cause_id, &own));
    if (own.place) {
        row->through = row->from;
        row->from = own;
    }
    return NULL;
}

static void write_interval(struct ptrail_writer *out, const struct ptrail_timed_hit *timed) {
    if (!timed->has_time)
        ptrail_write_text(out, "[time unknown] ");
    else if (isinf(timed->time.latest_ns))
        ptrail_write_format(out, "[%.3f us or later] ", timed->time.earliest_ns / 1e3);
    else
        ptrail_write_format(out, "[%.3f .. %.3f us] ", timed->time.earliest_ns / 1e3,
                            timed->time.latest_ns / 1e3);
}

static void write_text_place(struct ptrail_writer *out, const struct ptrail_frame_scope *at) {
    if (!at->scope->file)
        ptrail_write_module(out, at->place);
    ptrail_write_scope(out, at->scope, at->address);
}

static struct ptrail_error *write_text_row(const struct printer *printer, const struct row *row) {
    struct ptrail_writer *out = printer->out;
    const struct ptrail_timed_hit *timed = row->timed;
    if (!printer->is_one_thread)
        ptrail_write_format(out, "  thread #%" PRIu32, row->thread->index);
    if (printer->options->time && timed->cpu != PTRAIL_NO_CPU)
        ptrail_write_format(out, " cpu %" PRIu32, timed->cpu);
    ptrail_write_format(out, " %*" PRIu64 ": ", ID_COLUMNS, timed->hit.id);
    if (printer->options->time)
        write_interval(out, timed);
    if (row->unusual) {
        ptrail_write_format(out, "%-9s  ", unusual_names[row->unusual->kind]);
        write_text_place(out, &row->from);
        if (row->unusual->kind == PTRAIL_UNUSUAL_EXCEPTION &&
            row->unusual->cause_id != PTRAIL_NO_ID)
            ptrail_write_format(out, " (thrown at %" PRIu64 ")", row->unusual->cause_id);
        ptrail_write_text(out, " -> ");
    }
    write_text_place(out, &row->at);
    if (printer->stream.write_details)
        PTRAIL_TRY(printer->stream.write_details(printer->stream.context, out, NULL));
    if (row->may_have_changed)
        ptrail_write_text(out, "  [code may have changed]");
    ptrail_write_text(out, timed->order_is_unknown ? "  (order unknown)\n" : "\n");
    return NULL;
}

static void write_json_place(struct ptrail_json *json, const char *key,
                             const struct ptrail_frame_scope *at) {
    ptrail_json_begin_object(json, key);
    ptrail_json_scope(json, at->place, at->scope, at->address);
    if (!at->address)
        ptrail_json_address(json, "loadAddress", 0);
    ptrail_json_end_object(json);
}

static void write_json_unusual(struct ptrail_json *json, const struct row *row) {
    ptrail_json_string(json, "kind", unusual_names[row->unusual->kind]);
    write_json_place(json, "from", &row->from);
    if (row->through.place)
        write_json_place(json, "through", &row->through);
    write_json_place(json, "to", &row->at);
    if (row->unusual->cause_id != PTRAIL_NO_ID)
        ptrail_json_number(json, "causeId", row->unusual->cause_id);
}

static struct ptrail_error *write_json_row(struct printer *printer, const struct row *row) {
    struct ptrail_json *json = &printer->json;
    const struct ptrail_timed_hit *timed = row->timed;
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "id", timed->hit.id);
    ptrail_json_number(json, "tid", row->thread->tid);
    if (row->unusual)
        write_json_unusual(json, row);
    else
        ptrail_json_scope(json, row->at.place, row->at.scope, row->at.address);
    if (printer->stream.write_details)
        PTRAIL_TRY(printer->stream.write_details(printer->stream.context, printer->out, json));
    if (printer->options->time) {
        ptrail_json_real(json, "earliestNs", timed->has_time ? timed->time.earliest_ns : NAN);
        ptrail_json_real(json, "latestNs", timed->has_time ? timed->time.latest_ns : NAN);
        if (timed->cpu != PTRAIL_NO_CPU)
            ptrail_json_number(json, "cpu", timed->cpu);
    }
    if (row->may_have_changed)
        ptrail_json_bool(json, "codeMayHaveChanged", true);
    if (timed->order_is_unknown)
        ptrail_json_bool(json, "orderUnknown", true);
    ptrail_json_end_object(json);
    return NULL;
}

static struct ptrail_error *write_hit(struct printer *printer,
                                      const struct ptrail_timed_hit *timed) {
    struct row row = {timed, &printer->threads->items[timed->input]};
    bool is_unusual = timed->hit.space && !timed->hit.point;
    PTRAIL_TRY(is_unusual ? place_unusual(printer, &row) : place_instruction(printer, &row));
    return printer->options->json ? write_json_row(printer, &row) : write_text_row(printer, &row);
}

static struct ptrail_error *write_page(struct printer *printer) {
    const struct ptrail_search_options *options = printer->options;
    struct ptrail_writer *out = printer->out;
    struct ptrail_omissions omissions;
    PTRAIL_TRY(ptrail_find_omissions(printer->describer->invocation, printer->threads, &omissions));
    if (options->json) {
        ptrail_json_begin_array(&printer->json, NULL);
    } else if (printer->is_one_thread) {
        ptrail_write_thread_heading(out, printer->threads->items);
        ptrail_write_char(out, '\n');
    }
    uint64_t count = 0;
    for (; count < options->count && !out->error; count++) {
        const struct ptrail_timed_hit *hit;
        PTRAIL_TRY(printer->stream.next(printer->stream.context, &hit));
        if (!hit)
            break;
        PTRAIL_TRY(write_hit(printer, hit));
    }
    if (options->json || count)
        ptrail_warn_of_omissions(printer->describer->invocation, &omissions);
    if (options->json) {
        ptrail_json_end_array(&printer->json);
        ptrail_write_char(out, '\n');
    } else if (!count && options->count) {
        ptrail_write_text(out, options->continued ? "  no more hits" : "  no hits");
        if (!ptrail_hit_filter_has_tested_all(printer->stream.filter))
            ptrail_write_text(out, " where the condition could be tested");
        else if (ptrail_has_omissions(&omissions))
            ptrail_write_format(out, " in the trace, which %s only part of the run",
                                ptrail_has_known_omissions(&omissions) ? "holds" : "may hold");
        ptrail_write_char(out, '\n');
    } else if (count == options->count && !options->has_count) {
        ptrail_write_text(out, "  (there may be more: press Enter, or use --all)\n");
    }
    return NULL;
}

struct ptrail_error *ptrail_write_hits(struct ptrail_describer *describer,
                                       const struct ptrail_search_options *options,
                                       const struct ptrail_chosen_threads *threads,
                                       struct ptrail_hit_stream stream) {
    struct ptrail_writer *out = &describer->invocation->out;
    struct printer printer = {describer,
                              options,
                              threads,
                              threads->count == 1 && !threads->all,
                              stream,
                              out,
                              {out, options->pretty_json}};
    PTRAIL_TRY(ptrail_invocation_redirect(describer->invocation, options->file));
    struct ptrail_error *error = write_page(&printer);
    ptrail_cursor_destroy(printer.cursor);
    return error;
}
