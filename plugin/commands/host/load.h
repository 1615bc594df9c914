/* What `trace load` asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_LOAD_H
#define PTRAIL_COMMANDS_HOST_LOAD_H

#include "commands/framework/options.h"
#include "commands/host/host.h"

/* An ELF file, and where a process had it. */
struct ptrail_host_module {
    const char *file, *system_path;
    uint64_t bias;
    bool is_mapped; /* when the recording ended */
};

struct ptrail_host_identity {
    uint64_t tid;
    const char *name; /* may be null */
};

struct ptrail_host_process {
    uint64_t pid;
    const char *triple;
    const char *core_file; /* holds one thread for each of `threads` */
    struct ptrail_host_module *modules;
    size_t module_count;
    struct ptrail_host_identity *threads;
    size_t thread_count;
};

struct ptrail_load_host {
    /* The folders in which the user has told the debugger to look for programs. */
    struct ptrail_error *(*search_paths)(struct ptrail_context *context, struct ptrail_arena *arena,
                                         struct ptrail_texts *paths);
    /* Makes a target for each process of `recording`, attaches it to them and selects the last. On
     * failure it makes none. */
    struct ptrail_error *(*create_targets)(struct ptrail_context *context,
                                           const struct ptrail_host_process *processes,
                                           size_t count, const struct ptrail_progress *progress,
                                           struct ptrail_recording *recording);
};

#endif
