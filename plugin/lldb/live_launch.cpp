#include "lldb/live_launch.h"

#include "lldb/live_internals.h"

#include <lldb/API/SBProcess.h>
#include <lldb/API/SBStructuredData.h>

#include <climits>
#include <cstring>
#include <dlfcn.h>
#include <libgen.h>

namespace ptrail {
namespace {

constexpr const char *QEMU_PATH = "platform.plugin.qemu-user.emulator-path";
constexpr const char *QEMU_ARCHITECTURE = "platform.plugin.qemu-user.architecture";
constexpr const char *QEMU_ARGUMENTS = "platform.plugin.qemu-user.emulator-args";

std::string textOf(const lldb::SBStructuredData &value) {
    std::string text(value.GetStringValue(nullptr, 0), '\0');
    value.GetStringValue(text.data(), text.size() + 1);
    return text;
}

// Found while the plug-in loads, since its path may be relative to the working directory.
const std::string pluginFolder = [] {
    Dl_info library;
    char path[PATH_MAX];
    return dladdr(&pluginFolder, &library) && realpath(library.dli_fname, path) ? dirname(path)
                                                                                : ".";
}();

std::string launchLine(const char *options, ptrail_texts arguments) {
    std::string line = std::string(options) + " --";
    for (size_t index = 0; index < arguments.count; index++)
        line += ' ' + quoted(arguments.items[index]);
    return line;
}

std::string qemuArguments(lldb::SBDebugger &debugger) {
    lldb::SBStructuredData list = debugger.GetSetting(QEMU_ARGUMENTS);
    std::string line;
    for (size_t index = 0; index < list.GetSize(); index++)
        line += quoted(textOf(list.GetItemAtIndex(index)).c_str()) + ' ';
    return line;
}

} // namespace

const char *copyPath(const lldb::SBFileSpec &file, ptrail_arena *arena) {
    char path[PATH_MAX];
    return file.GetPath(path, sizeof path) ? ptrail_arena_copy_string(arena, path) : nullptr;
}

ptrail_error *launchFacts(ptrail_context *context, ptrail_arena *arena,
                          ptrail_launch_facts *facts) {
    const char *platform = context->target.GetPlatform().GetName();
    std::string_view name = platform ? platform : "host";
    bool isConnected = context->target.GetProcess().GetState() == lldb::eStateConnected;
    std::string qemu = textOf(context->debugger.GetSetting(QEMU_PATH));
    *facts = {name == "qemu-user"              ? PTRAIL_LAUNCH_IN_QEMU
              : name == "host" && !isConnected ? PTRAIL_LAUNCH_LOCAL
                                               : PTRAIL_LAUNCH_REMOTE,
              copyPath(context->target.GetExecutable(), arena), context->target.GetTriple(),
              qemu.empty() ? nullptr : ptrail_arena_copy_string(arena, qemu.c_str()),
              pluginFolder.c_str()};
    return qemu.empty() || facts->qemu ? nullptr : ptrail_out_of_memory();
}

// The platform is needed only to start the process, so it is put back at once.
bool launchInQemu(ptrail_context *context, ptrail_texts arguments, const char *pluginOption) {
    lldb::SBDebugger &debugger = context->debugger;
    lldb::SBPlatform platform = context->target.GetPlatform(), qemu("qemu-user");
    if (!qemu.IsValid()) {
        context->result.SetError(
            "this LLDB lacks the qemu-user platform, which the emulator needs");
        return false;
    }
    auto set = [&](const char *setting, const std::string &value) {
        lldb::SBDebugger::SetInternalVariable(setting, value.c_str(), debugger.GetInstanceName());
    };
    std::string usualArchitecture = textOf(debugger.GetSetting(QEMU_ARCHITECTURE));
    std::string usualArguments = qemuArguments(debugger);
    set(QEMU_ARCHITECTURE, "x86_64");
    set(QEMU_ARGUMENTS, usualArguments + "-plugin " + quoted(pluginOption));
    if (strcmp(platform.GetName(), "qemu-user") != 0)
        setPlatform(context->target, qemu);
    bool isLaunched =
        runProcessCommand(debugger, "launch", launchLine("", arguments), context->result);
    if (isLaunched)
        markAsLaunched(context->target.GetProcess());
    setPlatform(context->target, platform);
    set(QEMU_ARGUMENTS, usualArguments);
    set(QEMU_ARCHITECTURE, usualArchitecture);
    return isLaunched;
}

// In synchronous mode, nobody else hears of the stop at the entry.
bool launchToEntry(ptrail_context *context, ptrail_texts arguments) {
    lldb::SBDebugger &debugger = context->debugger;
    bool wasAsync = debugger.GetAsync();
    debugger.SetAsync(false);
    bool isLaunched = runProcessCommand(debugger, "launch",
                                        launchLine("--stop-at-entry", arguments), context->result);
    debugger.SetAsync(wasAsync);
    return isLaunched;
}

} // namespace ptrail
