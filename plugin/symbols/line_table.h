/* One compilation unit's line table, read with libdw.
 *
 * A debugger shows one line for each address. In optimised code several statements begin at one
 * address and most instructions begin none, so counting executions needs all of the table's rows.
 * Rows belong to a function by their place in the source, wherever its code was inlined. */
#ifndef PTRAIL_SYMBOLS_LINE_TABLE_H
#define PTRAIL_SYMBOLS_LINE_TABLE_H

#include "recording/recording.h"

/* How far a function's statement rows can be trusted. */
enum ptrail_line_style {
    PTRAIL_LINES_IN_ORDER,  /* not optimised: a row for each piece of a line */
    PTRAIL_LINES_MARKED,    /* optimised, with one row where each statement begins, as by GCC */
    PTRAIL_LINES_SCHEDULED, /* optimised, with rows for some of each statement's instructions */
};

struct ptrail_source_function {
    const char *name;               /* with no scope or parameters */
    const char *folder, *file;      /* `file` may be relative to `folder`, which may be empty */
    uint32_t first_line, last_line; /* of its name, and of its last row */
    enum ptrail_line_style style;
};

struct ptrail_line_row {
    uint64_t address;  /* at run time */
    uint32_t function; /* index in the table */
    uint32_t line, column;
    bool is_statement;
};

/* A stretch of the code of one copy of a function. */
struct ptrail_line_scope {
    uint64_t start, end;
    uint32_t function;
};

struct ptrail_line_table {
    const struct ptrail_module *module;

    PTRAIL_ARRAY(struct ptrail_source_function) functions; /* by file, then line */
    PTRAIL_ARRAY(struct ptrail_line_row) rows;             /* by address, then as they run */
    PTRAIL_ARRAY(struct ptrail_line_scope) scopes;         /* outer ones first */
};

/* One module's debug information, and the tables read from it so far. */
struct ptrail_debug_info;

/* `path` is the module's own file, or a separate one with its debug information. */
struct ptrail_error *ptrail_debug_info_open(const struct ptrail_module *module, const char *path,
                                            struct ptrail_debug_info **info);
void ptrail_debug_info_close(struct ptrail_debug_info *info);

/* The table for a run-time address, or null if there is none. It lives as long as `info`. */
struct ptrail_error *ptrail_line_table_at(struct ptrail_debug_info *info, uint64_t address,
                                          const struct ptrail_line_table **table);

/* Of the functions whose code holds `address`, inlined or not, the one that `name` means. With no
 * name or no match it is the outermost. Gives null if there is none. */
const struct ptrail_source_function *
ptrail_line_table_function(const struct ptrail_line_table *table, uint64_t address,
                           const char *name);

#endif
