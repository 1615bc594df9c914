#include "lldb/host/replay.h"

#include <lldb/API/SBFrame.h>

namespace ptrail {
namespace {

uint32_t selectedFrame(ptrail_context *context) {
    return context->thread.GetSelectedFrame().GetFrameID();
}

} // namespace

// Breakpoints in a loaded trace are for `thread trace continue`, and need no place in memory.
bool addReplayCommands(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session) {
    auto execute = [session](const Invocation &invocation) {
        ptrail_context context(*session, invocation);
        const ptrail_target *state = session->stateOf(context.target);
        bool isLoaded = state && state->shared && !state->refresh;
        context.lock.unlock();
        auto run = [&] { context.runOriginal(context.line, context.result); };
        isLoaded ? seemingDetached(context.target, run) : run();
    };
    return wrapCommand(debugger, "breakpoint set", {execute}) &&
           wrapCommand(debugger, "breakpoint enable", {execute});
}

const ptrail_replay_host replayHost = {selectedFrame};

} // namespace ptrail
