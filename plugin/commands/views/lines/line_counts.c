#include "commands/host/lines.h"
#include "commands/views/lines/forms.h"

#include <inttypes.h>

enum { TAB_COLUMNS = 4, SUCCESSOR_COLUMN = 48, COUNT_WIDTH = 10 };

static const char *caveat_for(enum ptrail_line_style style) {
    if (style == PTRAIL_LINES_MARKED)
        return "This code is optimised. Counts follow the compiler's statement marks, which \"?\" "
               "lines lack,\nand may be off where it merged branches or rewrote a loop.\n";
    if (style == PTRAIL_LINES_SCHEDULED)
        return "These counts are estimates: the code is optimised, and the compiler did not mark "
               "where\nits statements begin.\n";
    return "";
}

struct listing {
    struct ptrail_line_view *lines;
    const char *name; /* as typed */
    uint64_t errors;
    const struct ptrail_tracked_function *function;
    const char *path;
};

static struct ptrail_error *track_points(struct ptrail_line_view *lines, const char *name,
                                         const struct ptrail_points *points,
                                         struct ptrail_map *tracked) {
    for (size_t i = 0; i < points->points.count; i++) {
        const struct ptrail_point *point = &points->points.items[i];
        const struct ptrail_line_table *table;
        PTRAIL_TRY(ptrail_line_view_table(lines, point->module, point->address, &table));
        const struct ptrail_source_function *function =
            table ? ptrail_line_table_function(table, point->address, point->is_entry ? NULL : name)
                  : NULL;
        if (!function || ptrail_map_get(tracked, (uintptr_t)function))
            continue;
        if (!ptrail_map_put(tracked, (uintptr_t)function, lines))
            return ptrail_out_of_memory();
        PTRAIL_TRY(ptrail_line_tracker_add(&lines->tracker, table, function));
    }
    if (lines->tracker.functions)
        return NULL;
    return ptrail_fail("'%s' has no line information; build it with -g, or supply its symbols with "
                       "`target symbols add`",
                       name);
}

static struct ptrail_error *track_function(struct ptrail_line_view *lines, const char *name) {
    struct ptrail_points points = {.threads = &lines->view->threads};
    struct ptrail_map tracked = {0};
    struct ptrail_error *error = ptrail_find_function(lines->view->invocation, name, &points);
    if (!error)
        error = track_points(lines, name, &points, &tracked);
    ptrail_map_deinit(&tracked);
    ptrail_points_deinit(&points);
    return error;
}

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
    struct ptrail_writer *out = &listing->lines->view->invocation->out;
    const struct ptrail_tracked_line *line = ptrail_map_get(&listing->function->lines, number);
    if (!line || !line->is_counted)
        ptrail_write_format(out, "%*s", COUNT_WIDTH, line ? "?" : "-");
    else if (!line->count && listing->errors)
        ptrail_write_format(out, "%*s", COUNT_WIDTH, "not seen");
    else
        ptrail_write_format(out, "%*" PRIu64, COUNT_WIDTH, line->count);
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
    struct ptrail_json *json = &listing->lines->view->json;
    const struct ptrail_tracked_line *line = ptrail_map_get(&listing->function->lines, number);
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "line", number);
    if (line && line->is_counted)
        ptrail_json_number(json, "count", line->count);
    else
        ptrail_json_null(json, "count");
    if (line && line->is_counted && listing->function->source.style == PTRAIL_LINES_SCHEDULED)
        ptrail_json_bool(json, "estimated", true);
    if (line && !line->is_counted)
        ptrail_json_bool(json, "merged", true);
    if (line && line->is_counted && listing->errors)
        ptrail_json_bool(json, "mayBeMore", true);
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

static struct ptrail_error *write_function(struct listing *listing) {
    struct ptrail_view *view = listing->lines->view;
    struct ptrail_invocation *invocation = view->invocation;
    const struct ptrail_source_function *source = &listing->function->source;
    uint32_t count = source->last_line - source->first_line + 1;
    const char **texts = ptrail_arena_allocate(&invocation->arena, count * sizeof *texts);
    if (!texts || !(listing->path = ptrail_line_view_path(listing->lines, source)))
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
        if (!i) {
            ptrail_write_name(&invocation->out, listing->name);
            ptrail_write_text(&invocation->out, " in ");
            ptrail_write_name(&invocation->out, listing->path);
            ptrail_write_char(&invocation->out, '\n');
        }
        write_line(listing, source->first_line + i, texts[i]);
    }
    return NULL;
}

struct ptrail_error *ptrail_show_line_counts(struct ptrail_line_view *lines, const char *name,
                                             const char *file) {
    struct ptrail_view *view = lines->view;
    struct listing listing = {lines, name};
    struct ptrail_call_visitor visitor = ptrail_line_tracker_visitor(&lines->tracker);
    PTRAIL_TRY(track_function(lines, name));
    PTRAIL_TRY(ptrail_view_count_errors(view, &listing.errors));
    for (size_t i = 0; i < view->threads.count; i++)
        PTRAIL_TRY(ptrail_walk_calls(view->history, view->threads.items[i].traced,
                                     &(struct ptrail_selection){0}, &visitor));

    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, file));
    PTRAIL_TRY(ptrail_view_begin_rows(view));
    enum ptrail_line_style style = PTRAIL_LINES_IN_ORDER;
    for (listing.function = lines->tracker.functions; listing.function;
         listing.function = listing.function->next) {
        PTRAIL_TRY(write_function(&listing));
        if (listing.function->source.style > style)
            style = listing.function->source.style;
    }
    ptrail_view_end_rows(view);
    if (!view->page.request.json)
        ptrail_write_text(&view->invocation->out, caveat_for(style));
    return NULL;
}
