/* Changing the settings that a session keeps. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_SETTINGS_H
#define PTRAIL_COMMANDS_FRAMEWORK_SETTINGS_H

#include "commands/framework/command.h"
#include "commands/framework/invocation.h"

struct ptrail_error *ptrail_setting_assign(struct ptrail_invocation *invocation,
                                           const struct ptrail_option *setting, const char *text);
/* Takes over changes that reached the built-in plug-in's settings by other ways than commands. */
void ptrail_settings_import(struct ptrail_invocation *invocation);

#endif
