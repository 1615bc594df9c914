/* An editor's launch configuration, turned into one that makes lldb-dap trace. */
#ifndef PTRAIL_LAUNCHER_DAP_LAUNCH_H
#define PTRAIL_LAUNCHER_DAP_LAUNCH_H

#include "launcher/dap_message.h"

/* The kind of terminal that ptrail must get for the program, as the protocol names it, or null. */
const char *dap_wanted_terminal(struct json_object *configuration);

void dap_configure_plugin(struct json_object *configuration);
/* The result is a configuration for an attach. */
void dap_configure_trace(struct json_object *configuration);
/* `terminal` is the device for the program's streams, or null. Gives what is wrong, or null. */
const char *dap_configure_launch(struct json_object *configuration, const char *terminal);

#endif
