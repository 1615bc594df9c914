/* The packet that tells the debugger why the process stopped, or how it ended. */
#ifndef PTRAIL_SERVER_RELAY_STOP_REPLY_H
#define PTRAIL_SERVER_RELAY_STOP_REPLY_H

#include "base/text/writer.h"
#include "server/relay/debuggee.h"

/* For the process. `is_launch` tells its first stop from one after an exec. */
void ptrail_reply_stop(struct ptrail_writer *reply, const struct ptrail_debuggee *debuggee,
                       bool is_launch);
/* For one of its threads. */
void ptrail_reply_thread_stop(struct ptrail_writer *reply, const struct ptrail_debuggee *debuggee,
                              const struct ptrail_stub_thread *thread, bool is_launch);

#endif
