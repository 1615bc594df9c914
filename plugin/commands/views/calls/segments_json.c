#include "commands/views/calls/forms.h"
#include "commands/views/calls/segment_pages.h"

#include <stdlib.h>

/* Deeper than this, indented JSON goes on without indentation, so that it stays linear. */
enum { MOST_INDENTED_DEPTH = 200 };

/* A call whose object is being written. It is inside its latest segment if it has any, and else
 * inside its untraced prefix. */
struct open_object {
    bool has_segments;
    bool began_earlier; /* than this page, so its cost is not known */
    struct ptrail_cost cost;
};

struct printer {
    struct ptrail_view *view;
    PTRAIL_ARRAY(struct open_object) open;
    bool pretty, has_costs, timed;
};

static struct open_object *innermost(const struct printer *printer) {
    return &printer->open.items[printer->open.count - 1];
}

static const char *entry_name(const struct ptrail_tree_level *level) {
    if (level->inlined)
        return "inlined";
    return ptrail_entry_name(level->entry);
}

/* A null `level` stands for errors. */
static struct ptrail_error *begin_call(struct printer *printer,
                                       const struct ptrail_tree_level *level) {
    struct ptrail_json *json = &printer->view->json;
    if (printer->open.count && !innermost(printer)->has_segments)
        ptrail_json_begin_object(json, "untracedPrefixSegment");
    ptrail_json_begin_object(json, printer->open.count ? "nestedCall" : NULL);
    if (!PTRAIL_PUSH(&printer->open, (struct open_object){0}))
        return ptrail_out_of_memory();
    json->pretty = printer->pretty && printer->open.count <= MOST_INDENTED_DEPTH;
    if (!level) {
        ptrail_json_null(json, "function");
        ptrail_json_bool(json, "error", true);
        return NULL;
    }
    const struct ptrail_label *label;
    PTRAIL_TRY(ptrail_view_label(printer->view, level->function, &label));
    if (level->inlined) {
        ptrail_json_string(json, "function", level->inlined->name);
        ptrail_json_string(json, "module", label->module);
    } else {
        ptrail_view_json_label(printer->view, label);
    }
    if (entry_name(level))
        ptrail_json_string(json, "entry", entry_name(level));
    return NULL;
}

static void end_call(struct printer *printer) {
    struct ptrail_json *json = &printer->view->json;
    struct open_object call = printer->open.items[--printer->open.count];
    if (call.has_segments)
        ptrail_json_end_object(json);
    else
        ptrail_json_begin_array(json, "tracedSegments");
    ptrail_json_end_array(json);
    if (printer->has_costs && !call.began_earlier)
        ptrail_view_json_cost(printer->view, call.cost, printer->timed);
    ptrail_json_end_object(json);
    json->pretty = printer->pretty && printer->open.count <= MOST_INDENTED_DEPTH;
    if (!printer->open.count)
        return;
    innermost(printer)->cost = ptrail_cost_sum(innermost(printer)->cost, call.cost);
    if (!innermost(printer)->has_segments)
        ptrail_json_end_object(json);
}

static void write_id(struct ptrail_json *json, const char *key, uint64_t id) {
    ptrail_json_begin_value(json, key);
    ptrail_write_char(json->out, '"');
    ptrail_write_decimal(json->out, id);
    ptrail_write_char(json->out, '"');
}

static void begin_segment(struct printer *printer, uint64_t first_id, uint64_t last_id) {
    struct ptrail_json *json = &printer->view->json;
    if (innermost(printer)->has_segments)
        ptrail_json_end_object(json);
    else
        ptrail_json_begin_array(json, "tracedSegments");
    innermost(printer)->has_segments = true;
    ptrail_json_begin_object(json, NULL);
    write_id(json, "firstInstructionId", first_id);
    write_id(json, "lastInstructionId", last_id);
}

static struct ptrail_error *write_segment(struct printer *printer,
                                          const struct ptrail_call_segment *segment) {
    bool has_ended_calls = printer->open.count > segment->kept;
    while (printer->open.count > segment->kept)
        end_call(printer);
    uint64_t first_id = segment->first_id;
    if (has_ended_calls && printer->open.count && segment->depth > printer->open.count) {
        /* A segment holds one call at most. Where one call directly follows another, its first
         * instruction stands as a segment of their caller. */
        begin_segment(printer, first_id, first_id);
        if (first_id++ == segment->last_id) {
            innermost(printer)->cost = ptrail_cost_sum(innermost(printer)->cost, segment->cost);
            return NULL;
        }
    }
    if (!segment->depth)
        PTRAIL_TRY(begin_call(printer, NULL));
    while (printer->open.count < segment->depth) {
        PTRAIL_TRY(begin_call(printer, &segment->levels[printer->open.count]));
        innermost(printer)->began_earlier = printer->open.count <= segment->kept;
    }
    begin_segment(printer, first_id, segment->last_id);
    innermost(printer)->cost = ptrail_cost_sum(innermost(printer)->cost, segment->cost);
    return NULL;
}

static struct ptrail_error *take(void *context, const struct ptrail_call_segment *segment) {
    struct printer *printer = context;
    struct ptrail_view *view = printer->view;
    if (ptrail_page_takes_row(&view->page))
        PTRAIL_TRY(write_segment(printer, segment));
    return NULL;
}

struct ptrail_error *ptrail_write_segments_json(struct ptrail_view *view,
                                                const struct ptrail_selection *selection) {
    struct printer printer = {view, .pretty = view->json.pretty, .has_costs = selection,
                              .timed = selection && selection->walk.timed};
    ptrail_json_begin_array(&view->json, NULL);
    struct ptrail_error *error = ptrail_walk_segment_page(
        view, selection, &(uint64_t){0}, (struct ptrail_segment_printer){take, &printer});
    /* The cost of a call that is cut short would be too low. */
    printer.has_costs &= !ptrail_page_has_more(&view->page);
    while (!error && printer.open.count)
        end_call(&printer);
    if (!error)
        ptrail_json_end_array(&view->json);
    free(printer.open.items);
    return error;
}
