// The frames that LLDB keeps for each thread from one stop to the next.
#ifndef PTRAIL_LLDB_INTERNALS_FRAMES_H
#define PTRAIL_LLDB_INTERNALS_FRAMES_H

#include <lldb/API/SBProcess.h>
#include <lldb/API/SBThread.h>

#include <vector>

namespace ptrail {

// Neither works out any frame.
uint32_t selectedFrameIndex(lldb::SBThread thread);
unsigned hiddenInlines(lldb::SBThread thread);

// The rest is private to this folder.
std::vector<lldb::ThreadSP> threadsOf(lldb_private::Process &process);
void forgetFrames(lldb_private::Process &process);
// Shows the innermost `count` inlined calls at `address` as not yet entered.
void hideInlines(lldb_private::Thread &thread, uint32_t count, lldb::addr_t address);

} // namespace ptrail

#endif
