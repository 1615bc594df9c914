// Puts the commands that tablegen/ defines into a debugger.
#ifndef PTRAIL_LLDB_COMMANDS_H
#define PTRAIL_LLDB_COMMANDS_H

#include "lldb/session.h"

namespace ptrail {

// Gives false if this LLDB lacks a place for one of them.
bool addCommands(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session);

} // namespace ptrail

#endif
