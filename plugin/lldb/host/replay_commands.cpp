// The short names, and what some of LLDB's own commands must do differently in the past.
#include "lldb/host/launch.h"
#include "lldb/host/replay.h"
#include "lldb/host/second_target.h"
#include "lldb/internals/replay/replay.h"
#include "lldb/scoped_setting.h"

#include <lldb/API/SBExecutionContext.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <optional>
#include <sstream>

namespace ptrail {
namespace {

constexpr const char *UNCHANGEABLE =
    "this is the past, where nothing can be changed and no function can be called";
constexpr const char *NO_VALUES =
    "the trace holds no registers or variables for this moment, only code and constants";
constexpr const char *UNRECORDED = "this is the past, and the trace does not hold that";
constexpr const char *UNKNOWN_BYTES = "the trace does not hold these bytes for this moment";

void addShortNames(lldb::SBDebugger &debugger) {
    static const struct {
        const char *name, *command, *help;
    } names[] = {
        {"rn", "step-over", "Reverse next: go back by a source line, over calls."},
        {"rs", "step-in", "Reverse step: go back by a source line, into calls."},
        {"rsi", "step-inst", "Reverse stepi: go back by one instruction."},
        {"rf", "step-out", "Reverse finish: go back to where the selected frame was called."},
        {"rc", "continue", "Reverse continue: go back to a breakpoint or a watchpoint."},
    };
    lldb::SBCommandInterpreter interpreter = debugger.GetCommandInterpreter();
    for (const auto &[name, command, help] : names) {
        lldb::SBCommandReturnObject ignored;
        std::string line = "command alias -h " + quoted(help) + " -- " + name + " thread trace " +
                           command + " --reverse";
        if (!interpreter.CommandExists(name) && !interpreter.AliasExists(name) &&
            !interpreter.UserCommandExists(name))
            interpreter.HandleCommand(line.c_str(), ignored);
    }
}

// Null unless the target's process shows the past.
std::shared_ptr<ServedProcess> pastOf(lldb::SBTarget target) {
    std::shared_ptr<ServedProcess> served = ServedProcess::find(target.GetProcess());
    return served && ptrail_replay_is_past(served->replay) ? served : nullptr;
}

void runOriginal(const Invocation &invocation) {
    invocation.runOriginal(invocation.line, invocation.result);
}

Handler refuseInPast(const char *reason) {
    return {[reason](const Invocation &invocation) {
        if (pastOf(invocation.target))
            invocation.result.SetError(reason);
        else
            runOriginal(invocation);
    }};
}

bool mentions(const Invocation &invocation, std::initializer_list<const char *> phrases) {
    const char *texts[] = {invocation.result.GetError(), invocation.result.GetOutput()};
    for (const char *text : texts)
        for (const char *phrase : phrases)
            if (text && strstr(text, phrase))
                return true;
    return false;
}

// LLDB shows a string that it cannot read as an empty one.
void markUnreadStrings(const Invocation &invocation, bool hasValues) {
    static const std::string EMPTY = " \"\"";
    std::string &text = outputOf(invocation.result);
    lldb::SBProcess process = lldb::SBTarget(invocation.target).GetProcess();
    for (size_t end = 0; (end = text.find(EMPTY, end)) != std::string::npos; end++) {
        size_t word = end ? text.find_last_of(" \n", end - 1) + 1 : 0;
        lldb::SBError error;
        bool isPointer = !text.compare(word, 2, "0x");
        if (isPointer)
            process.ReadUnsignedFromMemory(strtoull(&text[word], nullptr, 16), 1, error);
        if (isPointer ? error.Fail() : !hasValues && text[end + EMPTY.size()] == '\n')
            text.replace(end, EMPTY.size(), " <unavailable>");
    }
}

// LLDB reports only that a read or a write failed, and drops the reason that the server gives.
void explainFailure(const Invocation &invocation) {
    runOriginal(invocation);
    std::shared_ptr<ServedProcess> past = pastOf(invocation.target);
    if (!past)
        return;
    bool hasFailed = !invocation.result.Succeeded(),
         hasValues = ptrail_replay_has_values(past->replay, invocation.thread.GetThreadID());
    markUnreadStrings(invocation, hasValues);
    if (hasFailed && mentions(invocation, {"n't write", "write failed", "running target",
                                           "running the target"})) {
        invocation.result.AppendWarning(UNCHANGEABLE);
    } else if (hasFailed && mentions(invocation, {"section is encrypted"})) { // see HiddenData
        invocation.result.Clear();
        invocation.result.SetError(hasValues ? UNKNOWN_BYTES : NO_VALUES);
    } else if (!hasValues &&
               mentions(invocation, {"read memory", "read failed", "read register", "unavailable",
                                     "not available", "Watchpoint creation failed"})) {
        invocation.result.AppendWarning(NO_VALUES);
    } else if (hasFailed && mentions(invocation, {"Watchpoint creation failed"})) {
        invocation.result.AppendWarning("a trace holds no reads, so only writes can be watched");
    }
}

// Only our command can leave the present, and it works in every LLDB.
void continueProcess(Session &session, const Invocation &invocation) {
    std::string option, more;
    std::istringstream(invocation.line) >> option >> more;
    bool isTraced = false;
    if ((option == "-R" || option == "--reverse") && more.empty()) {
        ptrail_context context(session, invocation);
        const ptrail_target *state = session.stateOf(context.target);
        isTraced = state && ptrail_target_is_traced(state);
    }
    if (!isTraced)
        return runOriginal(invocation);
    lldb::SBDebugger(invocation.debugger)
        .GetCommandInterpreter()
        .HandleCommand("thread trace continue --reverse", invocation.result);
}

void selectTarget(Session &session, const Invocation &invocation) {
    runOriginal(invocation);
    ptrail_context context(session, invocation);
    ptrail_error *error = wake(context, context.debugger.GetSelectedTarget());
    if (error)
        invocation.result.SetError(ptrail_error_message(error));
    ptrail_error_destroy(error);
}

// The debugger's processes that are only a trace. Gives false if there is a real one too.
bool listTraces(lldb::SBDebugger debugger, std::vector<lldb::SBProcess> &traces) {
    bool areAll = true;
    for (uint32_t index = 0; index < debugger.GetNumTargets(); index++) {
        lldb::SBProcess process = debugger.GetTargetAtIndex(index).GetProcess();
        std::shared_ptr<ServedProcess> served = ServedProcess::find(process);
        if (served && served->server)
            traces.push_back(process);
        else if (isAlive(process))
            areAll = false;
    }
    return areAll;
}

// LLDB would say that it has detached from the process.
void deleteTarget(const Invocation &invocation) {
    std::vector<lldb::SBProcess> traces;
    std::list<Muted> muted;
    listTraces(invocation.debugger, traces);
    for (lldb::SBProcess &process : traces)
        if (process.GetState() == lldb::eStateStopped)
            muted.emplace_back(process.GetBroadcaster());
    runOriginal(invocation);
}

// LLDB would ask before it leaves a process.
void quit(const Invocation &invocation) {
    lldb::SBDebugger debugger = invocation.debugger;
    std::vector<lldb::SBProcess> traces;
    std::optional<ScopedSetting> asking;
    if (listTraces(debugger, traces))
        asking.emplace(debugger, "interpreter.prompt-on-quit", "false");
    runOriginal(invocation);
}

} // namespace

const char *objectionToLaunch(ptrail_context &context) {
    std::shared_ptr<ServedProcess> served = ServedProcess::find(context.target.GetProcess());
    if (!served || !served->server)
        return nullptr;
    return isSecondTarget(context)
               ? "this target shows the past; go back with 'thread trace goto end' first"
               : "this target is a trace; give the program one of its own, with 'target create'";
}

bool addReplayCommands(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session) {
    auto wrapAll = [&](std::initializer_list<const char *> paths, const Handler &handler) {
        return std::all_of(paths.begin(), paths.end(),
                           [&](const char *path) { return wrapCommand(debugger, path, handler); });
    };
    auto withSession = [&](void (*execute)(Session &, const Invocation &)) {
        return Handler{
            [session, execute](const Invocation &invocation) { execute(*session, invocation); }};
    };
    addShortNames(debugger);
    return wrapAll(
               {"memory write", "register write", "thread jump", "thread return", "process signal"},
               refuseInPast(UNCHANGEABLE)) &&
           wrapAll({"memory region", "process save-core", "thread siginfo"},
                   refuseInPast(UNRECORDED)) &&
           wrapAll({"expression", "dwim-print", "frame variable", "target variable", "memory read",
                    "register read", "watchpoint set variable", "watchpoint set expression"},
                   {explainFailure}) &&
           wrapCommand(debugger, "process continue", withSession(continueProcess)) &&
           wrapCommand(debugger, "target select", withSession(selectTarget)) &&
           wrapCommand(debugger, "target delete", {deleteTarget}) &&
           wrapCommand(debugger, "quit", {quit});
}

} // namespace ptrail
