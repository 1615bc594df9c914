// What live tracing needs of LLDB that the SB API does not offer.
#ifndef PTRAIL_LLDB_INTERNALS_LIVE_H
#define PTRAIL_LLDB_INTERNALS_LIVE_H

#include "lldb/internals/internals.h"

#include <lldb/API/SBPlatform.h>

namespace ptrail {

void setPlatform(lldb::SBTarget &target, const lldb::SBPlatform &platform);

// Runs a subcommand of `process` as if it had been typed in place of the command that owns
// `result`. Only so does batch mode learn of a crash, and does the user get asked before a process
// is killed.
bool runProcessCommand(lldb::SBDebugger &debugger, const char *name, const std::string &line,
                       lldb::SBCommandReturnObject &result);

// Breakpoints that users neither see nor stop at, and that call watchedFunctionEntered().
void watchFunctions(lldb::SBTarget &target, std::vector<const char *> names);
void unwatchFunctions(lldb::SBTarget &target);
// Gives a reason to stop after all, or else nothing.
std::string watchedFunctionEntered(const lldb::SBTarget &target, lldb::SBThread thread);

} // namespace ptrail

#endif
