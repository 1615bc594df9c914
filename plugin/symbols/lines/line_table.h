/* One compilation unit's line table.
 *
 * A debugger shows one line for each address. In optimised code several statements begin at one
 * address and most instructions begin none, so counting executions needs all of the table's rows.
 * Rows belong to a function by their place in the source, wherever its code was inlined. */
#ifndef PTRAIL_SYMBOLS_LINES_LINE_TABLE_H
#define PTRAIL_SYMBOLS_LINES_LINE_TABLE_H

#include "recording/recording.h"

/* How far a function's statement rows can be trusted. */
enum ptrail_line_style {
    PTRAIL_LINES_IN_ORDER,  /* not optimised: a row for each part of a line */
    PTRAIL_LINES_MARKED,    /* optimised, with one row where each statement begins, as by GCC */
    PTRAIL_LINES_SCHEDULED, /* optimised, with rows for some of each statement's instructions */
};

struct ptrail_source_function {
    const char *name;               /* with no scope or parameters */
    const char *folder, *file;      /* `file` may be relative to `folder`, which may be empty */
    uint32_t first_line, last_line; /* of its name, and of its last row */
    enum ptrail_line_style style;
    bool is_estimate; /* its statements are not marked, and may have been moved or merged */
};

struct ptrail_line_row {
    uint64_t address;  /* at run time */
    uint32_t function; /* index in the table */
    uint32_t line, column;
    bool is_statement;
    /* If not 0, the row stands for an inlined call, whose first range has this many bytes. */
    uint32_t call_size;
};

/* A range of the code of one copy of a function. */
struct ptrail_line_scope {
    uint64_t start, end;
    uint32_t function;
    const char *name; /* its own, even if it counts as part of another function */
};

struct ptrail_line_table {
    const struct ptrail_module *module;

    PTRAIL_ARRAY(struct ptrail_source_function) functions; /* by file, then line */
    PTRAIL_ARRAY(struct ptrail_line_row) rows;             /* by address, then as they run */
    PTRAIL_ARRAY(struct ptrail_line_scope) scopes;         /* outer ones first */
};

struct ptrail_unit;

/* The table borrows the unit's strings. */
struct ptrail_error *ptrail_line_table_create(const struct ptrail_module *module,
                                              const struct ptrail_unit *unit,
                                              struct ptrail_line_table **table);
void ptrail_line_table_destroy(struct ptrail_line_table *table);

/* Of the functions whose code holds `address`, inlined or not, the one that `name` means. With no
 * name or no match it is the outermost. Gives null if there is none. */
const struct ptrail_source_function *
ptrail_line_table_function(const struct ptrail_line_table *table, uint64_t address,
                           const char *name);

/* The function that covers a line, or null. Of several files with one name, it takes
 * the one whose path ends most like `file`. */
const struct ptrail_source_function *
ptrail_line_table_function_at(const struct ptrail_line_table *table, const char *file,
                              uint32_t line);

#endif
