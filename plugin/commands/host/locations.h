/* How the debugger finds functions and lines. Strings last for the invocation. */
#ifndef PTRAIL_COMMANDS_HOST_LOCATIONS_H
#define PTRAIL_COMMANDS_HOST_LOCATIONS_H

#include "commands/host/symbols.h"

#define PTRAIL_NOT_LOADED UINT64_MAX

/* An instruction that a name or a line stands for. */
struct ptrail_host_location {
    const char *file; /* of its module; null if it has none */
    const char *name; /* of the function that was found; else null */
    uint64_t file_address, load_address;
    bool is_function; /* the start of one that is not inlined */
};

struct ptrail_location_sink {
    struct ptrail_error *(*add)(void *context, const struct ptrail_host_location *location);
    void *context;
};

struct ptrail_locations_host {
    /* The path by which locations name the module that holds `address`, or null. For the rest of
     * the invocation that module is searched too, even if the target does not have it. */
    struct ptrail_error *(*open_module)(struct ptrail_context *context,
                                        const struct ptrail_code_address *address,
                                        struct ptrail_arena *arena, const char **path);

    /* These two understand what `breakpoint set` does. A `column` of 0 is any. */
    struct ptrail_error *(*find_function)(struct ptrail_context *context, const char *name,
                                          bool is_pattern, struct ptrail_location_sink sink);
    struct ptrail_error *(*find_line)(struct ptrail_context *context, const char *file,
                                      uint32_t line, uint32_t column,
                                      struct ptrail_location_sink sink);
};

#endif
