// What a process behind the relay needs of LLDB that the SB API does not offer.
#ifndef PTRAIL_LLDB_INTERNALS_LAUNCH_H
#define PTRAIL_LLDB_INTERNALS_LAUNCH_H

#include "lldb/internals/internals.h"

namespace ptrail {

// For a process that is connected and not yet launched. It then gets a terminal as a native one
// does, and closes `socket` when LLDB is done with it.
void adaptToRelay(const lldb::SBProcess &process, int socket);

// Any thread may call these two. LLDB asks /proc which program a process runs, and would be told of
// the emulator.
void setProgram(const lldb::SBProcess &process, const char *path);
bool followsChildren(const lldb::SBProcess &process);

} // namespace ptrail

#endif
