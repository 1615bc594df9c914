/* Reading a recording from the files that users have. */
#ifndef PTRAIL_RECORDING_LOAD_H
#define PTRAIL_RECORDING_LOAD_H

#include "recording/recording.h"

struct ptrail_load_options {
    /* Folders in which to look for modules that are not where the recording says. */
    const char *const *search_paths;
    size_t search_path_count;
    struct ptrail_progress progress;
};

/* `path` names a bundle's description or folder, or a perf.data file. `options` may be null. */
struct ptrail_error *ptrail_recording_load(const char *path,
                                           const struct ptrail_load_options *options,
                                           struct ptrail_recording **recording);

/* What `trace schema` prints: the keys of a bundle's description. */
const char *ptrail_bundle_schema(void);

#endif
