#include "symbols/line_table.h"

#include "base/map.h"
#include "symbols/libdw_guard.h"
#include "symbols/source_functions.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ptrail_debug_info {
    const struct ptrail_module *module;
    int descriptor;
    Elf *elf;
    Dwarf *dwarf;             /* null if the file has no debug information */
    struct ptrail_map tables; /* by the offset of their unit */
};

static struct ptrail_error *begin_reading(struct ptrail_debug_info *info, const char *path) {
    info->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (info->descriptor < 0)
        return ptrail_fail_errno("cannot open %s", path);
    /* Fails if the module was rebuilt since the trace was loaded, when its lines would be wrong. */
    char byte;
    if (info->module->data && info->module->data->size)
        PTRAIL_TRY(ptrail_data_read(info->module->data, 0, 1, &byte));
    elf_version(EV_CURRENT);
    /* dwarf_begin() would map the file, and one that shrinks would then raise SIGBUS. */
    info->elf = elf_begin(info->descriptor, ELF_C_READ, NULL);
    if (!info->elf)
        return ptrail_fail("cannot read %s: %s", path, elf_errmsg(-1));
    info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    return NULL;
}

struct ptrail_error *ptrail_debug_info_open(const struct ptrail_module *module, const char *path,
                                            struct ptrail_debug_info **info) {
    struct ptrail_debug_info *opened = calloc(1, sizeof *opened);
    if (!opened)
        return ptrail_out_of_memory();
    opened->module = module;
    struct ptrail_error *error = begin_reading(opened, path);
    if (error)
        ptrail_debug_info_close(opened);
    else
        *info = opened;
    return error;
}

static void destroy_table(struct ptrail_line_table *table) {
    if (!table)
        return;
    free(table->functions.items);
    free(table->rows.items);
    free(table->scopes.items);
    free(table);
}

void ptrail_debug_info_close(struct ptrail_debug_info *info) {
    if (!info)
        return;
    for (size_t i = 0; i < info->tables.capacity; i++)
        destroy_table(info->tables.slots[i].value);
    ptrail_map_deinit(&info->tables);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    if (info->descriptor >= 0)
        close(info->descriptor);
    free(info);
}

/* Gives false for a row that names no line of any function. */
static bool read_row(const struct ptrail_line_table *table, const char *folder, Dwarf_Line *entry,
                     struct ptrail_line_row *row) {
    Dwarf_Addr address;
    int line, column;
    bool is_end, is_statement;
    const char *file = dwarf_linesrc(entry, NULL, NULL);
    if (!file || dwarf_lineaddr(entry, &address) || dwarf_lineno(entry, &line) ||
        dwarf_linecol(entry, &column) || dwarf_lineendsequence(entry, &is_end) ||
        dwarf_linebeginstatement(entry, &is_statement) || is_end || line <= 0 ||
        line > PTRAIL_LAST_LINE)
        return false;
    *row = (struct ptrail_line_row){address + table->module->bias, 0, (uint32_t)line,
                                    (uint32_t)column, is_statement};
    return ptrail_source_function_of(table, folder, file, row->line, &row->function);
}

static enum ptrail_line_style style_of(const struct ptrail_line_table *table) {
    enum ptrail_line_style style = PTRAIL_LINES_IN_ORDER;
    for (size_t i = 1; i < table->rows.count; i++) {
        const struct ptrail_line_row *row = &table->rows.items[i], *before = row - 1;
        if (!row->is_statement && before->is_statement && before->address == row->address)
            return PTRAIL_LINES_MARKED;
        if (!row->is_statement && before->line != row->line)
            style = PTRAIL_LINES_SCHEDULED;
    }
    return style;
}

/* GCC 12 marks no statements in templates, where all rows must then stand in for them. */
static void settle_styles(struct ptrail_line_table *table) {
    enum ptrail_line_style style = style_of(table);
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

static struct ptrail_error *read_rows(struct ptrail_line_table *table, Dwarf_Die *unit) {
    Dwarf_Lines *entries;
    size_t count;
    if (dwarf_getsrclines(unit, &entries, &count))
        return ptrail_fail("cannot read a line table of %s: %s", table->module->system_path,
                           dwarf_errmsg(-1));
    if (!PTRAIL_RESERVE(&table->rows, count))
        return ptrail_out_of_memory();
    const char *folder = ptrail_unit_folder(unit);
    for (size_t i = 0; i < count; i++) {
        struct ptrail_line_row *row = &table->rows.items[table->rows.count];
        if (!read_row(table, folder, dwarf_onesrcline(entries, i), row))
            continue;
        struct ptrail_source_function *function = &table->functions.items[row->function];
        function->last_line = PTRAIL_MAX(function->last_line, row->line);
        table->rows.count++;
    }
    settle_styles(table);
    return NULL;
}

/* dwarf_addrdie() needs .debug_aranges, which Clang leaves out. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit) {
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    for (Dwarf_CU *each = NULL; !dwarf_get_units(dwarf, each, &each, NULL, NULL, unit, NULL);)
        if (unit->addr && dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

struct lookup {
    struct ptrail_debug_info *info;
    uint64_t address;
    struct ptrail_line_table *table; /* is in `info` only if the lookup succeeds */
};

static struct ptrail_error *find_table(void *context) {
    struct lookup *lookup = context;
    struct ptrail_debug_info *info = lookup->info;
    Dwarf_Die unit;
    if (!find_unit(info->dwarf, lookup->address - info->module->bias, &unit) ||
        (lookup->table = ptrail_map_get(&info->tables, dwarf_dieoffset(&unit))))
        return NULL;
    if (!(lookup->table = calloc(1, sizeof *lookup->table)))
        return ptrail_out_of_memory();
    lookup->table->module = info->module;
    PTRAIL_TRY(ptrail_source_functions_read(lookup->table, &unit));
    PTRAIL_TRY(read_rows(lookup->table, &unit));
    bool is_kept = ptrail_map_put(&info->tables, dwarf_dieoffset(&unit), lookup->table);
    return is_kept ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_line_table_at(struct ptrail_debug_info *info, uint64_t address,
                                          const struct ptrail_line_table **table) {
    struct lookup lookup = {info, address};
    struct ptrail_error *error =
        info->dwarf ? ptrail_libdw_guard(info->dwarf, find_table, &lookup) : NULL;
    if (error)
        destroy_table(lookup.table);
    else
        *table = lookup.table;
    return error;
}

/* How well a function's bare name fits one as typed, with scopes or mangled: the longer the better.
 */
static size_t name_fit(const char *bare, const char *typed) {
    size_t length = strcspn(bare, "<");
    return typed && memmem(typed, strlen(typed), bare, length) ? length : 0;
}

const struct ptrail_source_function *
ptrail_line_table_function(const struct ptrail_line_table *table, uint64_t address,
                           const char *name) {
    const struct ptrail_source_function *best = NULL;
    for (size_t i = 0; i < table->scopes.count; i++) {
        const struct ptrail_line_scope *scope = &table->scopes.items[i];
        const struct ptrail_source_function *function = &table->functions.items[scope->function];
        if (scope->start <= address && address < scope->end &&
            (!best || name_fit(function->name, name) > name_fit(best->name, name)))
            best = function;
    }
    /* GCC does not say where a lambda is declared. */
    size_t rows = PTRAIL_COUNT_UP_TO(table->rows.items, table->rows.count, address, address);
    if (!best && rows && table->rows.items[rows - 1].address == address)
        best = &table->functions.items[table->rows.items[rows - 1].function];
    return best;
}
