// Private to this folder.
#ifndef PTRAIL_LLDB_INTERNALS_STATE_CHANGES_H
#define PTRAIL_LLDB_INTERNALS_STATE_CHANGES_H

#include <lldb/Target/Process.h>

namespace ptrail {

// Makes the thread on which LLDB first handles a stop or a resumption call `notify`. The process
// stands still. Its list may not change while it runs, so a callback is added once and stays.
// From then on, each stop of the process also begins with no frames, and no halt is lost.
void notifyOfStateChanges(lldb_private::Process &process,
                          void (*notify)(void *, lldb_private::Process *, lldb::StateType));

} // namespace ptrail

#endif
