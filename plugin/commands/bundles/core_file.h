/* A debugger shows threads only for a process, and a core file is the one way to give it a process
 * that is not running. These cores hold only threads: no memory, and no real ids or registers. */
#ifndef PTRAIL_COMMANDS_BUNDLES_CORE_FILE_H
#define PTRAIL_COMMANDS_BUNDLES_CORE_FILE_H

#include "base/arena.h"
#include "base/error.h"

/* Writes a temporary file, which the caller removes. `path` lives in `arena`. */
struct ptrail_error *ptrail_core_file_create(size_t thread_count, bool is_32_bit,
                                             struct ptrail_arena *arena, const char **path);

#endif
