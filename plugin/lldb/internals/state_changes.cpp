// Built with -fno-access-control.
#include "lldb/internals/state_changes.h"

#include "lldb/internals/frames.h"
#include "lldb/internals/virtual_functions.h"

#include <lldb/API/SBProcess.h>
#include <lldb/Utility/Listener.h>

using lldb_private::Process;

namespace ptrail {
namespace {

void (*usualHalt)(Process *);
void (*usualRefresh)(Process *);
void (*usualResume)(Process *);
// Each process has a thread of its own, which halts it and then handles the stop.
thread_local bool isHalting;

void noteHalt(Process *process) {
    usualHalt(process);
    isHalting = true;
}

bool isHaltAwaited(Process &process) {
    auto &broadcaster = *process.m_broadcaster_sp;
    std::lock_guard guard(broadcaster.m_listeners_mutex);
    const auto &listeners = broadcaster.m_hijacking_listeners;
    return !listeners.empty() && listeners.back()->m_name == "lldb.process.halt_listener";
}

// LLDB drops an interrupt that comes while it tests a breakpoint's condition, and then waits in
// vain for the stop. In the past, such tests are most of the time of a move.
void repeatInterrupt(Process *process) {
    usualResume(process);
    if (isHaltAwaited(*process))
        lldb::SBProcess(process->shared_from_this()).SendAsyncInterrupt();
}

// This comes before a step looks at where it has got to.
void beginStop(Process *process) {
    usualRefresh(process);
    // LLDB's status line works out frames while the process runs, from the registers of the stop
    // before. LLDB would then step by those frames, and show them.
    forgetFrames(*process);
    // LLDB tells nobody of a stop that it has caused, as for Ctrl-C.
    if (std::exchange(isHalting, false))
        for (const Process::Notifications &each : process->m_notifications)
            if (each.process_state_changed)
                each.process_state_changed(each.baton, process, lldb::eStateStopped);
}

} // namespace

void notifyOfStateChanges(Process &process, void (*notify)(void *, Process *, lldb::StateType)) {
    replaceVirtual(process, &Process::DidHalt, usualHalt, noteHalt);
    replaceVirtual(process, &Process::DidResume, usualResume, repeatInterrupt);
    replaceVirtual(process, &Process::RefreshStateAfterStop, usualRefresh, beginStop);
    auto &callbacks = process.m_notifications;
    auto isSame = [notify](const auto &each) { return each.process_state_changed == notify; };
    if (std::none_of(callbacks.begin(), callbacks.end(), isSame))
        callbacks.push_back({nullptr, nullptr, notify});
}

} // namespace ptrail
