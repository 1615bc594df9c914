// The remote recorder's way to the server that a process is debugged through.
#ifndef PTRAIL_LLDB_INTERNALS_REMOTE_LINK_H
#define PTRAIL_LLDB_INTERNALS_REMOTE_LINK_H

#include <lldb/API/SBProcess.h>

extern "C" {
#include "capture/remote/link.h"
}

namespace ptrail {

// The link does not keep the process alive. Its calls fail unless the process stands still.
ptrail_remote_link makeRemoteLink(const lldb::SBProcess &process);

} // namespace ptrail

#endif
