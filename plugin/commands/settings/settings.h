/* The plugin.trace.intel-pt settings. A plug-in cannot add to LLDB's tree of settings, so ptrail
 * stands in front of the commands that use it. Where LLDB's built-in plug-in has a setting too,
 * the two are kept equal. */
#ifndef PTRAIL_COMMANDS_SETTINGS_SETTINGS_H
#define PTRAIL_COMMANDS_SETTINGS_SETTINGS_H

#include "commands/framework/command.h"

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

/* Their words are all arguments. What does not concern ptrail goes to the debugger. */
extern const struct ptrail_command ptrail_settings_set, ptrail_settings_clear, ptrail_settings_show,
    ptrail_settings_list;

/* Takes over changes that reached the built-in plug-in's settings by other ways than commands. */
void ptrail_settings_import(struct ptrail_invocation *invocation);

#endif
