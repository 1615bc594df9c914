#include "lldb/host/launch.h"

#include "lldb/internals/launch.h"
#include "lldb/internals/live.h"

#include <lldb/API/SBBroadcaster.h>
#include <lldb/API/SBEvent.h>
#include <lldb/API/SBListener.h>
#include <lldb/API/SBPlatform.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <dlfcn.h>
#include <libgen.h>
#include <thread>
#include <unistd.h>

namespace ptrail {
namespace {

// Found while the plug-in loads, since its path may be relative to the working directory.
const std::string pluginFolder = [] {
    Dl_info library;
    char path[PATH_MAX];
    return dladdr(&pluginFolder, &library) && realpath(library.dli_fname, path) ? dirname(path)
                                                                                : ".";
}();

std::string asTyped(ptrail_launch_line line) {
    std::string text;
    for (size_t index = 0; index < line.options.count; index++)
        text += quoted(line.options.items[index]) + ' ';
    text += "--";
    for (size_t index = 0; index < line.arguments.count; index++)
        text += ' ' + quoted(line.arguments.items[index]);
    return text;
}

// The relay's thread must be able to serve the past while the command waits for a stop.
bool runUnlocked(ptrail_context *context, const char *name, const std::string &line) {
    context->lock.unlock();
    bool hasSucceeded = runProcessCommand(context->debugger, name, line, context->result);
    context->lock.lock();
    return hasSucceeded;
}

struct RelayClient {
    lldb::SBTarget target;
    FILE *errors;
};

} // namespace

bool isAlive(lldb::SBProcess process) {
    lldb::StateType state = process.GetState();
    return state != lldb::eStateInvalid && state != lldb::eStateExited &&
           state != lldb::eStateDetached && state != lldb::eStateUnloaded;
}

const char *copyPath(const lldb::SBFileSpec &file, ptrail_arena *arena) {
    char path[PATH_MAX];
    return file.GetPath(path, sizeof path) ? ptrail_arena_copy_string(arena, path) : nullptr;
}

ptrail_launch_facts launchFacts(ptrail_context *context, ptrail_arena *arena) {
    const char *platform = context->target.GetPlatform().GetName();
    return {(platform && strcmp(platform, "host") != 0) ||
                context->target.GetProcess().GetState() == lldb::eStateConnected,
            strstr(program_invocation_short_name, "lldb-dap") != nullptr,
            copyPath(context->target.GetExecutable(), arena), context->target.GetTriple(),
            pluginFolder.c_str()};
}

// Only LLDB's own launch can ask the user, so it is given one that fails just after that.
bool endProcess(ptrail_context *context) {
    lldb::SBProcess process = context->target.GetProcess();
    if (!isAlive(process))
        return true;
    lldb::SBCommandReturnObject ignored;
    runProcessCommand(context->debugger, "launch", "--no-stdio --working-dir /dev/null", ignored);
    if (context->target.GetProcess().GetUniqueID() != process.GetUniqueID())
        return true;
    context->result.SetStatus(lldb::eReturnStatusFailed);
    return false;
}

ptrail_relay_client makeRelayClient(ptrail_context *context) {
    return {[](void *client) {
                return followsChildren(static_cast<RelayClient *>(client)->target.GetProcess());
            },
            [](void *client, const char *path) {
                setProgram(static_cast<RelayClient *>(client)->target.GetProcess(), path);
            },
            [](void *client, const char *message) {
                if (FILE *errors = static_cast<RelayClient *>(client)->errors) {
                    fprintf(errors, "warning: %s\n", message);
                    fflush(errors);
                }
            },
            [](void *client) { delete static_cast<RelayClient *>(client); },
            new RelayClient{context->target, context->debugger.GetErrorFileHandle()}};
}

ptrail_error *connectToRelay(ptrail_context *context, int socket) {
    lldb::SBListener listener = context->debugger.GetListener();
    lldb::SBError error;
    lldb::SBProcess process = context->target.ConnectRemote(
        listener, ("fd://" + std::to_string(socket)).c_str(), "gdb-remote", error);
    if (error.Fail()) {
        close(socket);
        return ptrail_fail("cannot connect to the emulator: %s", error.GetCString());
    }
    adaptToRelay(process, socket);
    keepThreadIndexes(process);
    // The state changes when its event is read, by LLDB's event thread if there is one.
    for (lldb::SBEvent event; process.GetState() == lldb::eStateUnloaded;)
        if (!listener.GetNextEventForBroadcaster(process.GetBroadcaster(), event))
            std::this_thread::sleep_for(std::chrono::microseconds(100));
    return nullptr;
}

bool launch(ptrail_context *context, ptrail_launch_line line) {
    if (runUnlocked(context, "launch", asTyped(line)))
        return true;
    outputOf(context->result).clear();
    // It would take the next `run`.
    if (lldb::SBProcess process = context->target.GetProcess();
        process.GetState() == lldb::eStateConnected)
        process.Destroy();
    return false;
}

// In synchronous mode, nobody else hears of the stop at the entry.
bool launchToEntry(ptrail_context *context, ptrail_launch_line line) {
    lldb::SBDebugger &debugger = context->debugger;
    bool wasAsync = debugger.GetAsync();
    debugger.SetAsync(false);
    bool isLaunched = runUnlocked(context, "launch", "--stop-at-entry " + asTyped(line));
    debugger.SetAsync(wasAsync);
    return isLaunched;
}

bool resume(ptrail_context *context) {
    return runUnlocked(context, "continue", "");
}

} // namespace ptrail
