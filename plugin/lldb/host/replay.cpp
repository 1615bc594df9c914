#include "lldb/host/replay.h"

#include "lldb/host/replay_modules.h"
#include "lldb/host/second_target.h"
#include "lldb/internals/live.h"
#include "lldb/scoped_setting.h"

#include <lldb/API/SBFrame.h>
#include <lldb/API/SBStream.h>
#include <lldb/API/SBStructuredData.h>

#include <chrono>
#include <thread>
#include <unistd.h>

namespace ptrail {
namespace {

class Replayed : public ServedProcess {
public:
    Replayed(ptrail_replay *replay, const lldb::SBProcess &process)
        : ServedProcess(replay), process(process) {}

    void prepareModules() override { modules.prepare(process.GetTarget(), replay); }
    void showModules(const ptrail_space *space) override {
        modules.show(process.GetTarget(), replay, space);
    }
    const char *fileOf(const lldb::SBModule &module) const override {
        return modules.fileOf(module);
    }

    lldb::SBProcess process; // a weak reference
    PastModules modules;
};

struct Client {
    std::shared_ptr<Session> session;
    lldb::SBProcess process;

    static Client &of(void *context) { return *static_cast<Client *>(context); }
};

// Puts each thread's place in time into the line that LLDB prints for it.
void showMoments(lldb::SBDebugger &debugger) {
    static const char moment[] = "{, ${thread.info.ptrail.moment}}";
    for (const char *name : {"thread-format", "thread-stop-format"}) {
        lldb::SBStructuredData setting = debugger.GetSetting(name);
        std::string format(setting.GetStringValue(nullptr, 0), '\0');
        setting.GetStringValue(format.data(), format.size() + 1);
        if (format.find(moment) != std::string::npos)
            continue;
        size_t place =
            std::min({format.find("{, stop reason"), format.rfind("\\n"), format.size()});
        lldb::SBDebugger::SetInternalVariable(name, format.insert(place, moment).c_str(),
                                              debugger.GetInstanceName());
    }
}

void adopt(ptrail_context &context, const std::shared_ptr<Replayed> &served) {
    showMoments(context.debugger);
    ptrail_replay_set_client(
        served->replay,
        {[](void *client) { return Client::of(client).session->mutex.try_lock(); },
         [](void *client) { Client::of(client).session->mutex.unlock(); },
         [](void *client) {
             return Client::of(client).process.GetTarget().GetDebugger().InterruptRequested();
         },
         [](void *client) { return describeResume(Client::of(client).process); },
         [](void *client, ptrail_unplaced_sink *add, void *sink) {
             return listUnplaced(Client::of(client).process, add, sink);
         },
         [](void *client) { delete &Client::of(client); },
         new Client{Session::find(context.debugger.GetID()), served->process}});
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the replay releases its client
    ServedProcess::adopt(served->process, served);
}

ptrail_host_view viewOf(ptrail_context *context, uint64_t tid) {
    lldb::SBThread thread = context->target.GetProcess().GetThreadByID(tid);
    return thread ? ptrail_host_view{selectedFrameIndex(thread), hiddenInlines(thread)}
                  : ptrail_host_view{};
}

// The context's target is the selected one, to which settings apply.
ptrail_error *fillTarget(ptrail_context &context, Replayed &served) {
    int descriptor;
    PTRAIL_TRY(ptrail_replay_server_create(served.replay, &served.server, &descriptor));
    // Either would have LLDB read every module's symbols now.
    ScopedSetting preloading(context.debugger, "target.preload-symbols", "false");
    ScopedSetting jitLoader(context.debugger, "plugin.jit-loader.gdb.enable", "off");
    // In search of plug-ins for the process, LLDB would start Python.
    ScopedSetting scripting(context.debugger, "script-lang", "none");
    // This machine's platform would take the program from whichever process has that pid here.
    lldb::SBPlatform usual = context.target.GetPlatform(), standIn("remote-linux");
    setPlatform(context.target, standIn);
    lldb::SBError error;
    served.process = connectQuietly(context.target, standIn,
                                    ("fd://" + std::to_string(descriptor)).c_str(), error);
    setPlatform(context.target, usual);
    if (error.Fail() || !served.process.GetNumThreads()) {
        context.target.GetProcess().Destroy();
        return ptrail_fail("could not create a process for the trace: %s",
                           error.Fail() ? error.GetCString() : "it has no threads");
    }
    served.modules.fill(context.target, served.replay);
    return nullptr;
}

ptrail_error *connect(ptrail_context *context, ptrail_replay *replay, uint64_t pid) {
    bool isSecond = isSecondTarget(*context);
    // The breakpoints that a second target begins with are no news.
    Muted target(isSecond ? context->target.GetBroadcaster() : lldb::SBBroadcaster());
    auto served = std::make_shared<Replayed>(replay, lldb::SBProcess());
    lldb::SBTarget selected = context->debugger.GetSelectedTarget();
    context->debugger.SetSelectedTarget(context->target);
    ptrail_error *error = fillTarget(*context, *served);
    if (!error) {
        adoptProcess(served->process, pid);
        adopt(*context, served);
        served->arrive();
        labelTarget(context->target, "");
        context->thread = served->process.GetSelectedThread();
    }
    context->debugger.SetSelectedTarget(selected);
    if (!error && isSecond)
        completeSecondTarget(*context);
    return error;
}

bool isConnected(ptrail_context *context, const ptrail_replay *replay) {
    std::shared_ptr<ServedProcess> served = ServedProcess::find(context->target.GetProcess());
    return served && served->replay == replay;
}

// Takes the lock back from the replay. At a prompt it first waits a while for the stop, or what was
// typed ahead would find the process running. Ctrl-C goes to the command, which must pass it on.
void awaitReplay(ptrail_context &context, lldb::SBProcess &process, uint32_t stopBefore,
                 bool awaitsStop) {
    using namespace std::chrono_literals;
    auto deadline = std::chrono::steady_clock::now() + 2s;
    auto isMoving = [&] {
        return (process.GetStopID() == stopBefore || process.GetState() == lldb::eStateRunning) &&
               std::chrono::steady_clock::now() < deadline;
    };
    for (bool hasInterrupted = false; (awaitsStop && isMoving()) || !context.lock.try_lock();) {
        if (!hasInterrupted && (hasInterrupted = context.debugger.InterruptRequested()))
            process.SendAsyncInterrupt();
        std::this_thread::sleep_for(200us);
    }
}

ptrail_error *resume(ptrail_context *context, ptrail_replay *replay, bool mayGoOn, bool *goesOn) {
    lldb::SBProcess process = context->target.GetProcess();
    if (!isConnected(context, replay))
        adopt(*context, std::make_shared<Replayed>(replay, process));
    PTRAIL_TRY(ServedProcess::find(process)->depart());
    lldb::SBDebugger &debugger = context->debugger;
    FILE *input = debugger.GetInputFileHandle();
    // Commands that come through a pipe do not wait for a stop to be printed.
    bool isTyped = isInteractive(context->result),
         isPiped = isTyped && !(input && isatty(fileno(input)));
    bool wasAsync = debugger.GetAsync(), waits = mayGoOn || isPiped || !wasAsync;
    uint32_t stopBefore = process.GetStopID();
    if (!waits && context->result.GetOutputSize())
        drainToTerminal(debugger, context->result);
    debugger.SetAsync(!waits);
    context->lock.unlock();
    lldb::SBError error = process.Continue();
    awaitReplay(*context, process, stopBefore, error.Success() && !waits && isTyped);
    debugger.SetAsync(wasAsync);
    if (error.Fail())
        return ptrail_fail("could not move the process: %s", error.GetCString());

    *goesOn = mayGoOn && process.GetSelectedThread().GetStopReason() == lldb::eStopReasonBreakpoint;
    lldb::SBStream stop;
    if (!waits)
        context->result.SetStatus(lldb::eReturnStatusSuccessContinuingNoResult);
    else if (!*goesOn && process.GetSelectedThread().GetStatus(stop))
        context->result.Printf("%s", stop.GetData());
    return nullptr;
}

} // namespace

ptrail_error *wake(const ptrail_context &context, const lldb::SBTarget &target) {
    ptrail_target *state = context.session.stateOf(target);
    if (!state || !state->wake)
        return nullptr;
    ptrail_context own(context.session, {context.debugger, target, {}, context.result, ""});
    return ptrail_target_wake(&context.session.core, &own, state);
}

const ptrail_replay_host replayHost = {viewOf, connect,          isConnected,
                                       resume, openSecondTarget, closeSecondTarget};

} // namespace ptrail
