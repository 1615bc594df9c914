/* A terminal of the editor's for the program.
 *
 * lldb-dap would start the program there and attach to it, which the emulator cannot follow. So the
 * editor runs a small script there, which names its terminal and holds it until the adapter ends.
 */
#ifndef PTRAIL_LAUNCHER_DAP_TERMINAL_H
#define PTRAIL_LAUNCHER_DAP_TERMINAL_H

#include "launcher/dap_message.h"

/* The request for the client. */
struct json_object *dap_terminal_request(const char *kind);
/* Once the client has agreed, gives the device's path, or null if the script does not name it. */
const char *dap_terminal_await(void);

#endif
