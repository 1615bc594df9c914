/* Reading the files that name generated code and the kernel's.
 *
 * A trace is of use without names, so a bad file gives only a warning, and no table. */
#ifndef PTRAIL_RECORDING_SYMBOL_FILES_H
#define PTRAIL_RECORDING_SYMBOL_FILES_H

#include "recording/builder.h"

#include <time.h>

#define PTRAIL_PERF_MAP_FOLDER "/tmp"

/* When a process ran, by the wall clock. Process ids are used again, and old maps stay behind. */
struct ptrail_lifetime {
    time_t began_at;
    time_t seen_at; /* after this, its id may have been another's; 0 if it is known not to */
    bool has_ended; /* by then, so that it cannot have written to its map any later */
};

/* When the process that has this id now was started; 0 if there is none. */
time_t ptrail_process_start_time(uint64_t pid);

/* Reads the perf-<pid>.map in `folder`, if it belongs to this user or root, and to `lifetime`. Sets
 * `*symbols` to null, with no warning, if there is no such file. */
struct ptrail_error *ptrail_perf_map_read(struct ptrail_builder *builder, const char *folder,
                                          uint64_t pid, struct ptrail_lifetime lifetime,
                                          const struct ptrail_symbols **symbols);
/* For a live process of this machine, once all its code is added: names its generated code. */
struct ptrail_error *ptrail_perf_map_apply(struct ptrail_builder *builder, size_t process,
                                           time_t began_at);

struct ptrail_error *ptrail_kallsyms_read(struct ptrail_builder *builder, const char *path,
                                          const struct ptrail_symbols **symbols);

#endif
