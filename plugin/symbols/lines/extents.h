/* Which lines of the source each function covers.
 *
 * Debug information says at most where a function begins, so its end is taken from the lines of its
 * code. A lambda, a closure or any other function inside a function counts as part of it. */
#ifndef PTRAIL_SYMBOLS_LINES_EXTENTS_H
#define PTRAIL_SYMBOLS_LINES_EXTENTS_H

#include "symbols/lines/line_table.h"
#include "symbols/lines/unit.h"

/* Fills in the table's functions and scopes. Gives false if memory runs out. */
bool ptrail_find_extents(struct ptrail_line_table *table, const struct ptrail_unit *unit);

/* The index of the function that a row belongs to. Gives false if there is none. */
bool ptrail_function_of_row(const struct ptrail_line_table *table, const struct ptrail_unit *unit,
                            const struct ptrail_unit_row *row, uint32_t *index);

#endif
