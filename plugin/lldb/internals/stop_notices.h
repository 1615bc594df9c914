// Notices of a process's stops, from the thread on which LLDB first handles them.
#ifndef PTRAIL_LLDB_INTERNALS_STOP_NOTICES_H
#define PTRAIL_LLDB_INTERNALS_STOP_NOTICES_H

#include <lldb/API/SBProcess.h>

extern "C" {
#include "capture/stop_notices.h"
}

namespace ptrail {

// The process stands still.
ptrail_stop_notices makeStopNotices(const lldb::SBProcess &process);

} // namespace ptrail

#endif
