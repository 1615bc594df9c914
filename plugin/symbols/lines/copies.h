/* The two ways to find a unit's functions and their copies. */
#ifndef PTRAIL_SYMBOLS_LINES_COPIES_H
#define PTRAIL_SYMBOLS_LINES_COPIES_H

#include "symbols/lines/debug_info.h"
#include "symbols/lines/unit.h"

#include <elfutils/libdw.h>

/* What the relative paths of a unit's entry start from; may be empty. */
const char *ptrail_dwarf_folder(Dwarf_Die *entry);

/* Adds all of them from the unit's entry. */
struct ptrail_error *ptrail_read_dwarf_copies(struct ptrail_unit *unit, Dwarf_Die *entry,
                                              uint64_t bias);

/* Adds the wanted ones that the unit's rows cover, by asking the debugger. Their names are put in
 * `arena`. */
struct ptrail_error *ptrail_ask_for_copies(struct ptrail_unit *unit,
                                           const struct ptrail_wanted_functions *wanted,
                                           struct ptrail_arena *arena);

#endif
