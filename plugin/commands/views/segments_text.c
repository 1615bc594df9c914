#include "analysis/segments.h"
#include "commands/places/symbols.h"
#include "commands/views/function_calls.h"

#include <inttypes.h>
#include <stdlib.h>

/* What is said of an address, each part made when it is first needed. */
struct spot {
    const struct ptrail_kept_text *as_first, *as_line, *as_offset;
    const struct ptrail_function *function;
    const struct ptrail_space *space;
    uint64_t address;
    struct ptrail_place place;
    struct spot *same_address;
};

struct printer {
    struct ptrail_view *view;
    struct ptrail_map spots;   /* by address */
    struct ptrail_map symbols; /* a spot in each function that has only a symbol, by its index */
    uint64_t trees;
};

static bool has_symbol_only(const struct ptrail_place *place) {
    return place->function && !place->function_key && !place->source;
}

/* One answer from the debugger holds for the whole of a symbol with no debug information. */
static struct ptrail_error *find_place(struct printer *printer,
                                       const struct ptrail_function *function, struct spot *spot) {
    const struct spot *known = ptrail_map_get(&printer->symbols, function->index);
    if (known && known->place.start <= spot->address && spot->address < known->place.end) {
        spot->place = known->place;
        return NULL;
    }
    PTRAIL_TRY(
        ptrail_find_place(printer->view->invocation, spot->space, spot->address, &spot->place));
    if (has_symbol_only(&spot->place) && !ptrail_map_put(&printer->symbols, function->index, spot))
        return ptrail_out_of_memory();
    return NULL;
}

static struct ptrail_error *find_spot(struct printer *printer,
                                      const struct ptrail_inline_range *range, uint64_t address,
                                      struct spot **found) {
    struct spot *first = ptrail_map_get(&printer->spots, address), *spot = first;
    while (spot && spot->function != range->function)
        spot = spot->same_address;
    if (!spot) {
        spot = ptrail_arena_allocate(&printer->view->invocation->arena, sizeof *spot);
        if (!spot || !ptrail_map_put(&printer->spots, address, spot))
            return ptrail_out_of_memory();
        *spot = (struct spot){.function = range->function,
                              .space = range->space,
                              .address = address,
                              .same_address = first};
        PTRAIL_TRY(find_place(printer, range->function, spot));
    }
    *found = spot;
    return NULL;
}

/* An address in no function is given as its module's file has it. */
static void write_nameless(struct ptrail_writer *out, const struct spot *spot) {
    const struct ptrail_mapping *mapping = ptrail_space_find(spot->space, spot->address);
    if (!spot->place.module || !mapping) {
        ptrail_write_hex(out, spot->address, 16);
        return;
    }
    ptrail_write_name(out, spot->place.module);
    ptrail_write_char(out, '[');
    ptrail_write_hex(out, spot->address - mapping->module->bias, 16);
    ptrail_write_char(out, ']');
}

static struct ptrail_error *format_first(struct ptrail_view *view, struct spot *spot) {
    struct ptrail_writer *out = &view->scratch;
    if (has_symbol_only(&spot->place) && spot->function->kind != PTRAIL_FUNCTION_STUB) {
        ptrail_write_qualified_name(out, spot->place.module, spot->place.function);
        if (spot->address != spot->place.start)
            ptrail_write_format(out, " + %" PRIu64, spot->address - spot->place.start);
    } else if (spot->place.function) {
        PTRAIL_TRY(ptrail_write_stop_context(view->invocation, out, spot->space, spot->address,
                                             &spot->place));
    } else {
        ptrail_write_qualified_name(out, spot->place.module, "");
        write_nameless(out, spot);
    }
    return ptrail_view_keep(view, &spot->as_first);
}

/* The stop context less its module and function: "<+11>", and whatever follows that. */
static struct ptrail_error *format_offset(struct ptrail_view *view, struct spot *spot) {
    struct ptrail_writer *out = &view->scratch;
    if (!spot->place.function) {
        write_nameless(out, spot);
    } else if (has_symbol_only(&spot->place)) {
        ptrail_write_format(out, "<+%" PRIu64 ">", spot->address - spot->place.start);
    } else {
        if (!spot->as_first)
            PTRAIL_TRY(format_first(view, spot));
        const char *inlined = strstr(spot->as_first->bytes, " [inlined] ");
        const char *line = spot->place.function_key ? strstr(spot->as_first->bytes, " at ") : NULL;
        ptrail_write_format(out, "<%+" PRId64 ">%s",
                            (int64_t)(spot->address - spot->function->address),
                            inlined ? inlined
                            : line  ? line
                                    : "");
    }
    return ptrail_view_keep(view, &spot->as_offset);
}

static struct ptrail_error *write_ends(struct ptrail_view *view, struct spot *first,
                                       struct spot *last) {
    bool has_lines = first->place.source && last->place.source;
    if (!first->as_first)
        PTRAIL_TRY(format_first(view, first));
    if (has_lines && !last->as_line) {
        ptrail_write_format(&view->scratch, "%" PRIu32 ":%" PRIu32, last->place.line,
                            last->place.column);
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
        struct spot *first = head->first_note, *last = tail->last_note;
        if (!first)
            PTRAIL_TRY(find_spot(printer, head, head->first_address, &first));
        if (!last)
            PTRAIL_TRY(find_spot(printer, tail, tail->last_address, &last));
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

static struct ptrail_error *take(void *context, const struct ptrail_call_segment *segment,
                                 bool *stop) {
    struct printer *printer = context;
    struct ptrail_view *view = printer->view;
    bool begins_tree = !segment->kept;
    for (size_t depth = segment->kept; depth + 1 < segment->depth; depth++)
        if (begin_line(printer, &begins_tree))
            PTRAIL_TRY(write_caller(view, &segment->levels[depth], depth));
    if (begin_line(printer, &begins_tree))
        PTRAIL_TRY(write_segment(printer, segment));
    *stop = ptrail_page_has_more(&view->page) || view->invocation->out.error;
    return NULL;
}

struct ptrail_error *ptrail_write_segments(struct ptrail_view *view) {
    struct printer printer = {view};
    ptrail_write_thread_heading(&view->invocation->out, view->threads.items);
    ptrail_write_char(&view->invocation->out, '\n');
    struct ptrail_source_reader source = ptrail_view_source(view);
    struct ptrail_error *error = ptrail_walk_segments(view->history, view->threads.items->traced,
                                                      &(struct ptrail_selection){0}, &source,
                                                      (struct ptrail_segment_sink){take, &printer});
    ptrail_map_deinit(&printer.spots);
    ptrail_map_deinit(&printer.symbols);
    return error;
}
