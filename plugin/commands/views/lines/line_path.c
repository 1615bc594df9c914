#include "analysis/lines/line_path.h"
#include "analysis/call_tree.h"
#include "commands/views/lines/forms.h"

#include <inttypes.h>

struct printer {
    struct ptrail_line_view *lines;
    const struct ptrail_source_function *own;
    const struct ptrail_tracked_function *inlined; /* whose parenthesis is open */
    struct ptrail_map paths;                       /* by tracked function */
};

static bool is_inlined(const struct printer *printer, const struct ptrail_tracked_line *line) {
    const struct ptrail_source_function *source = &line->function->source;
    return source->first_line != printer->own->first_line || source->file != printer->own->file;
}

static const char *manner_of(const struct ptrail_open_call *callee) {
    if (callee->entry == PTRAIL_ENTRY_TAIL_CALL)
        return "tail call";
    return callee->entry == PTRAIL_ENTRY_SIGNAL ? "signal" : NULL;
}

static bool is_in_own_file(const struct printer *printer,
                           const struct ptrail_tracked_function *function) {
    return !strcmp(function->source.file, printer->own->file);
}

/* A callee stays inside the parenthesis of the inlined function that called it. Code from other
 * files, which in C++ is layer upon layer, is named once and stepped over. */
static void set_inlined(struct printer *printer, const struct ptrail_tracked_function *inlined) {
    struct ptrail_writer *out = &printer->lines->view->invocation->out;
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
    struct ptrail_writer *out = &printer->lines->view->invocation->out;
    if (entry->line) {
        set_inlined(printer, is_inlined(printer, entry->line) ? entry->line->function : NULL);
        if (is_in_own_file(printer, entry->line->function))
            ptrail_write_format(out, " %" PRIu32, entry->line->number);
    } else if (callee) {
        const char *manner = manner_of(entry->callee);
        ptrail_write_format(out, " (%s%s%s)", manner ? manner : "", manner ? " " : "",
                            callee->text->bytes);
    } else {
        ptrail_write_text(out, " (gap)");
    }
}

static struct ptrail_error *write_entry_json(struct printer *printer,
                                             const struct ptrail_line_path_entry *entry,
                                             const struct ptrail_label *callee) {
    struct ptrail_json *json = &printer->lines->view->json;
    ptrail_json_begin_object(json, NULL);
    ptrail_json_number(json, "id", entry->id);
    if (entry->line) {
        const struct ptrail_tracked_function *function = entry->line->function;
        const char *path = ptrail_map_get(&printer->paths, (uintptr_t)function);
        if (!path && (!(path = ptrail_line_view_path(printer->lines, &function->source)) ||
                      !ptrail_map_put(&printer->paths, (uintptr_t)function, (void *)path)))
            return ptrail_out_of_memory();
        ptrail_json_number(json, "line", entry->line->number);
        ptrail_json_string(json, "function", function->source.name);
        ptrail_json_string(json, "source", path);
        if (is_inlined(printer, entry->line))
            ptrail_json_bool(json, "inlined", true);
    } else if (callee) {
        ptrail_json_string(json, "callee", callee->name);
        if (manner_of(entry->callee))
            ptrail_json_string(json, "entry", manner_of(entry->callee));
    } else {
        ptrail_json_bool(json, "gap", true);
    }
    ptrail_json_end_object(json);
    return NULL;
}

static struct ptrail_error *take(void *context, const struct ptrail_line_path_entry *entry,
                                 bool *stop) {
    struct printer *printer = context;
    struct ptrail_view *view = printer->lines->view;
    const struct ptrail_label *callee = NULL;
    if (ptrail_page_takes_row(&view->page)) {
        if (entry->callee)
            PTRAIL_TRY(ptrail_view_label(view, entry->callee->function, &callee));
        if (view->page.request.json)
            PTRAIL_TRY(write_entry_json(printer, entry, callee));
        else
            write_entry(printer, entry, callee);
    }
    *stop = ptrail_page_has_more(&view->page) || view->invocation->out.error;
    return NULL;
}

static struct ptrail_error *write_call(struct ptrail_view *view,
                                       const struct ptrail_call_span *call,
                                       const struct ptrail_label *label) {
    struct ptrail_thread *thread = view->threads.items->traced;
    struct ptrail_writer *out = &view->invocation->out;
    uint64_t number;
    PTRAIL_TRY(ptrail_call_number(view->history, thread, call, &number));
    struct ptrail_call_tree tree = {0};
    struct ptrail_selection selection = {.root = call, .most_levels = 1};
    struct ptrail_error *error = ptrail_call_tree_add(&tree, view->history, thread, &selection);
    ptrail_write_kept_text(out, label->text);
    ptrail_write_format(out, number ? ", call #%" PRIu64 : ", entry not seen", number);
    const struct ptrail_call_node *node = tree.root.first_child;
    if (node)
        ptrail_write_format(out, " [%" PRIu64 ", %" PRIu64 "]", node->costliest.first,
                            node->costliest.last);
    ptrail_write_char(out, ':');
    ptrail_call_tree_deinit(&tree);
    return error;
}

struct ptrail_error *ptrail_show_line_path(struct ptrail_line_view *lines, uint64_t id,
                                           const char *file) {
    struct ptrail_view *view = lines->view;
    struct ptrail_thread *thread = view->threads.items->traced;
    struct ptrail_call_span call;
    const struct ptrail_label *label;
    const struct ptrail_line_table *table;
    PTRAIL_TRY(ptrail_view_find_call(view, id, &call));
    PTRAIL_TRY(ptrail_view_label(view, call.function, &label));
    PTRAIL_TRY(
        ptrail_line_view_table(lines, call.function->module, call.function->address, &table));
    struct printer printer = {lines};
    if (!table || !(printer.own = ptrail_line_table_function(table, call.function->address, NULL)))
        return ptrail_fail("item %" PRIu64 " is in %s, which has no line information", id,
                           label->text->bytes);
    PTRAIL_TRY(ptrail_line_tracker_add(&lines->tracker, table, NULL));

    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, file));
    bool is_json = view->page.request.json;
    if (is_json)
        ptrail_json_begin_array(&view->json, NULL);
    else
        PTRAIL_TRY(write_call(view, &call, label));
    struct ptrail_error *error =
        ptrail_walk_line_path(view->history, thread, &call, &lines->tracker,
                              (struct ptrail_line_path_sink){take, &printer});
    set_inlined(&printer, NULL);
    if (is_json)
        ptrail_json_end_array(&view->json);
    ptrail_write_char(&view->invocation->out, '\n');
    ptrail_map_deinit(&printer.paths);
    return error;
}
