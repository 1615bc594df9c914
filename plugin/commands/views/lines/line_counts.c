#include "commands/host/lines.h"
#include "commands/views/lines/forms.h"
#include "commands/views/lines/subject.h"
#include "symbols/names.h"

#include <inttypes.h>

enum { TAB_COLUMNS = 4, SUCCESSOR_COLUMN = 48, COUNT_WIDTH = 10, MOST_NAMED_IDLE = 3 };

static const char MARKED_CAVEAT[] = "This code is optimised. Counts follow the compiler's "
                                    "statement marks, which \"?\" lines lack,\n"
                                    "and may be off where it merged branches or rewrote a loop.\n";
static const char ESTIMATE_CAVEAT[] =
    "These counts are estimates: the compiler may have moved or merged code, and did not mark\n"
    "where its statements begin.\n";

/* Kept while pages remain. */
struct counts {
    struct ptrail_question question;
    struct ptrail_followed_lines lines;
    const char *name;      /* as typed, or as the debugger has it */
    uint32_t present_line; /* at which the position is, or 0 */
};

static void deinit_counts(void *state) {
    struct counts *counts = state;
    ptrail_question_deinit(&counts->question);
    ptrail_followed_lines_deinit(&counts->lines);
    *counts = (struct counts){0};
}

struct listing {
    struct ptrail_view *view;
    const struct counts *counts;
    bool may_be_more; /* than the counts say */
    const struct ptrail_tracked_function *function;
    const char *path;
};

/* Where control went is worth showing if it branched, or always passed over some code. */
static bool has_notable_successors(const struct ptrail_tracked_line *line) {
    const struct ptrail_line_successor *first = line->successors;
    if (!first || first->next)
        return first;
    for (uint32_t number = line->number + 1; number < first->line; number++) {
        const struct ptrail_tracked_line *between = ptrail_map_get(&line->function->lines, number);
        if (between && between->is_counted)
            return !between->count;
    }
    return false;
}

/* Gives the number of columns written. */
static size_t write_source(struct ptrail_writer *out, const char *text) {
    size_t columns = 0;
    for (; *text && strcmp(text, "\r") != 0; text++) {
        size_t width = *text == '\t' ? TAB_COLUMNS - columns % TAB_COLUMNS : (*text & 0xc0) != 0x80;
        if (*text == '\t')
            ptrail_write_spaces(out, width);
        else
            ptrail_write_name(out, (char[]){*text, 0});
        columns += width;
    }
    return columns;
}

static void write_line(const struct listing *listing, uint32_t number, const char *text) {
    struct ptrail_writer *out = &listing->view->invocation->out;
    const struct ptrail_tracked_line *line = ptrail_map_get(&listing->function->lines, number);
    int width = number == listing->counts->present_line ? COUNT_WIDTH - 2 : COUNT_WIDTH;
    ptrail_write_text(out, width < COUNT_WIDTH ? "->" : "");
    if (!line || !line->is_counted)
        ptrail_write_format(out, "%*s", width, line ? "?" : "-");
    else if (!line->count && listing->may_be_more)
        ptrail_write_format(out, "%*s", width, "not seen");
    else
        ptrail_write_format(out, "%*" PRIu64, width, line->count);
    ptrail_write_format(out, " %5" PRIu32 "%s", number, text && *text ? "  " : "");
    size_t columns = text ? write_source(out, text) : SUCCESSOR_COLUMN;
    if (line && has_notable_successors(line)) {
        ptrail_write_spaces(out, SUCCESSOR_COLUMN - PTRAIL_MIN(columns, SUCCESSOR_COLUMN) + 2);
        for (const struct ptrail_line_successor *to = line->successors; to; to = to->next)
            ptrail_write_format(out, "to %" PRIu32 ": %" PRIu64 "%s", to->line, to->count,
                                to->next ? ", " : "");
    }
    ptrail_write_char(out, '\n');
}

static void write_line_json(const struct listing *listing, uint32_t number, const char *text) {
    struct ptrail_json *json = &listing->view->json;
    const struct ptrail_tracked_line *line = ptrail_map_get(&listing->function->lines, number);
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "line", number);
    if (line && line->is_counted)
        ptrail_json_number(json, "count", line->count);
    else
        ptrail_json_null(json, "count");
    if (line && line->is_counted && listing->function->source.is_estimate)
        ptrail_json_bool(json, "estimated", true);
    if (line && !line->is_counted)
        ptrail_json_bool(json, "merged", true);
    if (line && line->is_counted &&
        (listing->may_be_more || (line->count && listing->view->omissions.uncounted_loops)))
        ptrail_json_bool(json, "mayBeMore", true);
    if (number == listing->counts->present_line)
        ptrail_json_bool(json, "atPosition", true);
    ptrail_json_string(json, "function", listing->function->source.name);
    ptrail_json_string(json, "source", listing->path);
    ptrail_json_string(json, "text", text);
    if (line && line->successors) {
        ptrail_json_begin_array(json, "next");
        for (const struct ptrail_line_successor *to = line->successors; to; to = to->next) {
            ptrail_json_begin_object(json, NULL);
            ptrail_json_number(json, "line", to->line);
            ptrail_json_number(json, "count", to->count);
            ptrail_json_end_object(json);
        }
        ptrail_json_end_array(json);
    }
    ptrail_json_end_object(json);
}

/* A closure's lines are shown in the function around it, under that one's name. */
static void write_heading(const struct listing *listing, bool has_text) {
    struct ptrail_writer *out = &listing->view->invocation->out;
    const char *own = listing->function->source.name, *name = listing->counts->name;
    ptrail_write_short_name(out, memmem(name, strlen(name), own, strcspn(own, "<")) ? name : own);
    ptrail_write_text(out, " in ");
    ptrail_write_name(out, listing->path);
    ptrail_write_text(out,
                      has_text ? "\n" : " (not found; target.source-map can say where it is)\n");
}

static struct ptrail_error *write_function(struct listing *listing) {
    struct ptrail_view *view = listing->view;
    struct ptrail_invocation *invocation = view->invocation;
    const struct ptrail_source_function *source = &listing->function->source;
    uint32_t count = source->last_line - source->first_line + 1;
    const char **texts = ptrail_arena_allocate(&invocation->arena, count * sizeof *texts);
    if (!texts || !(listing->path = ptrail_source_path(&invocation->arena, source)))
        return ptrail_out_of_memory();
    PTRAIL_TRY(invocation->host->lines->read_source(
        invocation->context, listing->path, source->first_line, count, &invocation->arena, texts));
    bool is_json = view->page.request.json;
    for (uint32_t i = 0; i < count && !invocation->out.error; i++) {
        if (is_json) {
            write_line_json(listing, source->first_line + i, texts[i]);
            continue;
        }
        if (!ptrail_page_takes_row(&view->page))
            continue;
        if (!i)
            write_heading(listing, texts[0]);
        write_line(listing, source->first_line + i, texts[i]);
    }
    return NULL;
}

static bool has_run(const struct ptrail_tracked_function *function) {
    for (size_t i = 0; i < function->lines.capacity; i++) {
        const struct ptrail_tracked_line *line = function->lines.slots[i].value;
        if (line && line->count)
            return true;
    }
    return false;
}

/* One line for all the functions of the name that have nothing to show. */
static void write_idle(const struct listing *listing, size_t idle, bool has_others) {
    struct ptrail_writer *out = &listing->view->invocation->out;
    ptrail_write_format(out, "%zu %sfunction%s named ", idle, has_others ? "other " : "",
                        idle == 1 ? "" : "s");
    ptrail_write_short_name(out, listing->counts->name);
    ptrail_write_text(out, listing->may_be_more ? ", not seen to run:" : " did not run:");
    size_t named = 0;
    for (const struct ptrail_tracked_function *function = listing->counts->lines.tracker.functions;
         function && named < MOST_NAMED_IDLE; function = function->next) {
        if (has_run(function))
            continue;
        ptrail_write_text(out, named++ ? ", " : " ");
        ptrail_write_name(out, basename(function->source.file));
        ptrail_write_format(out, ":%" PRIu32, function->source.first_line);
    }
    ptrail_write_text(out, idle > named ? ", ...\n" : "\n");
}

static struct ptrail_error *write_functions(struct listing *listing) {
    struct ptrail_view *view = listing->view;
    const struct ptrail_tracked_function *first = listing->counts->lines.tracker.functions;
    bool is_json = view->page.request.json, has_shown = false;
    const char *caveat = "";
    size_t idle = 0;
    ptrail_view_begin_rows(view);
    for (listing->function = first; listing->function;
         listing->function = listing->function->next) {
        if (!is_json && first->next && !has_run(listing->function)) {
            idle++;
            continue;
        }
        PTRAIL_TRY(write_function(listing));
        if (listing->function->source.is_estimate)
            caveat = ESTIMATE_CAVEAT;
        else if (listing->function->source.style == PTRAIL_LINES_MARKED && !*caveat)
            caveat = MARKED_CAVEAT;
        has_shown = true;
    }
    if (idle && ptrail_page_takes_row(&view->page))
        write_idle(listing, idle, has_shown);
    ptrail_view_end_rows(view);
    if (!is_json)
        ptrail_write_text(&view->invocation->out, caveat);
    return NULL;
}

static struct ptrail_error *count(struct counts *counts, struct ptrail_view *view,
                                  const char *name) {
    struct ptrail_scope scope = {name};
    ptrail_followed_lines_deinit(&counts->lines);
    PTRAIL_TRY(name ? ptrail_follow_named(&counts->lines, view, name)
                    : ptrail_follow_position(&counts->lines, view, &scope));
    counts->present_line = scope.line;
    counts->name = ptrail_arena_copy_string(&counts->lines.arena, scope.name ? scope.name : "");
    if (!counts->name)
        return ptrail_out_of_memory();
    for (size_t i = 0; i < view->threads.count; i++)
        PTRAIL_TRY(ptrail_line_tracker_walk(&counts->lines.tracker, view->history,
                                            view->threads.items[i].traced));
    counts->question.is_answered = true;
    return NULL;
}

struct ptrail_error *ptrail_show_line_counts(struct ptrail_view *view, const char *name,
                                             const char *file) {
    static const struct ptrail_state_kind kind = {sizeof(struct counts), deinit_counts};
    struct counts *counts = ptrail_states_get(view->invocation->trace_states, &kind);
    if (!counts)
        return ptrail_out_of_memory();
    ptrail_question_add_text(&counts->question, name);
    counts->question.is_answered &= view->page.request.continued; /* symbols may have been added */
    if (ptrail_question_is_new(&counts->question, &view->threads))
        PTRAIL_TRY(count(counts, view, name));
    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, file));
    PTRAIL_TRY(
        write_functions(&(struct listing){view, counts, ptrail_has_omissions(&view->omissions)}));
    if (!ptrail_page_has_more(&view->page))
        deinit_counts(counts);
    return NULL;
}
