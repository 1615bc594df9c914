/* The plugin.trace.intel-pt settings. A plug-in cannot add to LLDB's tree of settings, so ptrail
 * stands in front of the commands that use it. Where LLDB's built-in plug-in has a setting too,
 * the two are kept equal. */
#ifndef PTRAIL_COMMANDS_SETTINGS_SETTINGS_H
#define PTRAIL_COMMANDS_SETTINGS_SETTINGS_H

#include "commands/framework/command.h"

/* Their words are all arguments. What does not concern ptrail goes to the debugger. */
extern const struct ptrail_command ptrail_settings_set, ptrail_settings_clear, ptrail_settings_show,
    ptrail_settings_list;

#endif
