/* The debugger's own settings, and its commands for them. */
#ifndef PTRAIL_COMMANDS_HOST_SETTINGS_H
#define PTRAIL_COMMANDS_HOST_SETTINGS_H

#include "base/text/text.h"
#include "commands/host/host.h"

struct ptrail_settings_host {
    /* Runs the debugger's own version of the current command on `words`, and shows nothing of it.
     * `text`, null if memory runs out, is its output or else its error. */
    bool (*try_builtin)(struct ptrail_context *context, struct ptrail_texts words,
                        struct ptrail_arena *arena, const char **text);
    /* Null if the debugger has no such setting. */
    const char *(*builtin_value)(struct ptrail_context *context, const char *name,
                                 struct ptrail_arena *arena);
    size_t (*terminal_width)(struct ptrail_context *context);
};

#endif
