/* Writing a recording as a bundle that needs no file outside its folder. */
#ifndef PTRAIL_RECORDING_BUNDLE_SAVE_H
#define PTRAIL_RECORDING_BUNDLE_SAVE_H

#include "recording/recording.h"

struct ptrail_save_options {
    /* Leave out the context switches, and the CPUs, that concern only other processes. */
    bool compact;
    struct ptrail_progress progress;
};

/* Writes nothing outside `folder`, and after a failure the files in it are as they were. `options`
 * may be null. So may `description_path`, which receives an absolute path to free(). */
struct ptrail_error *ptrail_recording_save(const struct ptrail_recording *recording,
                                           const char *folder,
                                           const struct ptrail_save_options *options,
                                           char **description_path);

#endif
