#include "symbols/source_functions.h"

#include "symbols/libdw_guard.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ORIGIN_HOPS = 16 };

/* The entries that one outermost function's entry holds. */
struct extent {
    uint64_t first_offset, last_offset;
};

struct survey {
    struct ptrail_line_table *table;
    Dwarf_Die *unit;
    PTRAIL_ARRAY(Dwarf_Die) copies; /* of functions, inlined or not */
    PTRAIL_ARRAY(struct extent) extents;
    PTRAIL_ARRAY(Dwarf_Die) path;
};

const char *ptrail_unit_folder(Dwarf_Die *unit) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
    return folder ? folder : "";
}

static bool note_entry(struct survey *survey, Dwarf_Die *entry, size_t *function_depth) {
    int tag = dwarf_tag(entry);
    bool is_copy = tag == DW_TAG_inlined_subroutine ||
                   (tag == DW_TAG_subprogram && !dwarf_hasattr(entry, DW_AT_declaration));
    uint64_t offset = dwarf_dieoffset(entry);
    if (*function_depth && survey->path.count > *function_depth) {
        survey->extents.items[survey->extents.count - 1].last_offset = offset;
    } else {
        *function_depth = is_copy ? survey->path.count : 0;
        if (is_copy && !PTRAIL_PUSH(&survey->extents, (struct extent){offset, offset}))
            return false;
    }
    return !is_copy || PTRAIL_PUSH(&survey->copies, *entry);
}

static bool survey_entries(struct survey *survey) {
    size_t function_depth = 0;
    for (Dwarf_Die entry = *survey->unit;;) {
        if (!PTRAIL_PUSH(&survey->path, entry) || !note_entry(survey, &entry, &function_depth))
            return false;
        if (!dwarf_child(&survey->path.items[survey->path.count - 1], &entry))
            continue;
        do {
            if (!--survey->path.count)
                return true;
        } while (dwarf_siblingof(&survey->path.items[survey->path.count], &entry));
    }
}

/* Whether the function that `copy` is a copy of was declared inside another. */
static bool is_nested(const struct survey *survey, Dwarf_Die *copy) {
    Dwarf_Die origin = *copy;
    Dwarf_Attribute link;
    for (int hop = 0; hop < MOST_ORIGIN_HOPS; hop++)
        if (!(dwarf_attr(&origin, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&origin, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &origin))
            break;
    uint64_t offset = dwarf_dieoffset(&origin);
    const struct extent *extents = survey->extents.items;
    size_t before = PTRAIL_COUNT_UP_TO(extents, survey->extents.count, first_offset, offset - 1);
    return origin.cu == copy->cu && before && offset <= extents[before - 1].last_offset;
}

/* dwarf_decl_file() takes DWARF 5's file 0, which Clang uses, for none before elfutils 0.189. */
static const char *declaring_file(Dwarf_Die *copy, const char **folder) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(copy, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    *folder = ptrail_unit_folder(&unit);
    return dwarf_filesrc(files, index, NULL, NULL);
}

/* libdw gives a path in full or from the unit's folder, and may give one file both ways. */
static const char *within_folder(const char *folder, const char *file) {
    size_t length = strlen(folder);
    return length && !strncmp(file, folder, length) && file[length] == '/' ? file + length + 1
                                                                           : file;
}

static bool describe(Dwarf_Die *copy, struct ptrail_source_function *function) {
    int line;
    const char *file = declaring_file(copy, &function->folder);
    const char *name = dwarf_diename(copy);
    if (!file || dwarf_decl_line(copy, &line) || line <= 0 || line > PTRAIL_LAST_LINE)
        return false;
    function->name = name ? name : "";
    function->file = within_folder(function->folder, file);
    function->first_line = function->last_line = (uint32_t)line;
    return true;
}

static int compare_places(const void *left, const void *right) {
    const struct ptrail_source_function *a = left, *b = right;
    int order = strcmp(a->file, b->file);
    return order ? order : (a->first_line > b->first_line) - (a->first_line < b->first_line);
}

bool ptrail_source_function_of(const struct ptrail_line_table *table, const char *folder,
                               const char *file, uint32_t line, uint32_t *index) {
    struct ptrail_source_function place = {.file = within_folder(folder, file), .first_line = line};
    size_t low = 0;
    for (size_t high = table->functions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_places(&table->functions.items[middle], &place) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = (uint32_t)low - 1;
    return low && !strcmp(table->functions.items[*index].file, place.file);
}

static bool list_functions(const struct survey *survey) {
    struct ptrail_line_table *table = survey->table;
    if (!PTRAIL_RESERVE(&table->functions, survey->copies.count))
        return false;
    struct ptrail_source_function *functions = table->functions.items;
    size_t count = 0;
    for (size_t i = 0; i < survey->copies.count; i++)
        count += !is_nested(survey, &survey->copies.items[i]) &&
                 describe(&survey->copies.items[i], &functions[count]);
    qsort(functions, count, sizeof *functions, compare_places);
    for (size_t i = 0; i < count; i++)
        if (!i || compare_places(&functions[table->functions.count - 1], &functions[i]))
            functions[table->functions.count++] = functions[i];
    return true;
}

static bool list_scopes(struct ptrail_line_table *table, Dwarf_Die *copy) {
    struct ptrail_source_function function;
    uint32_t index;
    if (!describe(copy, &function) ||
        !ptrail_source_function_of(table, "", function.file, function.first_line, &index))
        return true;
    uint64_t bias = table->module->bias;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(copy, next, &base, &start, &end)) > 0;)
        if (!PTRAIL_PUSH(&table->scopes,
                         (struct ptrail_line_scope){start + bias, end + bias, index}))
            return false;
    return true;
}

static struct ptrail_error *survey_unit(void *context) {
    struct survey *survey = context;
    bool done = survey_entries(survey) && list_functions(survey);
    for (size_t i = 0; done && i < survey->copies.count; i++)
        done = list_scopes(survey->table, &survey->copies.items[i]);
    return done ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_source_functions_read(struct ptrail_line_table *table,
                                                  Dwarf_Die *unit) {
    Dwarf_Die split;
    uint8_t type;
    if (!dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
        type == DW_UT_skeleton && split.addr)
        unit = &split;
    struct survey survey = {table, unit};
    struct ptrail_error *error =
        ptrail_libdw_guard(dwarf_cu_getdwarf(unit->cu), survey_unit, &survey);
    free(survey.copies.items);
    free(survey.extents.items);
    free(survey.path.items);
    return error;
}
