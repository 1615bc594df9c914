// The callbacks of commands/host/live.h that start a process.
#ifndef PTRAIL_LLDB_HOST_LAUNCH_H
#define PTRAIL_LLDB_HOST_LAUNCH_H

#include "lldb/session.h"

extern "C" {
#include "commands/host/live.h"
}

namespace ptrail {

// Null if there is no such file, or if memory runs out.
const char *copyPath(const lldb::SBFileSpec &file, ptrail_arena *arena);

ptrail_error *launchFacts(ptrail_context *context, ptrail_arena *arena, ptrail_launch_facts *facts);
bool launchInQemu(ptrail_context *context, ptrail_texts arguments, const char *pluginOption);
bool launchToEntry(ptrail_context *context, ptrail_texts arguments);

} // namespace ptrail

#endif
