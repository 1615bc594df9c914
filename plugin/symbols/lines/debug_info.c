#include "symbols/lines/debug_info.h"

#include "base/libdw_guard.h"
#include "base/map.h"
#include "symbols/lines/copies.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ptrail_debug_info {
    const struct ptrail_module *module;
    struct ptrail_wanted_functions wanted;
    struct ptrail_arena names;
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
                                            const struct ptrail_wanted_functions *wanted,
                                            struct ptrail_debug_info **info) {
    struct ptrail_debug_info *opened = calloc(1, sizeof *opened);
    if (!opened)
        return ptrail_out_of_memory();
    opened->module = module;
    if (wanted)
        opened->wanted = *wanted;
    struct ptrail_error *error = begin_reading(opened, path);
    if (error)
        ptrail_debug_info_close(opened);
    else
        *info = opened;
    return error;
}

void ptrail_debug_info_close(struct ptrail_debug_info *info) {
    if (!info)
        return;
    for (size_t i = 0; i < info->tables.capacity; i++)
        ptrail_line_table_destroy(info->tables.slots[i].value);
    ptrail_map_deinit(&info->tables);
    ptrail_arena_deinit(&info->names);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    if (info->descriptor >= 0)
        close(info->descriptor);
    free(info);
}

Elf *ptrail_debug_info_elf(const struct ptrail_debug_info *info) {
    return info->elf;
}

Dwarf *ptrail_debug_info_dwarf(const struct ptrail_debug_info *info) {
    return info->dwarf;
}

/* Gives false for a row that names no line. */
static bool read_row(const char *folder, Dwarf_Line *entry, struct ptrail_unit_row *row) {
    int line, column;
    bool is_end;
    const char *file = dwarf_linesrc(entry, NULL, NULL);
    if (!file || dwarf_lineno(entry, &line) || dwarf_linecol(entry, &column) ||
        dwarf_lineendsequence(entry, &is_end) ||
        dwarf_linebeginstatement(entry, &row->is_statement) || is_end || line <= 0 ||
        line > PTRAIL_LAST_LINE)
        return false;
    row->file = ptrail_unit_path(folder, file);
    row->line = (uint32_t)line;
    row->column = (uint32_t)column;
    return true;
}

/* The rows of functions that the linker dropped lie in a heap from address 0 on. */
static Dwarf_Addr lowest_address(Dwarf_Die *entry) {
    Dwarf_Addr lowest = 0, base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        if (start > 1 && (!lowest || start < lowest))
            lowest = start;
    return lowest;
}

static struct ptrail_error *read_rows(const struct ptrail_module *module, Dwarf_Die *entry,
                                      struct ptrail_unit *unit) {
    Dwarf_Lines *rows;
    Dwarf_Files *files;
    size_t row_count, file_count;
    if (dwarf_getsrclines(entry, &rows, &row_count) ||
        dwarf_getsrcfiles(entry, &files, &file_count))
        return ptrail_fail("cannot read a line table of %s: %s", module->system_path,
                           dwarf_errmsg(-1));
    if (!PTRAIL_RESERVE(&unit->rows, row_count) || !PTRAIL_RESERVE(&unit->files, file_count))
        return ptrail_out_of_memory();
    unit->folder = ptrail_dwarf_folder(entry);
    for (size_t i = 0; i < file_count; i++) {
        const char *file = dwarf_filesrc(files, i, NULL, NULL);
        if (file)
            unit->files.items[unit->files.count++] = ptrail_unit_path(unit->folder, file);
    }
    Dwarf_Addr lowest = lowest_address(entry);
    for (size_t i = 0; i < row_count; i++) {
        Dwarf_Addr address, next;
        struct ptrail_unit_row row;
        if (dwarf_lineaddr(dwarf_onesrcline(rows, i), &address) || address < lowest ||
            !read_row(unit->folder, dwarf_onesrcline(rows, i), &row))
            continue;
        row.address = address + module->bias;
        row.has_code = dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &next) || next != address;
        unit->rows.items[unit->rows.count++] = row;
    }
    return NULL;
}

/* dwarf_addrdie() needs .debug_aranges, which Clang leaves out. */
bool ptrail_dwarf_find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit) {
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    for (Dwarf_CU *each = NULL; !dwarf_get_units(dwarf, each, &each, NULL, NULL, unit, NULL);)
        if (unit->addr && dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static bool has_declarations(const struct ptrail_unit *unit) {
    for (size_t i = 0; i < unit->copies.count; i++)
        if (unit->copies.items[i].file)
            return true;
    return false;
}

struct lookup {
    struct ptrail_debug_info *info;
    uint64_t address;
    struct ptrail_unit unit;
    struct ptrail_line_table *table; /* is in `info` only if the lookup succeeds */
};

static struct ptrail_error *find_table(void *context) {
    struct lookup *lookup = context;
    struct ptrail_debug_info *info = lookup->info;
    struct ptrail_unit *unit = &lookup->unit;
    Dwarf_Die entry;
    if (!ptrail_dwarf_find_unit(info->dwarf, lookup->address - info->module->bias, &entry) ||
        (lookup->table = ptrail_map_get(&info->tables, dwarf_dieoffset(&entry))))
        return NULL;
    PTRAIL_TRY(read_rows(info->module, &entry, unit));
    PTRAIL_TRY(ptrail_read_dwarf_copies(unit, &entry, info->module->bias));
    if (!has_declarations(unit)) {
        unit->copies.count = unit->ranges.count = 0;
        unit->declarations_suffice = false;
        PTRAIL_TRY(ptrail_ask_for_copies(unit, &info->wanted, &info->names));
    }
    PTRAIL_TRY(ptrail_line_table_create(info->module, unit, &lookup->table));
    bool is_kept = ptrail_map_put(&info->tables, dwarf_dieoffset(&entry), lookup->table);
    return is_kept ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_line_table_at(struct ptrail_debug_info *info, uint64_t address,
                                          const struct ptrail_line_table **table) {
    struct lookup lookup = {info, address};
    struct ptrail_error *error =
        info->dwarf ? ptrail_libdw_guard(info->dwarf, find_table, &lookup) : NULL;
    if (error)
        ptrail_line_table_destroy(lookup.table);
    else
        *table = lookup.table;
    free(lookup.unit.files.items);
    free(lookup.unit.rows.items);
    free(lookup.unit.copies.items);
    free(lookup.unit.ranges.items);
    return error;
}
