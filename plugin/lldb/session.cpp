#include "lldb/session.h"

#include "lldb/host/host.h"

namespace ptrail {
namespace {

struct Registry {
    std::mutex mutex;
    std::map<lldb::user_id_t, std::shared_ptr<Session>> sessions;
};

// Never destroyed: a debugger may outlive static destructors.
Registry &registry() {
    static auto *instance = new Registry;
    return *instance;
}

} // namespace

std::shared_ptr<Session> Session::create(lldb::SBDebugger &debugger) {
    auto session = std::make_shared<Session>();
    ptrail_session_init(&session->core, &host);
    debugger.AddDestroyCallback(end, nullptr);
    std::lock_guard guard(registry().mutex);
    return registry().sessions[debugger.GetID()] = session;
}

std::shared_ptr<Session> Session::find(lldb::user_id_t debuggerId) {
    std::lock_guard guard(registry().mutex);
    auto found = registry().sessions.find(debuggerId);
    return found == registry().sessions.end() ? nullptr : found->second;
}

void Session::end(lldb::user_id_t debuggerId, void *) {
    if (std::shared_ptr<Session> session = find(debuggerId)) {
        std::lock_guard guard(session->mutex);
        session->m_targets.clear();
        ptrail_session_deinit(&session->core);
    }
    std::lock_guard guard(registry().mutex);
    registry().sessions.erase(debuggerId);
}

ptrail_target *Session::stateOf(const lldb::SBTarget &target) {
    if (!target.IsValid())
        return nullptr;
    return &m_targets.try_emplace(identityOf(target), target).first->second.state;
}

void Session::forgetDeletedTargets() {
    for (auto each = m_targets.begin(); each != m_targets.end();)
        each = each->second.handle.IsValid() ? std::next(each) : m_targets.erase(each);
}

} // namespace ptrail

ptrail_context::ptrail_context(ptrail::Session &session, const ptrail::Invocation &invocation)
    : Invocation(invocation), session(session), lock(session.mutex) {
    session.forgetDeletedTargets();
}
