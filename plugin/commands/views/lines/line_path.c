#include "analysis/lines/line_path.h"
#include "analysis/call_tree.h"
#include "commands/places/followed_lines.h"
#include "commands/views/lines/forms.h"

#include <inttypes.h>
#include <stdlib.h>

/* A walk cannot be resumed, so it goes at least this far beyond the page. */
enum { ENTRIES_AHEAD = 1 << 16 };

/* Kept while pages remain. */
struct path {
    struct ptrail_question question;
    struct ptrail_followed_lines lines;
    const struct ptrail_source_function *own;
    struct ptrail_call_span call;
    uint64_t number; /* of the call */
    struct ptrail_id_range ids;
    PTRAIL_ARRAY(struct ptrail_line_path_entry) ahead; /* the entries from `first_ahead` on */
    uint64_t first_ahead;
    bool reaches_end;
};

static void clear_path(struct path *path) {
    ptrail_followed_lines_deinit(&path->lines);
    free(path->ahead.items);
    *path = (struct path){path->question};
}

static void deinit_path(void *state) {
    struct path *path = state;
    clear_path(path);
    ptrail_question_deinit(&path->question);
}

struct printer {
    struct ptrail_view *view;
    struct path *path;
    const struct ptrail_tracked_function *inlined; /* whose parenthesis is open */
    struct ptrail_map paths;                       /* of files, by tracked function */
};

static bool is_inlined(const struct printer *printer, const struct ptrail_tracked_line *line) {
    const struct ptrail_source_function *source = &line->function->source;
    return source->first_line != printer->path->own->first_line ||
           source->file != printer->path->own->file;
}

static bool is_in_own_file(const struct printer *printer,
                           const struct ptrail_tracked_function *function) {
    return !strcmp(function->source.file, printer->path->own->file);
}

/* A callee stays inside the parenthesis of the inlined function that called it. Code from other
 * files, which in C++ is layer upon layer, is named once and stepped over. */
static void set_inlined(struct printer *printer, const struct ptrail_tracked_function *inlined) {
    struct ptrail_writer *out = &printer->view->invocation->out;
    if (inlined == printer->inlined ||
        (inlined && printer->inlined && !is_in_own_file(printer, inlined) &&
         !is_in_own_file(printer, printer->inlined)))
        return;
    ptrail_write_text(out, printer->inlined ? ")" : "");
    if (!(printer->inlined = inlined))
        return;
    const char *name = inlined->source.name;
    size_t length =
        strncmp(name, "operator<", strlen("operator<")) ? strcspn(name, "<") : strlen(name);
    ptrail_write_text(out, " (inlined ");
    for (size_t i = 0; i < length; i++)
        ptrail_write_name(out, (char[]){name[i], 0});
    ptrail_write_text(out, is_in_own_file(printer, inlined) ? ":" : "");
}

static void write_entry(struct printer *printer, const struct ptrail_line_path_entry *entry,
                        const struct ptrail_label *callee) {
    struct ptrail_writer *out = &printer->view->invocation->out;
    if (entry->line) {
        set_inlined(printer, is_inlined(printer, entry->line) ? entry->line->function : NULL);
        if (is_in_own_file(printer, entry->line->function))
            ptrail_write_format(out, " %" PRIu32, entry->line->number);
    } else if (callee) {
        const char *manner = ptrail_entry_name(entry->manner);
        ptrail_write_format(out, " (%s%s%s)", manner ? manner : "", manner ? " " : "",
                            callee->text->bytes);
    } else {
        ptrail_write_text(out, " (gap)");
    }
}

static struct ptrail_error *write_entry_json(struct printer *printer,
                                             const struct ptrail_line_path_entry *entry,
                                             const struct ptrail_label *callee) {
    struct ptrail_json *json = &printer->view->json;
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "id", entry->id);
    if (entry->line) {
        const struct ptrail_tracked_function *function = entry->line->function;
        const char *path = ptrail_map_get(&printer->paths, (uintptr_t)function);
        if (!path &&
            (!(path = ptrail_source_path(&printer->view->invocation->arena, &function->source)) ||
             !ptrail_map_put(&printer->paths, (uintptr_t)function, (void *)path)))
            return ptrail_out_of_memory();
        ptrail_json_number(json, "line", entry->line->number);
        ptrail_json_string(json, "function", function->source.name);
        ptrail_json_string(json, "source", path);
        if (is_inlined(printer, entry->line))
            ptrail_json_bool(json, "inlined", true);
    } else if (callee) {
        ptrail_json_string(json, "callee", callee->name);
        if (ptrail_entry_name(entry->manner))
            ptrail_json_string(json, "entry", ptrail_entry_name(entry->manner));
    } else {
        ptrail_json_bool(json, "gap", true);
    }
    ptrail_json_end_object(json);
    return NULL;
}

static struct ptrail_error *offer(struct printer *printer,
                                  const struct ptrail_line_path_entry *entry) {
    struct ptrail_view *view = printer->view;
    const struct ptrail_label *callee = NULL;
    if (!ptrail_page_takes_row(&view->page))
        return NULL;
    if (entry->callee)
        PTRAIL_TRY(ptrail_view_label(view, entry->callee, &callee));
    if (view->page.request.json)
        return write_entry_json(printer, entry, callee);
    write_entry(printer, entry, callee);
    return NULL;
}

static struct ptrail_error *take(void *context, const struct ptrail_line_path_entry *entry,
                                 bool *stop) {
    struct printer *printer = context;
    const struct ptrail_page *page = &printer->view->page;
    struct path *path = printer->path;
    PTRAIL_TRY(offer(printer, entry));
    if (ptrail_page_has_more(page) && !PTRAIL_PUSH(&path->ahead, *entry))
        return ptrail_out_of_memory();
    *stop = path->ahead.count > PTRAIL_MAX(ENTRIES_AHEAD, page->end) ||
            printer->view->invocation->out.error;
    path->reaches_end = !*stop;
    return NULL;
}

static struct ptrail_error *write_entries(struct printer *printer) {
    struct ptrail_view *view = printer->view;
    struct ptrail_page *page = &view->page;
    struct path *path = printer->path;
    uint64_t kept_end = path->first_ahead + path->ahead.count;
    if (path->ahead.count && page->first >= path->first_ahead &&
        (page->end < kept_end || path->reaches_end)) {
        for (page->rows = page->first; page->rows < kept_end && !ptrail_page_has_more(page);)
            PTRAIL_TRY(offer(printer, &path->ahead.items[page->rows - path->first_ahead]));
        return NULL;
    }
    path->ahead.count = 0;
    path->first_ahead = page->end;
    return ptrail_walk_line_path(view->history, view->threads.items->traced, &path->call,
                                 &path->lines.tracker,
                                 (struct ptrail_line_path_sink){take, printer});
}

static struct ptrail_error *measure_call(struct path *path, struct ptrail_view *view) {
    struct ptrail_thread *thread = view->threads.items->traced;
    PTRAIL_TRY(ptrail_call_number(view->history, thread, &path->call, &path->number));
    struct ptrail_call_tree tree = {0};
    struct ptrail_selection selection = {.root = &path->call, .most_levels = 1};
    struct ptrail_error *error = ptrail_call_tree_add(&tree, view->history, thread, &selection);
    if (tree.root.first_child)
        path->ids = tree.root.first_child->costliest;
    ptrail_call_tree_deinit(&tree);
    return error;
}

static const struct ptrail_source_function *choose_own(void *context,
                                                       const struct ptrail_line_table *table,
                                                       const struct ptrail_point *point,
                                                       uint64_t address) {
    (void)point;
    return ((struct path *)context)->own = ptrail_line_table_function(table, address, NULL);
}

static struct ptrail_error *find_call(struct path *path, struct ptrail_view *view, uint64_t id) {
    const struct ptrail_label *label;
    clear_path(path);
    PTRAIL_TRY(ptrail_view_find_call(view, id, &path->call));
    PTRAIL_TRY(ptrail_view_label(view, path->call.function, &label));
    struct ptrail_point entry = {path->call.function->address, path->call.function->module};
    PTRAIL_TRY(ptrail_follow_lines(&path->lines, &view->describer, &entry, 1,
                                   (struct ptrail_function_chooser){choose_own, path, true}));
    if (!path->own)
        return ptrail_fail("item %" PRIu64 " is in %s, which has no line information", id,
                           label->text->bytes);
    if (!view->page.request.json)
        PTRAIL_TRY(measure_call(path, view));
    path->question.is_answered = true;
    return NULL;
}

static struct ptrail_error *write_heading(struct ptrail_view *view, const struct path *path) {
    struct ptrail_writer *out = &view->invocation->out;
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(view, path->call.function, &label));
    ptrail_write_kept_text(out, label->text);
    ptrail_write_format(out, path->number ? ", call #%" PRIu64 : ", entry not seen", path->number);
    if (path->number && ptrail_has_omissions(&view->omissions))
        ptrail_write_text(out, " of those seen");
    ptrail_write_format(out, " [%" PRIu64 ", %" PRIu64 "]:", path->ids.first, path->ids.last);
    return NULL;
}

struct ptrail_error *ptrail_show_line_path(struct ptrail_view *view, uint64_t id,
                                           const char *file) {
    static const struct ptrail_state_kind kind = {sizeof(struct path), deinit_path};
    struct path *path = ptrail_states_get(view->invocation->trace_states, &kind);
    bool is_json = view->page.request.json;
    if (!path)
        return ptrail_out_of_memory();
    ptrail_question_add(&path->question, id);
    ptrail_question_add(&path->question, is_json);
    path->question.is_answered &= view->page.request.continued; /* symbols may have been added */
    if (ptrail_question_is_new(&path->question, &view->threads))
        PTRAIL_TRY(find_call(path, view, id));

    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, file));
    if (is_json)
        ptrail_json_begin_array(&view->json, NULL);
    else
        PTRAIL_TRY(write_heading(view, path));
    struct printer printer = {view, path};
    struct ptrail_error *error = write_entries(&printer);
    set_inlined(&printer, NULL);
    if (is_json)
        ptrail_json_end_array(&view->json);
    ptrail_write_char(&view->invocation->out, '\n');
    ptrail_map_deinit(&printer.paths);
    if (error || !ptrail_page_has_more(&view->page)) {
        clear_path(path);
        path->question.is_answered = false;
    }
    return error;
}
