/* What `trace load` asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_LOAD_H
#define PTRAIL_COMMANDS_HOST_LOAD_H

#include "base/text/text.h"
#include "commands/host/host.h"

struct ptrail_host_process {
    uint64_t pid;
    const char *triple;
    /* Connecting a process takes threads, descriptors and time. The others wait until used. */
    bool starts_awake;
};

struct ptrail_load_host {
    /* The folders in which the user has told the debugger to look for programs. */
    struct ptrail_error *(*search_paths)(struct ptrail_context *context, struct ptrail_arena *arena,
                                         struct ptrail_texts *paths);
    /* Makes a target for each process of `recording`, hands them to ptrail_targets_load() and
     * selects one. On failure it makes none. */
    struct ptrail_error *(*create_targets)(struct ptrail_context *context,
                                           const struct ptrail_host_process *processes,
                                           size_t count, size_t selected,
                                           const struct ptrail_progress *progress,
                                           struct ptrail_recording *recording);
};

/* For the host to call: makes `targets[n]` show process n, once it is woken. */
struct ptrail_error *ptrail_targets_load(struct ptrail_target *const *targets,
                                         struct ptrail_recording *recording);

#endif
