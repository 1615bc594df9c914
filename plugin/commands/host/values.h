/* What `thread trace search --write` asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_VALUES_H
#define PTRAIL_COMMANDS_HOST_VALUES_H

#include "base/arena.h"
#include "commands/host/host.h"

struct ptrail_host_type;

struct ptrail_host_object {
    uint64_t address;
    uint64_t size;                 /* 0 if unknown */
    struct ptrail_host_type *type; /* null unless it is a number, a pointer or an enumeration */
};

struct ptrail_values_host {
    /* What `text` names in the selected frame or, if it names nothing in memory, points to. */
    struct ptrail_error *(*find_object)(struct ptrail_context *context, const char *text,
                                        struct ptrail_host_object *object);
    /* As the debugger shows a value, but without reading the memory that it points to. Gives null
     * if memory runs out. */
    const char *(*format_value)(struct ptrail_context *context, const struct ptrail_host_type *type,
                                const void *bytes, size_t size, struct ptrail_arena *arena);
    /* Accepts null. */
    void (*release_type)(struct ptrail_host_type *type);
};

#endif
