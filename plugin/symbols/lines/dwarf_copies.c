#include "base/libdw_guard.h"
#include "symbols/lines/copies.h"

#include <dwarf.h>
#include <stdlib.h>

enum { MOST_ORIGIN_HOPS = 16 };

/* The entries that one outermost function's entry holds. */
struct body {
    uint64_t first_offset, last_offset;
};

struct ancestor {
    Dwarf_Die entry;
    uint32_t copy; /* the innermost that holds it, or PTRAIL_NO_COPY */
};

struct scan {
    struct ptrail_unit *unit;
    Dwarf_Die *root;
    uint64_t bias;
    PTRAIL_ARRAY(Dwarf_Die) entries; /* one for each of the unit's copies */
    PTRAIL_ARRAY(struct body) bodies;
    PTRAIL_ARRAY(struct ancestor) path;
};

const char *ptrail_dwarf_folder(Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_comp_dir, &attribute));
    return folder ? folder : "";
}

static bool enter_entry(struct scan *scan, Dwarf_Die *entry) {
    int tag = dwarf_tag(entry);
    bool is_inlined = tag == DW_TAG_inlined_subroutine;
    bool is_copy =
        is_inlined || (tag == DW_TAG_subprogram && !dwarf_hasattr(entry, DW_AT_declaration));
    uint32_t outer =
        scan->path.count ? scan->path.items[scan->path.count - 1].copy : PTRAIL_NO_COPY;
    uint64_t offset = dwarf_dieoffset(entry);
    if (outer != PTRAIL_NO_COPY)
        scan->bodies.items[scan->bodies.count - 1].last_offset = offset;
    else if (is_copy && !PTRAIL_PUSH(&scan->bodies, (struct body){offset, offset}))
        return false;
    struct ptrail_function_copy copy = {.caller = is_inlined ? outer : PTRAIL_NO_COPY};
    struct ancestor ancestor = {*entry, is_copy ? (uint32_t)scan->entries.count : outer};
    return PTRAIL_PUSH(&scan->path, ancestor) &&
           (!is_copy ||
            (PTRAIL_PUSH(&scan->entries, *entry) && PTRAIL_PUSH(&scan->unit->copies, copy)));
}

static bool scan_entries(struct scan *scan) {
    for (Dwarf_Die entry = *scan->root;;) {
        if (!enter_entry(scan, &entry))
            return false;
        if (!dwarf_child(&scan->path.items[scan->path.count - 1].entry, &entry))
            continue;
        do {
            if (!--scan->path.count)
                return true;
        } while (dwarf_siblingof(&scan->path.items[scan->path.count].entry, &entry));
    }
}

/* Whether the function that `copy` is a copy of was declared inside another. */
static bool is_nested(const struct scan *scan, Dwarf_Die *copy) {
    Dwarf_Die origin = *copy;
    Dwarf_Attribute link;
    for (int hop = 0; hop < MOST_ORIGIN_HOPS; hop++)
        if (!(dwarf_attr(&origin, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&origin, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &origin))
            break;
    uint64_t offset = dwarf_dieoffset(&origin);
    const struct body *bodies = scan->bodies.items;
    size_t before = PTRAIL_COUNT_UP_TO(bodies, scan->bodies.count, first_offset, offset - 1);
    return origin.cu == copy->cu && before && offset <= bodies[before - 1].last_offset;
}

static uint32_t read_number(Dwarf_Die *copy, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    bool is_known = !dwarf_formudata(dwarf_attr_integrate(copy, name, &attribute), &value);
    return is_known && value <= PTRAIL_LAST_LINE ? (uint32_t)value : 0;
}

/* dwarf_decl_file() takes DWARF 5's file 0, which Clang uses, for none before elfutils 0.189. */
static const char *read_file(Dwarf_Die *copy, unsigned name, const char **folder) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(copy, name, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    const char *file = dwarf_filesrc(files, index, NULL, NULL);
    *folder = ptrail_dwarf_folder(&unit);
    return file ? ptrail_unit_path(*folder, file) : NULL;
}

static bool read_copy(const struct scan *scan, uint32_t index) {
    Dwarf_Die *entry = &scan->entries.items[index];
    struct ptrail_function_copy *copy = &scan->unit->copies.items[index];
    const char *name = dwarf_diename(entry), *folder;
    copy->name = name ? name : "";
    copy->folder = scan->unit->folder;
    copy->is_nested = is_nested(scan, entry);
    if ((copy->line = read_number(entry, DW_AT_decl_line)))
        copy->file = read_file(entry, DW_AT_decl_file, &copy->folder);

    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        struct ptrail_copy_range range = {start + scan->bias, end + scan->bias, index};
        if (!PTRAIL_PUSH(&scan->unit->ranges, range))
            return false;
        if (!copy->entry_end && start < end) {
            copy->call.address = range.start;
            copy->entry_end = range.end;
        }
    }
    if (copy->entry_end && (copy->call.line = read_number(entry, DW_AT_call_line))) {
        copy->call.file = read_file(entry, DW_AT_call_file, &folder);
        copy->call.column = read_number(entry, DW_AT_call_column);
    }
    return true;
}

static bool is_c_or_c_plus_plus(int language) {
    enum { C_PLUS_PLUS_17 = 0x2a, C_PLUS_PLUS_20, C17 }; /* newer than some dwarf.h */
    static const int languages[] = {DW_LANG_C89,
                                    DW_LANG_C,
                                    DW_LANG_C99,
                                    DW_LANG_C11,
                                    C17,
                                    DW_LANG_C_plus_plus,
                                    DW_LANG_C_plus_plus_03,
                                    DW_LANG_C_plus_plus_11,
                                    DW_LANG_C_plus_plus_14,
                                    C_PLUS_PLUS_17,
                                    C_PLUS_PLUS_20};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(languages); i++)
        if (languages[i] == language)
            return true;
    return false;
}

/* Clang describes call sites only when it optimises. GCC always does. */
static bool is_optimised_by_clang(const struct scan *scan) {
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr(scan->root, DW_AT_producer, &attribute));
    for (size_t i = 0; producer && strstr(producer, "clang") && i < scan->entries.count; i++)
        if (dwarf_hasattr(&scan->entries.items[i], DW_AT_call_all_calls) ||
            dwarf_hasattr(&scan->entries.items[i], DW_AT_GNU_all_call_sites))
            return true;
    return false;
}

static struct ptrail_error *scan_unit(void *context) {
    struct scan *scan = context;
    bool done = scan_entries(scan);
    for (uint32_t i = 0; done && i < scan->entries.count; i++)
        done = read_copy(scan, i);
    scan->unit->declarations_suffice = is_c_or_c_plus_plus(dwarf_srclang(scan->root));
    scan->unit->may_be_optimised =
        scan->entries.count && (!scan->unit->declarations_suffice || is_optimised_by_clang(scan));
    return done ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_read_dwarf_copies(struct ptrail_unit *unit, Dwarf_Die *entry,
                                              uint64_t bias) {
    Dwarf_Die split;
    uint8_t type;
    if (!dwarf_cu_info(entry->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
        type == DW_UT_skeleton && split.addr)
        entry = &split;
    struct scan scan = {unit, entry, bias};
    struct ptrail_error *error = ptrail_libdw_guard(dwarf_cu_getdwarf(entry->cu), scan_unit, &scan);
    free(scan.entries.items);
    free(scan.bodies.items);
    free(scan.path.items);
    return error;
}
