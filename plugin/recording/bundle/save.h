/* Writing a recording as a bundle that needs no file outside its folder. */
#ifndef PTRAIL_RECORDING_BUNDLE_SAVE_H
#define PTRAIL_RECORDING_BUNDLE_SAVE_H

#include "recording/recording.h"

struct ptrail_save_options {
    /* Leave out the context switches, and the CPUs, that concern only other processes. */
    bool compact;
    bool with_values; /* keep the program's registers and memory, if the recording has them */
    struct ptrail_progress progress;
    /* Either function may be null. The first gives the separate debug file that the debugger uses
     * for a module, or null. The second is told what the bundle leaves out. */
    struct ptrail_error *(*find_debug_file)(void *context, const struct ptrail_module *module,
                                            struct ptrail_arena *arena, const char **path);
    void (*warn)(void *context, const char *text);
    void *context;
};

/* Writes nothing outside `folder`, and after a failure the files in it are as they were. `options`
 * may be null. So may `description_path`, which receives an absolute path to free(). */
struct ptrail_error *ptrail_recording_save(const struct ptrail_recording *recording,
                                           const char *folder,
                                           const struct ptrail_save_options *options,
                                           char **description_path);

#endif
