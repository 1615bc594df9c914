// Built with -fno-access-control.
#include "lldb/internals/frames.h"

#include <lldb/Target/Process.h>
#include <lldb/Target/StackFrameList.h>
#include <lldb/Target/Thread.h>

using namespace lldb_private;

namespace ptrail {
namespace {

void setInlinedDepth(Thread &thread, uint32_t depth, lldb::addr_t address) {
    thread.GetFrameWithConcreteFrameIndex(0);
    if (StackFrameList *frames = thread.m_curr_frames_sp.get()) {
        frames->m_current_inlined_depth = depth;
        frames->m_current_inlined_pc = address;
    }
}

} // namespace

uint32_t selectedFrameIndex(lldb::SBThread thread) {
    StackFrameList *frames = thread.get() ? thread.get()->m_curr_frames_sp.get() : nullptr;
    return frames ? frames->m_selected_frame_idx.value_or(0) : 0;
}

unsigned hiddenInlines(lldb::SBThread thread) {
    StackFrameList *frames = thread.get() ? thread.get()->m_curr_frames_sp.get() : nullptr;
    bool hidesAny = frames && frames->m_current_inlined_pc != LLDB_INVALID_ADDRESS &&
                    frames->m_current_inlined_depth != UINT32_MAX;
    return hidesAny ? frames->m_current_inlined_depth : 0;
}

std::vector<lldb::ThreadSP> threadsOf(Process &process) {
    std::lock_guard guard(process.m_thread_mutex);
    return process.m_thread_list.m_threads;
}

void forgetFrames(Process &process) {
    for (const lldb::ThreadSP &thread : threadsOf(process)) {
        std::lock_guard guard(thread->m_frame_mutex);
        auto frames = thread->m_curr_frames_sp;
        thread->ClearStackFrames();
        // A step into an inlined call changes only this, and the process does not run.
        if (frames && frames->m_current_inlined_pc != LLDB_INVALID_ADDRESS)
            setInlinedDepth(*thread, frames->m_current_inlined_depth, frames->m_current_inlined_pc);
    }
}

void hideInlines(Thread &thread, uint32_t count, lldb::addr_t address) {
    setInlinedDepth(thread, count ? count : UINT32_MAX, count ? address : LLDB_INVALID_ADDRESS);
}

} // namespace ptrail
