/* What the parts of saving share: a description that grows, and the files that it names.
 *
 * The first failure is kept in `error`, and what follows it does no harm, so callers need not check
 * each step.  */
#ifndef PTRAIL_RECORDING_BUNDLE_SAVER_H
#define PTRAIL_RECORDING_BUNDLE_SAVER_H

#include "base/json_writer.h"
#include "base/map.h"
#include "recording/bundle/staging.h"
#include "recording/recording.h"

struct ptrail_saver {
    const struct ptrail_recording *recording;
    struct ptrail_error *error;
    struct ptrail_writer text;
    struct ptrail_json json; /* writes to `text` */
    struct ptrail_arena arena;
    struct ptrail_staging staging;
    struct ptrail_map paths; /* from a path's hash to its data, or to the saver if a folder */
    struct ptrail_map module_files; /* from a module's index to its path in the bundle */
    unsigned clash_count;
};

/* Keeps `error` if it is the first. Tells whether all is still well. */
bool ptrail_saver_check(struct ptrail_saver *saver, struct ptrail_error *error);
/* The same for the result of an allocation. */
bool ptrail_saver_has(struct ptrail_saver *saver, bool allocated);

void ptrail_saver_hex(struct ptrail_saver *saver, const char *key, uint64_t number);

/* Stages `data`, or an empty file for null, in the folder `top` under a safe and unique name that
 * is much like `name`. Gives that path. */
const char *ptrail_saver_file(struct ptrail_saver *saver, const char *top, const char *name,
                              struct ptrail_data *data);

/* Adds the keys for a process's modules and its code over time. */
void ptrail_saver_code(struct ptrail_saver *saver, const struct ptrail_process *process);
void ptrail_saver_kernel_code(struct ptrail_saver *saver, const struct ptrail_process *process);

#endif
