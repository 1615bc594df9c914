/* libdw exits the process when it runs out of memory, unless its handler jumps away. */
#ifndef PTRAIL_BASE_LIBDW_GUARD_H
#define PTRAIL_BASE_LIBDW_GUARD_H

#include "base/error.h"

#include <elfutils/libdw.h>

/* Runs `work`, which uses `dwarf`, and gives an error if libdw runs out of memory. `work` is then
 * cut short, so what it allocates must be reachable from `context`. Guards may nest. */
struct ptrail_error *ptrail_libdw_guard(Dwarf *dwarf, struct ptrail_error *(*work)(void *context),
                                        void *context);

#endif
