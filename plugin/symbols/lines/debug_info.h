/* One module's debug information, read with libdw, and the line tables made from it so far. */
#ifndef PTRAIL_SYMBOLS_LINES_DEBUG_INFO_H
#define PTRAIL_SYMBOLS_LINES_DEBUG_INFO_H

#include "symbols/lines/line_table.h"
#include "symbols/place.h"

#include <elfutils/libdw.h>

struct ptrail_debug_info;

/* The functions whose lines are wanted, by a run-time address in each.
 *
 * libdw cannot always say which function an address is in: it may not read a .dwp package, and
 * some builds do not say where their functions are declared. The debugger is asked then. That is
 * slow, so such a table has only the lines of these functions and of what is inlined into them. */
struct ptrail_wanted_functions {
    const uint64_t *addresses;
    size_t count;
    const struct ptrail_space *space; /* one that holds the module */
    struct ptrail_source_reader source;
};

/* `path` is the module's own file, or a separate one with its debug information. `wanted` is
 * copied, and its addresses must outlive `info`. It may be null if no table will be asked for. */
struct ptrail_error *ptrail_debug_info_open(const struct ptrail_module *module, const char *path,
                                            const struct ptrail_wanted_functions *wanted,
                                            struct ptrail_debug_info **info);
void ptrail_debug_info_close(struct ptrail_debug_info *info);

/* Both live as long as `info`. The second is null if the file has no debug information. */
Elf *ptrail_debug_info_elf(const struct ptrail_debug_info *info);
Dwarf *ptrail_debug_info_dwarf(const struct ptrail_debug_info *info);

/* The compilation unit that holds one of the file's own addresses. Gives false if none does. */
bool ptrail_dwarf_find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit);

/* The table for a wanted address, or null if there is none. It lives as long as `info`. */
struct ptrail_error *ptrail_line_table_at(struct ptrail_debug_info *info, uint64_t address,
                                          const struct ptrail_line_table **table);

#endif
