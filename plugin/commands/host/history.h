/* What backtraces, searches and steps ask of the debugger. Strings last for the invocation. */
#ifndef PTRAIL_COMMANDS_HOST_HISTORY_H
#define PTRAIL_COMMANDS_HOST_HISTORY_H

#include "commands/host/symbols.h"

#define PTRAIL_NOT_LOADED UINT64_MAX

/* An instruction that a name, a line or a breakpoint stands for. */
struct ptrail_host_location {
    const char *file; /* of its module; null if it has none */
    const char *name; /* of the function that was found; else null */
    uint64_t file_address, load_address;
    bool is_function; /* the start of one that is not inlined */
    /* Set for breakpoints only. */
    uint32_t breakpoint, number;
    bool has_condition;
};

struct ptrail_location_sink {
    struct ptrail_error *(*add)(void *context, const struct ptrail_host_location *location);
    void *context;
};

struct ptrail_history_host {
    /* The path by which locations name the module that holds `address`, or null. For the rest of
     * the invocation that module is searched too, even if the target does not have it. */
    struct ptrail_error *(*open_module)(struct ptrail_context *context,
                                        const struct ptrail_code_address *address,
                                        struct ptrail_arena *arena, const char **path);

    /* The first two understand what `breakpoint set` does. A `column` of 0 is any. */
    struct ptrail_error *(*find_function)(struct ptrail_context *context, const char *name,
                                          bool is_pattern, struct ptrail_location_sink sink);
    struct ptrail_error *(*find_line)(struct ptrail_context *context, const char *file,
                                      uint32_t line, uint32_t column,
                                      struct ptrail_location_sink sink);
    /* Those that would stop the thread with this index. */
    struct ptrail_error *(*find_breakpoints)(struct ptrail_context *context, uint32_t thread_index,
                                             struct ptrail_location_sink sink);

    /* The lines around the scope's, as a stop shows them; empty if the file cannot be read. */
    struct ptrail_error *(*show_source)(struct ptrail_context *context,
                                        const struct ptrail_scope *scope,
                                        struct ptrail_arena *arena, const char **text);
};

#endif
