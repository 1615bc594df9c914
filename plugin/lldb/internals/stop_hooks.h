// Notices of a process's stops, from the thread on which LLDB first handles them.
#ifndef PTRAIL_LLDB_INTERNALS_STOP_HOOKS_H
#define PTRAIL_LLDB_INTERNALS_STOP_HOOKS_H

#include <lldb/API/SBProcess.h>

extern "C" {
#include "capture/stop_hooks.h"
}

namespace ptrail {

// The process stands still.
ptrail_stop_hooks makeStopHooks(const lldb::SBProcess &process);

} // namespace ptrail

#endif
