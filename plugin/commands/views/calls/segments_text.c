#include "commands/views/calls/forms.h"
#include "commands/views/calls/segment_pages.h"

#include <inttypes.h>
#include <stdlib.h>

/* What is said of a segment's first or last address, each part made when it is first needed. */
struct endpoint {
    const struct ptrail_kept_text *as_first, *as_line, *as_offset;
    const struct ptrail_function *function;
    const struct ptrail_space *space;
    uint64_t address;
    struct ptrail_place place;
    struct endpoint *same_address;
};

struct printer {
    struct ptrail_view *view;
    struct ptrail_map endpoints; /* by address */
    struct ptrail_map
        symbols; /* an endpoint in each function that has only a symbol, by its index */
    uint64_t trees;
};

static bool has_symbol_only(const struct ptrail_place *place) {
    return place->scopes[0].name && !place->scopes[0].key && !ptrail_scope_has_line(place->scopes);
}

/* One answer from the debugger holds for the whole of a symbol with no debug information. */
static struct ptrail_error *find_place(struct printer *printer,
                                       const struct ptrail_function *function,
                                       struct endpoint *endpoint) {
    const struct endpoint *known = ptrail_map_get(&printer->symbols, function->index);
    if (known && known->place.start <= endpoint->address && endpoint->address < known->place.end) {
        endpoint->place = known->place;
        return NULL;
    }
    PTRAIL_TRY(ptrail_find_place(printer->view->invocation, endpoint->space, endpoint->address,
                                 PTRAIL_PLACE_SCOPES, &endpoint->place));
    if (has_symbol_only(&endpoint->place) &&
        !ptrail_map_put(&printer->symbols, function->index, endpoint))
        return ptrail_out_of_memory();
    return NULL;
}

static struct ptrail_error *find_endpoint(struct printer *printer,
                                          const struct ptrail_inline_range *range, uint64_t address,
                                          struct endpoint **found) {
    struct endpoint *first = ptrail_map_get(&printer->endpoints, address), *endpoint = first;
    while (endpoint && endpoint->function != range->function)
        endpoint = endpoint->same_address;
    if (!endpoint) {
        endpoint = ptrail_arena_allocate(&printer->view->invocation->arena, sizeof *endpoint);
        if (!endpoint || !ptrail_map_put(&printer->endpoints, address, endpoint))
            return ptrail_out_of_memory();
        *endpoint = (struct endpoint){.function = range->function,
                                      .space = range->space,
                                      .address = address,
                                      .same_address = first};
        PTRAIL_TRY(find_place(printer, range->function, endpoint));
    }
    *found = endpoint;
    return NULL;
}

/* An address in no function is given as its module's file has it. */
static void write_nameless(struct ptrail_writer *out, const struct endpoint *endpoint) {
    const struct ptrail_mapping *mapping = ptrail_space_find(endpoint->space, endpoint->address);
    if (!endpoint->place.module || !mapping) {
        ptrail_write_hex(out, endpoint->address, 16);
        return;
    }
    ptrail_write_name(out, endpoint->place.module);
    ptrail_write_char(out, '[');
    ptrail_write_hex(out, endpoint->address - mapping->module->bias, 16);
    ptrail_write_char(out, ']');
}

static struct ptrail_error *format_first(struct ptrail_view *view, struct endpoint *endpoint) {
    struct ptrail_writer *out = &view->scratch;
    if (has_symbol_only(&endpoint->place) && endpoint->function->kind != PTRAIL_FUNCTION_STUB) {
        ptrail_write_qualified_name(out, endpoint->place.module, endpoint->place.scopes[0].name);
        if (endpoint->address != endpoint->place.start)
            ptrail_write_format(out, " + %" PRIu64, endpoint->address - endpoint->place.start);
    } else if (endpoint->place.scopes[0].name) {
        PTRAIL_TRY(ptrail_write_stop_context(view->invocation, out, endpoint->space,
                                             endpoint->address, &endpoint->place));
    } else {
        ptrail_write_qualified_name(out, endpoint->place.module, "");
        write_nameless(out, endpoint);
    }
    return ptrail_view_keep(view, &endpoint->as_first);
}

/* The stop context less its module and function: "<+11>", and whatever follows that. */
static struct ptrail_error *format_offset(struct ptrail_view *view, struct endpoint *endpoint) {
    struct ptrail_writer *out = &view->scratch;
    if (!endpoint->place.scopes[0].name) {
        write_nameless(out, endpoint);
    } else if (has_symbol_only(&endpoint->place)) {
        ptrail_write_format(out, "<+%" PRIu64 ">", endpoint->address - endpoint->place.start);
    } else {
        if (!endpoint->as_first)
            PTRAIL_TRY(format_first(view, endpoint));
        const char *inlined = strstr(endpoint->as_first->bytes, " [inlined] ");
        const char *line =
            endpoint->place.scopes[0].key ? strstr(endpoint->as_first->bytes, " at ") : NULL;
        ptrail_write_format(out, "<%+" PRId64 ">%s",
                            (int64_t)(endpoint->address - endpoint->function->address),
                            inlined ? inlined
                            : line  ? line
                                    : "");
    }
    return ptrail_view_keep(view, &endpoint->as_offset);
}

static struct ptrail_error *write_ends(struct ptrail_view *view, struct endpoint *first,
                                       struct endpoint *last) {
    const struct ptrail_scope *end = ptrail_innermost_scope(&last->place);
    bool has_lines =
        ptrail_scope_has_line(ptrail_innermost_scope(&first->place)) && ptrail_scope_has_line(end);
    if (!first->as_first)
        PTRAIL_TRY(format_first(view, first));
    if (has_lines && !last->as_line) {
        ptrail_write_format(&view->scratch, "%" PRIu32 ":%" PRIu32, end->line, end->column);
        PTRAIL_TRY(ptrail_view_keep(view, &last->as_line));
    }
    if (!has_lines && !last->as_offset)
        PTRAIL_TRY(format_offset(view, last));
    ptrail_write_kept_text(&view->invocation->out, first->as_first);
    ptrail_write_text(&view->invocation->out, " to ");
    ptrail_write_kept_text(&view->invocation->out, has_lines ? last->as_line : last->as_offset);
    return NULL;
}

static struct ptrail_error *write_segment(struct printer *printer,
                                          const struct ptrail_call_segment *segment) {
    struct ptrail_writer *out = &printer->view->invocation->out;
    if (segment->depth) {
        struct ptrail_inline_range *head = segment->first, *tail = segment->last;
        struct endpoint *first = head->first_note, *last = tail->last_note;
        if (!first)
            PTRAIL_TRY(find_endpoint(printer, head, head->first_address, &first));
        if (!last)
            PTRAIL_TRY(find_endpoint(printer, tail, tail->last_address, &last));
        head->first_note = first;
        tail->last_note = last;
        ptrail_write_tree_indent(out, segment->depth - 1);
        PTRAIL_TRY(write_ends(printer->view, first, last));
    } else {
        ptrail_write_text(out, "<tracing errors>");
    }
    ptrail_write_text(out, "  [");
    ptrail_write_decimal(out, segment->first_id);
    ptrail_write_text(out, ", ");
    ptrail_write_decimal(out, segment->last_id);
    ptrail_write_text(out, "]\n");
    return NULL;
}

/* A call whose first instructions are its callee's. */
static struct ptrail_error *write_caller(struct ptrail_view *view,
                                         const struct ptrail_tree_level *level, size_t depth) {
    struct ptrail_writer *out = &view->invocation->out;
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(view, level->function, &label));
    ptrail_write_tree_indent(out, depth);
    bool is_inlined = level->inlined && level->inlined->name;
    ptrail_write_qualified_name(out, label->module,
                                is_inlined ? level->inlined->name : label->name);
    ptrail_write_char(out, '\n');
    return NULL;
}

static bool begin_line(struct printer *printer, bool *begins_tree) {
    bool is_shown = ptrail_page_takes_row(&printer->view->page);
    if (is_shown && *begins_tree)
        ptrail_write_format(&printer->view->invocation->out, "\n[call tree #%" PRIu64 "]\n",
                            printer->trees);
    printer->trees += *begins_tree;
    *begins_tree = false;
    return is_shown;
}

static struct ptrail_error *take(void *context, const struct ptrail_call_segment *segment) {
    struct printer *printer = context;
    struct ptrail_view *view = printer->view;
    bool begins_tree = !segment->kept;
    for (size_t depth = segment->kept; depth + 1 < segment->depth; depth++)
        if (begin_line(printer, &begins_tree))
            PTRAIL_TRY(write_caller(view, &segment->levels[depth], depth));
    if (begin_line(printer, &begins_tree))
        PTRAIL_TRY(write_segment(printer, segment));
    return NULL;
}

struct ptrail_error *ptrail_write_segments(struct ptrail_view *view) {
    struct printer printer = {view};
    ptrail_write_thread_heading(&view->invocation->out, view->threads.items);
    ptrail_write_char(&view->invocation->out, '\n');
    struct ptrail_error *error = ptrail_walk_segment_page(
        view, NULL, &printer.trees, (struct ptrail_segment_printer){take, &printer});
    ptrail_map_deinit(&printer.endpoints);
    ptrail_map_deinit(&printer.symbols);
    return error;
}
