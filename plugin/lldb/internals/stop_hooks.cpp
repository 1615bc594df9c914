#include "lldb/internals/stop_hooks.h"

#include "lldb/internals/internals.h"
#include "lldb/internals/state_changes.h"

#include <lldb/Target/Thread.h>

using lldb_private::Process;

namespace ptrail {
namespace {

struct Subscription {
    const Process *process; // only compared
    ptrail_stop_listener listener;
};

// A process keeps our callbacks for good, so they look here for who listens.
std::mutex mutex;
std::list<Subscription> subscriptions;

ptrail_resumption describeResumption(Process &process) {
    const lldb_private::ThreadList &list = process.m_thread_list;
    if (!process.m_mod_id.IsRunningExpression() || list.m_expression_tid_stack.empty())
        return {0, true};
    lldb::tid_t tid = list.m_expression_tid_stack.back();
    auto isOtherRunning = [tid](const lldb::ThreadSP &thread) {
        return thread->GetID() != tid && thread->m_temporary_resume_state != lldb::eStateSuspended;
    };
    return {tid, std::any_of(list.m_threads.begin(), list.m_threads.end(), isOtherRunning)};
}

bool onResume(void *process) {
    ptrail_resumption resumption = describeResumption(*static_cast<Process *>(process));
    std::lock_guard guard(mutex);
    for (const auto &[owner, listener] : subscriptions)
        if (owner == process && listener.on_resume)
            listener.on_resume(listener.context, resumption);
    return true;
}

// LLDB forgets such an action once it has run.
void awaitResumption(Process &process) {
    auto &actions = process.m_pre_resume_actions;
    auto isOurs = [](const auto &each) { return each.callback == onResume; };
    if (std::none_of(actions.begin(), actions.end(), isOurs))
        actions.emplace_back(onResume, &process);
}

void onStateChange(void *, Process *process, lldb::StateType state) {
    if (state != lldb::eStateStopped)
        return;
    awaitResumption(*process);
    std::lock_guard guard(mutex);
    for (const auto &[owner, listener] : subscriptions)
        if (owner == process && listener.on_stop)
            listener.on_stop(listener.context);
}

void subscribe(void *context, ptrail_stop_listener listener) {
    std::lock_guard guard(mutex);
    static_cast<Subscription *>(context)->listener = listener;
    if (listener.on_stop)
        listener.on_stop(listener.context);
}

void release(void *context) {
    std::lock_guard guard(mutex);
    subscriptions.remove_if([&](const Subscription &each) { return &each == context; });
}

} // namespace

ptrail_stop_hooks makeStopHooks(const lldb::SBProcess &process) {
    lldb::ProcessSP object = process.GetSP();
    keepThreadIndexes(process);
    notifyOfStateChanges(*object, onStateChange);
    awaitResumption(*object);
    std::lock_guard guard(mutex);
    return {subscribe, release, &subscriptions.emplace_back(Subscription{object.get()})};
}

} // namespace ptrail
