#include "analysis/lines/tracked_rows.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

void ptrail_line_tracker_deinit(struct ptrail_line_tracker *tracker) {
    for (struct ptrail_tracked_function *each = tracker->functions; each; each = each->next)
        ptrail_map_deinit(&each->lines);
    free(tracker->rows.items);
    free(tracker->blocks.items);
    free(tracker->calls.items);
    free(tracker->saved.items);
    ptrail_arena_deinit(&tracker->arena);
}

/* Units may reach one header by different paths, and have code for different lines of it. */
static bool is_same_function(const struct ptrail_source_function *a,
                             const struct ptrail_source_function *b) {
    return a->first_line <= b->last_line && b->first_line <= a->last_line &&
           !strncmp(a->name, b->name, strcspn(a->name, "<")) &&
           !strcmp(basename(a->file), basename(b->file));
}

static struct ptrail_tracked_function *track(struct ptrail_line_tracker *tracker,
                                             const struct ptrail_source_function *source) {
    struct ptrail_tracked_function **place = &tracker->functions;
    while (*place && !is_same_function(&(*place)->source, source))
        place = &(*place)->next;
    if (!*place && (*place = ptrail_arena_allocate(&tracker->arena, sizeof **place)))
        (*place)->source = *source;
    if (!*place)
        return NULL;
    (*place)->source.first_line = PTRAIL_MIN((*place)->source.first_line, source->first_line);
    (*place)->source.last_line = PTRAIL_MAX((*place)->source.last_line, source->last_line);
    (*place)->source.is_estimate |= source->is_estimate;
    (*place)->source.style = PTRAIL_MAX((*place)->source.style, source->style);
    return *place;
}

struct ptrail_tracked_line *ptrail_tracked_line(struct ptrail_line_tracker *tracker,
                                                struct ptrail_tracked_function *function,
                                                uint32_t number) {
    struct ptrail_tracked_line *line = ptrail_map_get(&function->lines, number);
    if (line)
        return line;
    line = ptrail_arena_allocate(&tracker->arena, sizeof *line);
    if (!line || !ptrail_map_put(&function->lines, number, line))
        return NULL;
    line->function = function;
    line->number = number;
    return line;
}

static struct ptrail_tracked_column *column_of(struct ptrail_line_tracker *tracker,
                                               struct ptrail_tracked_line *line, uint32_t number,
                                               bool is_shared) {
    struct ptrail_tracked_column *column = is_shared ? line->columns : NULL;
    while (column && column->number != number)
        column = column->next;
    if (column || !(column = ptrail_arena_allocate(&tracker->arena, sizeof *column)))
        return column;
    *column = (struct ptrail_tracked_column){.number = number, .next = line->columns};
    if (is_shared)
        line->columns = column;
    return column;
}

/* Only a `for` runs a statement, its step, and then one further left on the line, its test. */
static void note_for_loop(const struct ptrail_tracked_row *before,
                          const struct ptrail_tracked_row *row) {
    struct ptrail_tracked_line *line = row->line;
    if (row->style != PTRAIL_LINES_MARKED || before->line != line || line->is_for_loop ||
        before->column->number <= row->column->number)
        return;
    line->is_for_loop = true;
    line->next_for_loop = line->function->for_loops;
    line->function->for_loops = line;
}

static bool add_row(struct ptrail_line_tracker *tracker, const struct ptrail_line_table *table,
                    struct ptrail_tracked_function *function, const struct ptrail_line_row *row,
                    const struct ptrail_module *module) {
    struct ptrail_tracked_line *line = ptrail_tracked_line(tracker, function, row->line);
    if (!line)
        return false;
    enum ptrail_line_style style = table->functions.items[row->function].style;
    bool is_optimised = style != PTRAIL_LINES_IN_ORDER;
    bool is_first = line->counted_in != tracker->additions;
    line->counted_in = row->is_statement ? tracker->additions : line->counted_in;
    line->is_counted |= row->is_statement;
    if (is_optimised && !row->is_statement)
        return true;

    if (style == PTRAIL_LINES_MARKED) {
        line->indent = line->indent ? PTRAIL_MIN(line->indent, row->column) : row->column;
        if (!function->last_marked || function->last_marked->number < line->number)
            function->last_marked = line;
    }

    size_t order = tracker->rows.count;
    struct ptrail_tracked_row added = {
        row->address - table->module->bias + module->bias,
        module,
        line,
        column_of(tracker, line, row->column, is_optimised || row->call_size),
        order,
        row->call_size,
        (uint8_t)style,
        row->is_statement,
        is_first};
    if (!added.column || order == UINT32_MAX || !PTRAIL_PUSH(&tracker->rows, added))
        return false;
    if (order)
        note_for_loop(&tracker->rows.items[order - 1], &added);
    return true;
}

struct ptrail_error *ptrail_line_tracker_add(struct ptrail_line_tracker *tracker,
                                             const struct ptrail_line_table *table,
                                             const struct ptrail_source_function *function,
                                             const struct ptrail_module *module) {
    tracker->additions++;
    struct ptrail_tracked_function **tracked = calloc(table->functions.count + 1, sizeof *tracked);
    bool done = tracked;
    for (size_t i = 0; done && i < table->rows.count; i++) {
        const struct ptrail_line_row *row = &table->rows.items[i];
        const struct ptrail_source_function *source = &table->functions.items[row->function];
        if (function && source != function)
            continue;
        if (!tracked[row->function])
            tracked[row->function] = track(tracker, source);
        done =
            tracked[row->function] && add_row(tracker, table, tracked[row->function], row, module);
    }
    free(tracked);
    return done ? NULL : ptrail_out_of_memory();
}

/* Modules may take turns at one address, so each has a part of the rows to itself. */
static int compare_rows(const void *left, const void *right) {
    const struct ptrail_tracked_row *a = left, *b = right;
    if (a->module != b->module)
        return a->module->index < b->module->index ? -1 : 1;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static uint32_t rows_before(const struct ptrail_line_tracker *tracker,
                            const struct ptrail_module *module, uint64_t address) {
    struct ptrail_tracked_row key = {address, module};
    size_t low = 0;
    for (size_t high = tracker->rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_rows(&tracker->rows.items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

struct ptrail_error *ptrail_block_rows_find(struct ptrail_line_tracker *tracker,
                                            const struct ptrail_block *block) {
    if (!tracker->is_sorted && tracker->rows.count)
        qsort(tracker->rows.items, tracker->rows.count, sizeof *tracker->rows.items, compare_rows);
    tracker->is_sorted = true;
    if (!PTRAIL_REACH(&tracker->blocks, block->index))
        return ptrail_out_of_memory();
    struct ptrail_block_rows *rows = &tracker->blocks.items[block->index];
    const struct ptrail_mapping *mapping = ptrail_space_find(block->space, block->address);
    rows->is_known = true;
    if (mapping) {
        rows->first = rows_before(tracker, mapping->module, block->address);
        rows->count = rows_before(tracker, mapping->module, ptrail_block_end(block)) - rows->first;
    }
    return NULL;
}
