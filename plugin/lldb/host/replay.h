// Shows a trace as a process that runs both ways.
#ifndef PTRAIL_LLDB_HOST_REPLAY_H
#define PTRAIL_LLDB_HOST_REPLAY_H

#include "lldb/session.h"

extern "C" {
#include "commands/host/replay.h"
}

namespace ptrail {

extern const ptrail_replay_host replayHost;

// Connects a loaded target's process, if that is still to be done.
ptrail_error *wake(const ptrail_context &context, const lldb::SBTarget &target);

// Null unless the target is only a trace, which LLDB would throw away before it failed to launch.
const char *objectionToLaunch(ptrail_context &context);

// Adds the short names, and stands in front of those of LLDB's commands that must know of the past.
bool addReplayCommands(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session);

} // namespace ptrail

#endif
