// Built with -fno-access-control.
#include "lldb/internals/stop_notices.h"

#include <lldb/Target/Process.h>

using lldb_private::Process;

namespace ptrail {
namespace {

struct Subscription {
    const Process *process; // only compared
    void (*onStop)(void *listener);
    void *listener;
};

// A process's list of callbacks may not change while it runs, so ours stays there and looks here.
std::mutex mutex;
std::list<Subscription> subscriptions;

void onStateChange(void *, Process *process, lldb::StateType state) {
    std::lock_guard guard(mutex);
    for (const Subscription &subscription : subscriptions)
        if (state == lldb::eStateStopped && subscription.process == process && subscription.onStop)
            subscription.onStop(subscription.listener);
}

void subscribe(void *context, void (*onStop)(void *listener), void *listener) {
    std::lock_guard guard(mutex);
    auto *subscription = static_cast<Subscription *>(context);
    subscription->onStop = onStop;
    subscription->listener = listener;
}

void release(void *context) {
    std::lock_guard guard(mutex);
    subscriptions.remove_if([&](const Subscription &each) { return &each == context; });
}

} // namespace

ptrail_stop_notices makeStopNotices(const lldb::SBProcess &process) {
    lldb::ProcessSP object = process.GetSP();
    auto &callbacks = object->m_notifications;
    auto isOurs = [](const auto &each) { return each.process_state_changed == onStateChange; };
    if (std::none_of(callbacks.begin(), callbacks.end(), isOurs))
        callbacks.push_back({nullptr, nullptr, onStateChange});
    std::lock_guard guard(mutex);
    return {subscribe, release, &subscriptions.emplace_back(Subscription{object.get()})};
}

} // namespace ptrail
