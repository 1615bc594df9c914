/* The part of reading a line table that finds which lines each function covers.
 *
 * DWARF says only where a function begins, so one is taken to reach to the next in its file.
 * Lambdas and other functions inside a function count as part of it. */
#ifndef PTRAIL_SYMBOLS_SOURCE_FUNCTIONS_H
#define PTRAIL_SYMBOLS_SOURCE_FUNCTIONS_H

#include "symbols/line_table.h"

#include <elfutils/libdw.h>

/* Rows beyond it are ignored, which bounds the tables that have an entry for each line. */
enum { PTRAIL_LAST_LINE = 1 << 22 };

/* Fills in the table's functions and scopes. */
struct ptrail_error *ptrail_source_functions_read(struct ptrail_line_table *table, Dwarf_Die *unit);

/* What the unit's relative paths start from; may be empty. */
const char *ptrail_unit_folder(Dwarf_Die *unit);

/* The index of the function that a line belongs to. Gives false if there is none. */
bool ptrail_source_function_of(const struct ptrail_line_table *table, const char *folder,
                               const char *file, uint32_t line, uint32_t *index);

#endif
