// The callbacks of commands/host/live.h that start a process.
#ifndef PTRAIL_LLDB_HOST_LAUNCH_H
#define PTRAIL_LLDB_HOST_LAUNCH_H

#include "lldb/session.h"

extern "C" {
#include "commands/host/live.h"
}

namespace ptrail {

bool isAlive(lldb::SBProcess process);
// Null if there is no such file, or if memory runs out.
const char *copyPath(const lldb::SBFileSpec &file, ptrail_arena *arena);

ptrail_launch_facts launchFacts(ptrail_context *context, ptrail_arena *arena);
bool endProcess(ptrail_context *context);
ptrail_relay_client makeRelayClient(ptrail_context *context);
ptrail_error *connectToRelay(ptrail_context *context, int socket);
bool launch(ptrail_context *context, ptrail_launch_line line);
bool launchToEntry(ptrail_context *context, ptrail_launch_line line);
bool resume(ptrail_context *context);

} // namespace ptrail

#endif
