// How scripts get from an SBThread to the C API.
#include "lldb/host/host.h"

#include <lldb/API/SBProcess.h>

// Gives the thread, and a reference to its trace that the caller releases. The thread is named by
// SBDebugger::GetID(), SBDebugger::GetIndexOfTarget() and SBThread::GetIndexID().
extern "C" PTRAIL_API ptrail_error *ptrail_lldb_thread(uint64_t debuggerId, uint32_t targetIndex,
                                                       uint32_t threadIndex, ptrail_trace **trace,
                                                       ptrail_thread **thread) {
    std::shared_ptr<ptrail::Session> session = ptrail::Session::find(debuggerId);
    if (!session)
        return ptrail_fail("ptrail is not loaded in this debugger; use 'plugin load'");
    lldb::SBDebugger debugger = lldb::SBDebugger::FindDebuggerWithID(static_cast<int>(debuggerId));
    lldb::SBTarget target = debugger.GetTargetAtIndex(targetIndex);
    lldb::SBCommandReturnObject ignored;
    ptrail_context context(
        *session,
        {debugger, target, target.GetProcess().GetThreadByIndexID(threadIndex), ignored, ""});
    return ptrail_open_current_thread(&session->core, &context, session->stateOf(target), trace,
                                      thread);
}
