#include "symbols/lines/line_table.h"

#include "base/map.h"
#include "symbols/lines/extents.h"
#include "symbols/names.h"

#include <stdlib.h>

static enum ptrail_line_style style_of(const struct ptrail_unit *unit) {
    enum ptrail_line_style style = PTRAIL_LINES_IN_ORDER;
    for (size_t i = 1; i < unit->rows.count; i++) {
        const struct ptrail_unit_row *row = &unit->rows.items[i], *before = row - 1;
        if (!row->is_statement && before->is_statement && before->address == row->address)
            return PTRAIL_LINES_MARKED;
        if (!row->is_statement && before->line != row->line)
            style = PTRAIL_LINES_SCHEDULED;
    }
    return style;
}

/* GCC 12 marks no statements in templates, where all rows must then stand in for them. */
static void settle_styles(struct ptrail_line_table *table, enum ptrail_line_style style) {
    struct ptrail_source_function *functions = table->functions.items;
    struct ptrail_line_row *rows = table->rows.items;
    for (size_t i = 0; i < table->functions.count; i++) {
        bool has_body = functions[i].last_line > functions[i].first_line;
        functions[i].style =
            style == PTRAIL_LINES_MARKED && has_body ? PTRAIL_LINES_SCHEDULED : style;
    }
    if (style != PTRAIL_LINES_MARKED)
        return;
    /* Entering a function is marked regardless, at its name or at the brace below that. */
    for (size_t i = 0; i < table->rows.count; i++) {
        struct ptrail_source_function *function = &functions[rows[i].function];
        bool follows_entry = i && rows[i - 1].is_statement &&
                             rows[i - 1].function == rows[i].function &&
                             rows[i - 1].line < rows[i].line;
        if (rows[i].is_statement && rows[i].line > function->first_line + !follows_entry)
            function->style = style;
    }
    for (size_t i = 0; i < table->rows.count; i++)
        rows[i].is_statement |= functions[rows[i].function].style != style;
}

/* Leaves out a row that belongs to no function. There must be room for it. */
static struct ptrail_line_row *add_row(struct ptrail_line_table *table,
                                       const struct ptrail_unit *unit,
                                       const struct ptrail_unit_row *row) {
    uint32_t index;
    if (!ptrail_function_of_row(table, unit, row, &index))
        return NULL;
    struct ptrail_source_function *function = &table->functions.items[index];
    function->last_line = PTRAIL_MAX(function->last_line, row->line);
    struct ptrail_line_row *added = &table->rows.items[table->rows.count++];
    *added =
        (struct ptrail_line_row){row->address, index, row->line, row->column, row->is_statement};
    return added;
}

static uint64_t line_key(const struct ptrail_line_row *row) {
    return (uint64_t)row->function << 32 | row->line;
}

static int compare_calls(const void *left, const void *right) {
    const struct ptrail_line_row *a = left, *b = right;
    return a->address != b->address ? PTRAIL_COMPARE(a->address, b->address)
                                    : PTRAIL_COMPARE(b->call_size, a->call_size);
}

/* Sorts the rows from `first` on in among the others, each before those at its address. */
static bool merge_calls(struct ptrail_line_table *table, size_t first) {
    struct ptrail_line_row *rows = table->rows.items;
    size_t count = table->rows.count - first;
    struct ptrail_line_row *calls = malloc((count + 1) * sizeof *calls);
    if (!calls)
        return false;
    qsort(memcpy(calls, rows + first, count * sizeof *calls), count, sizeof *calls, compare_calls);
    for (size_t end = table->rows.count; count;)
        rows[--end] = first && rows[first - 1].address >= calls[count - 1].address ? rows[--first]
                                                                                   : calls[--count];
    free(calls);
    return true;
}

/* A line that holds nothing but an inlined call has no row, since all of its code is the callee's.
 * It gets one where the call begins. */
static bool add_calls(struct ptrail_line_table *table, const struct ptrail_unit *unit) {
    struct ptrail_map lines = {0};
    size_t first = table->rows.count;
    bool done = true;
    for (size_t i = 0; done && i < first; i++)
        if (table->rows.items[i].is_statement)
            done = ptrail_map_put(&lines, line_key(&table->rows.items[i]), table);
    for (size_t i = 0; done && i < unit->copies.count; i++) {
        const struct ptrail_function_copy *copy = &unit->copies.items[i];
        struct ptrail_line_row *row = copy->call.file ? add_row(table, unit, &copy->call) : NULL;
        if (!row)
            continue;
        row->is_statement = table->functions.items[row->function].style != PTRAIL_LINES_MARKED;
        row->call_size = (uint32_t)(copy->entry_end - row->address);
        table->rows.count -= ptrail_map_get(&lines, line_key(row)) != NULL;
    }
    ptrail_map_deinit(&lines);
    return done && merge_calls(table, first);
}

static bool fill(struct ptrail_line_table *table, const struct ptrail_unit *unit) {
    if (!ptrail_find_extents(table, unit) ||
        !PTRAIL_RESERVE(&table->rows, unit->rows.count + unit->copies.count))
        return false;
    for (size_t i = 0; i < unit->rows.count; i++)
        add_row(table, unit, &unit->rows.items[i]);
    settle_styles(table, style_of(unit));
    for (size_t i = 0; i < table->functions.count; i++) {
        struct ptrail_source_function *function = &table->functions.items[i];
        function->is_estimate =
            function->style == PTRAIL_LINES_SCHEDULED ||
            (function->style == PTRAIL_LINES_IN_ORDER && unit->may_be_optimised);
    }
    return add_calls(table, unit);
}

struct ptrail_error *ptrail_line_table_create(const struct ptrail_module *module,
                                              const struct ptrail_unit *unit,
                                              struct ptrail_line_table **table) {
    struct ptrail_line_table *created = calloc(1, sizeof *created);
    if (!created || !fill(created, unit)) {
        ptrail_line_table_destroy(created);
        return ptrail_out_of_memory();
    }
    created->module = module;
    *table = created;
    return NULL;
}

void ptrail_line_table_destroy(struct ptrail_line_table *table) {
    if (!table)
        return;
    free(table->functions.items);
    free(table->rows.items);
    free(table->scopes.items);
    free(table);
}

/* How well a function's bare name fits one as typed, with scopes or mangled: the longer the better.
 */
static size_t name_fit(const char *bare, const char *typed) {
    size_t length = strcspn(bare, "<");
    return typed && memmem(typed, strlen(typed), bare, length) ? length : 0;
}

/* An inlined call may have no code left at the address at which it is said to begin. */
static const struct ptrail_source_function *find_by_name(const struct ptrail_line_table *table,
                                                         const char *typed) {
    size_t length;
    const char *base = ptrail_name_base(typed, &length);
    for (size_t i = 0; length && i < table->functions.count; i++) {
        const char *name = table->functions.items[i].name;
        if (!strncmp(name, base, length) && (!name[length] || name[length] == '<'))
            return &table->functions.items[i];
    }
    return NULL;
}

const struct ptrail_source_function *
ptrail_line_table_function(const struct ptrail_line_table *table, uint64_t address,
                           const char *name) {
    const struct ptrail_line_scope *best = NULL;
    for (size_t i = 0; i < table->scopes.count; i++) {
        const struct ptrail_line_scope *scope = &table->scopes.items[i];
        if (scope->start <= address && address < scope->end &&
            (!best || name_fit(scope->name, name) > name_fit(best->name, name)))
            best = scope;
    }
    const struct ptrail_source_function *named =
        name && (!best || !name_fit(best->name, name)) ? find_by_name(table, name) : NULL;
    if (named)
        return named;
    if (best)
        return &table->functions.items[best->function];
    /* GCC does not say where a lambda is declared. */
    size_t rows = PTRAIL_COUNT_UP_TO(table->rows.items, table->rows.count, address, address);
    const struct ptrail_line_row *row = rows ? &table->rows.items[rows - 1] : NULL;
    return row && row->address == address ? &table->functions.items[row->function] : NULL;
}

const struct ptrail_source_function *
ptrail_line_table_function_at(const struct ptrail_line_table *table, const char *file,
                              uint32_t line) {
    const struct ptrail_source_function *best = NULL;
    for (size_t i = 0; i < table->functions.count; i++) {
        const struct ptrail_source_function *function = &table->functions.items[i];
        if (function->first_line <= line && line <= function->last_line &&
            (!best ||
             ptrail_common_ending(function->file, file) > ptrail_common_ending(best->file, file)) &&
            !strcmp(basename(function->file), basename(file)))
            best = function;
    }
    return best;
}
