/* What debug information says of one compilation unit, before a line table is made from it. */
#ifndef PTRAIL_SYMBOLS_LINES_UNIT_H
#define PTRAIL_SYMBOLS_LINES_UNIT_H

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

/* Lines beyond it are ignored, which bounds the tables that have an entry for each line. */
enum { PTRAIL_LAST_LINE = 1 << 22 };

#define PTRAIL_NO_COPY UINT32_MAX

/* Addresses are those of run time, and files are named as by ptrail_unit_path(). */
struct ptrail_unit_row {
    uint64_t address;
    const char *file;
    uint32_t line, column;
    bool is_statement;
    bool has_code; /* it is the last row at its address */
};

/* A function's code in one place, inlined or not. */
struct ptrail_function_copy {
    const char *name;          /* with no scope or parameters */
    const char *folder, *file; /* where it is declared; `file` is null if that is unknown */
    uint32_t line;
    bool is_nested; /* it is declared inside another function */

    uint32_t caller;             /* the earlier copy that it is inlined into, or PTRAIL_NO_COPY */
    struct ptrail_unit_row call; /* where that calls it, and its entry; `file` is null if unknown */
    uint64_t entry_end;          /* of the range that holds the entry */
};

struct ptrail_copy_range {
    uint64_t start, end;
    uint32_t copy;
};

struct ptrail_unit {
    const char *folder; /* what relative paths start from; may be empty */
    /* In C and C++, whatever is declared inside a function is marked so. Any other declaration
     * then shows that the function before it has ended. */
    bool declarations_suffice;
    bool may_be_optimised; /* even if its rows do not show it */
    PTRAIL_ARRAY(const char *) files;
    PTRAIL_ARRAY(struct ptrail_unit_row) rows; /* by address, then as they run */
    PTRAIL_ARRAY(struct ptrail_function_copy) copies;
    PTRAIL_ARRAY(struct ptrail_copy_range) ranges; /* each after those that hold it */
};

/* libdw gives a path in full or from the unit's folder, and may give one file both ways. */
static inline const char *ptrail_unit_path(const char *folder, const char *file) {
    size_t length = strlen(folder);
    return length && !strncmp(file, folder, length) && file[length] == '/' ? file + length + 1
                                                                           : file;
}

/* How many bytes two paths share at their ends. The debugger tidies paths and libdw does not, so
 * the most alike is taken for the same. */
static inline size_t ptrail_common_ending(const char *one, const char *other) {
    size_t one_end = strlen(one), other_end = strlen(other), same = 0;
    while (same < one_end && same < other_end &&
           one[one_end - 1 - same] == other[other_end - 1 - same])
        same++;
    return same;
}

#endif
