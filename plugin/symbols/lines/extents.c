#include "symbols/lines/extents.h"

#include <stdlib.h>

/* A row of a copy's own code, or a call that is inlined into it. */
struct own_row {
    uint32_t copy;
    const struct ptrail_unit_row *row;
};

static int compare_own_rows(const void *left, const void *right) {
    const struct own_row *a = left, *b = right;
    return a->copy != b->copy ? PTRAIL_COMPARE(a->copy, b->copy)
                              : PTRAIL_COMPARE(a->row->address, b->row->address);
}

/* Sorted by copy, so callers come first. `own` has room for each row and each copy. */
static size_t list_own_rows(const struct ptrail_unit *unit, struct own_row *own) {
    const struct ptrail_unit_row *rows = unit->rows.items;
    size_t count = 0;
    for (size_t i = 0; i < unit->rows.count; i++)
        own[i] = (struct own_row){PTRAIL_NO_COPY, &rows[i]};
    for (size_t i = 0; i < unit->ranges.count; i++) {
        const struct ptrail_copy_range *range = &unit->ranges.items[i];
        for (size_t k = PTRAIL_COUNT_UP_TO(rows, unit->rows.count, address, range->start - 1);
             k < unit->rows.count && rows[k].address < range->end; k++)
            own[k].copy = range->copy;
    }
    for (size_t i = 0; i < unit->rows.count; i++)
        if (own[i].copy != PTRAIL_NO_COPY && rows[i].has_code)
            own[count++] = own[i];
    for (size_t i = 0; i < unit->copies.count; i++) {
        const struct ptrail_function_copy *copy = &unit->copies.items[i];
        if (copy->caller != PTRAIL_NO_COPY && copy->call.file)
            own[count++] = (struct own_row){copy->caller, &copy->call};
    }
    qsort(own, count, sizeof *own, compare_own_rows);
    return count;
}

static bool holds(const struct ptrail_source_function *extent, const struct ptrail_unit_row *row) {
    return extent->file && extent->first_line <= row->line && row->line <= extent->last_line &&
           !strcmp(extent->file, row->file);
}

static void extend(const struct ptrail_unit *unit, struct ptrail_source_function *extents,
                   struct own_row own) {
    const struct ptrail_function_copy *copy = &unit->copies.items[own.copy];
    struct ptrail_source_function *extent = &extents[own.copy];
    /* GCC leaves some of a caller's instructions in the ranges of an inlined call. */
    if (copy->caller != PTRAIL_NO_COPY && holds(&extents[copy->caller], own.row))
        return;
    if (!extent->file) {
        extent->file = own.row->file;
        extent->first_line = extent->last_line = own.row->line;
    } else if (!strcmp(extent->file, own.row->file)) {
        extent->last_line = PTRAIL_MAX(extent->last_line, own.row->line);
        /* Code that is not inlined begins at its first line. */
        if (!copy->file && copy->caller != PTRAIL_NO_COPY)
            extent->first_line = PTRAIL_MIN(extent->first_line, own.row->line);
    }
}

static bool extend_by_code(const struct ptrail_unit *unit, struct ptrail_source_function *extents) {
    struct own_row *own = malloc((unit->rows.count + unit->copies.count + 1) * sizeof *own);
    if (!own)
        return false;
    for (size_t i = 0, count = list_own_rows(unit, own); i < count; i++)
        extend(unit, extents, own[i]);
    free(own);
    return true;
}

static int compare_starts(const struct ptrail_source_function *a,
                          const struct ptrail_source_function *b) {
    int order = strcmp(a->file, b->file);
    return order ? order : PTRAIL_COMPARE(a->first_line, b->first_line);
}

/* Of those that begin together, the longest comes first and gives the name. */
static int compare_extents(const void *left, const void *right) {
    const struct ptrail_source_function *a = left, *b = right;
    int order = compare_starts(a, b);
    return order ? order : PTRAIL_COMPARE(b->last_line, a->last_line);
}

bool ptrail_function_of_row(const struct ptrail_line_table *table, const struct ptrail_unit *unit,
                            const struct ptrail_unit_row *row, uint32_t *index) {
    struct ptrail_source_function place = {.file = row->file, .first_line = row->line};
    size_t low = 0;
    for (size_t high = table->functions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_starts(&table->functions.items[middle], &place) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    const struct ptrail_source_function *before = &table->functions.items[low - 1];
    *index = (uint32_t)low - 1;
    /* Optimised statements are marked wherever they belong, often outside their function's code. */
    return unit->declarations_suffice ? !strcmp(before->file, row->file) : holds(before, row);
}

static bool list_functions(struct ptrail_line_table *table, const struct ptrail_unit *unit,
                           const struct ptrail_source_function *extents) {
    if (!PTRAIL_RESERVE(&table->functions, unit->copies.count))
        return false;
    struct ptrail_source_function *functions = table->functions.items, *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < unit->copies.count; i++)
        if (extents[i].file && !(unit->declarations_suffice && unit->copies.items[i].is_nested))
            functions[count++] = extents[i];
    qsort(functions, count, sizeof *functions, compare_extents);
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_source_function *next = &functions[i];
        if (last && next->first_line <= last->last_line && !strcmp(next->file, last->file))
            last->last_line = PTRAIL_MAX(last->last_line, next->last_line);
        else
            *(last = &functions[table->functions.count++]) = *next;
    }
    return true;
}

static bool list_scopes(struct ptrail_line_table *table, const struct ptrail_unit *unit,
                        const struct ptrail_source_function *extents) {
    for (size_t i = 0; i < unit->ranges.count; i++) {
        const struct ptrail_copy_range *range = &unit->ranges.items[i];
        const struct ptrail_source_function *extent = &extents[range->copy];
        struct ptrail_unit_row start = {.file = extent->file, .line = extent->first_line};
        struct ptrail_line_scope scope = {range->start, range->end, .name = extent->name};
        if (start.file && ptrail_function_of_row(table, unit, &start, &scope.function) &&
            !PTRAIL_PUSH(&table->scopes, scope))
            return false;
    }
    return true;
}

bool ptrail_find_extents(struct ptrail_line_table *table, const struct ptrail_unit *unit) {
    struct ptrail_source_function *extents = calloc(unit->copies.count + 1, sizeof *extents);
    if (!extents)
        return false;
    for (size_t i = 0; i < unit->copies.count; i++) {
        const struct ptrail_function_copy *copy = &unit->copies.items[i];
        extents[i] = (struct ptrail_source_function){copy->name, copy->folder, copy->file,
                                                     copy->line, copy->line};
    }
    bool done = (unit->declarations_suffice || extend_by_code(unit, extents)) &&
                list_functions(table, unit, extents) && list_scopes(table, unit, extents);
    free(extents);
    return done;
}
