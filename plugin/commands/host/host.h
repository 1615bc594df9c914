/* What commands ask of the debugger. plugin/lldb implements it; nothing here knows LLDB. */
#ifndef PTRAIL_COMMANDS_HOST_HOST_H
#define PTRAIL_COMMANDS_HOST_HOST_H

#include "base/error.h"

struct ptrail_recording;
struct ptrail_target;

/* The host's side of one command: its debugger, target, thread and result. */
struct ptrail_context;

enum ptrail_process_state {
    PTRAIL_NO_PROCESS,
    PTRAIL_PROCESS_NOT_LAUNCHED, /* or no longer there */
    PTRAIL_PROCESS_RUNNING,
    PTRAIL_PROCESS_STOPPED,
};

struct ptrail_host_thread {
    uint32_t index; /* as `thread list` shows it */
    uint64_t tid;
};

struct ptrail_host {
    struct ptrail_error *(*print)(struct ptrail_context *context, const char *bytes, size_t size);
    void (*warn)(struct ptrail_context *context, const char *message);
    /* Makes the command fail. */
    void (*complain)(struct ptrail_context *context, const char *message);

    bool (*is_interrupted)(struct ptrail_context *context);
    /* The display ends with the command. */
    void (*show_progress)(struct ptrail_context *context, const char *task, uint64_t done,
                          uint64_t total);

    enum ptrail_process_state (*process_state)(struct ptrail_context *context);
    size_t (*thread_count)(struct ptrail_context *context);
    struct ptrail_host_thread (*thread_at)(struct ptrail_context *context, size_t position);
    /* The index of a thread that has exited: the one that it had, or else an unused one. */
    uint32_t (*number_thread)(struct ptrail_context *context, uint64_t tid);
    /* Gives false if there is none. */
    bool (*current_thread)(struct ptrail_context *context, struct ptrail_host_thread *thread);

    /* Stops the process if it is running. Any thread may call this one. */
    void (*interrupt_process)(struct ptrail_context *context);

    /* Whether the target has a trace that the debugger's own plug-in made. */
    bool (*has_builtin_trace)(struct ptrail_context *context);
    /* Hands the command, as typed, to the one of the debugger's that it replaced. Gives false if
     * it replaced none. */
    bool (*run_builtin)(struct ptrail_context *context);

    /* Each group of commands declares what else it needs in a header of its own. */
    const struct ptrail_load_host *load;
    const struct ptrail_live_host *live;
    const struct ptrail_replay_host *replay;
    const struct ptrail_values_host *values;
    const struct ptrail_symbols_host *symbols;
    const struct ptrail_settings_host *settings;
    const struct ptrail_locations_host *locations;
    const struct ptrail_lines_host *lines;
};

#endif
