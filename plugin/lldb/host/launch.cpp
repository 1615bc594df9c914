#include "lldb/host/launch.h"

#include "lldb/internals/live.h"

#include <lldb/API/SBCommandInterpreter.h>
#include <lldb/API/SBEnvironment.h>
#include <lldb/API/SBHostOS.h>
#include <lldb/API/SBProcess.h>
#include <lldb/API/SBStringList.h>
#include <lldb/API/SBStructuredData.h>

#include <climits>
#include <cstring>
#include <dlfcn.h>
#include <libgen.h>

namespace ptrail {
namespace {

constexpr const char *QEMU_SETTINGS = "platform.plugin.qemu-user.";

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

// A text, list or dictionary setting, in the form that `settings set` takes.
std::string asTyped(const lldb::SBStructuredData &value) {
    lldb::SBStringList keys;
    std::string line = textOf(value);
    bool hasKeys = value.GetKeys(keys);
    for (size_t index = 0; index < value.GetSize(); index++) {
        const char *key = keys.GetStringAtIndex(index);
        std::string word = hasKeys ? key + ('=' + textOf(value.GetValueForKey(key)))
                                   : textOf(value.GetItemAtIndex(index));
        line += quoted(word.c_str()) + ' ';
    }
    return line;
}

// Changes a setting of the qemu-user platform for as long as it lives.
class QemuSetting {
public:
    QemuSetting(lldb::SBDebugger &debugger, const char *name)
        : m_debugger(debugger), m_name(QEMU_SETTINGS + std::string(name)),
          m_usual(asTyped(debugger.GetSetting(m_name.c_str()))) {}
    QemuSetting(const QemuSetting &) = delete;
    ~QemuSetting() { set(m_usual); }

    void extend(const std::string &words) { set(m_usual + words); }
    void set(const std::string &value) {
        lldb::SBCommandReturnObject ignored;
        if (value.empty())
            m_debugger.GetCommandInterpreter().HandleCommand(("settings clear " + m_name).c_str(),
                                                             ignored);
        else
            lldb::SBDebugger::SetInternalVariable(m_name.c_str(), value.c_str(),
                                                  m_debugger.GetInstanceName());
    }

private:
    lldb::SBDebugger &m_debugger;
    const std::string m_name, m_usual;
};

// LLDB hands QEMU the program's own variables as one list, which QEMU splits at every comma. Those
// that QEMU has itself pass through whole.
std::string variablesWithCommas(lldb::SBTarget &target) {
    lldb::SBStringList variables = target.GetEnvironment().GetEntries();
    std::string words;
    for (size_t index = 0; index < variables.GetSize(); index++)
        if (strchr(variables.GetStringAtIndex(index), ','))
            words += quoted(variables.GetStringAtIndex(index)) + ' ';
    return words;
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
    std::string qemu = textOf(
        context->debugger.GetSetting((QEMU_SETTINGS + std::string("emulator-path")).c_str()));
    *facts = {name == "qemu-user"              ? PTRAIL_LAUNCH_IN_QEMU
              : name == "host" && !isConnected ? PTRAIL_LAUNCH_LOCAL
                                               : PTRAIL_LAUNCH_REMOTE,
              copyPath(context->target.GetExecutable(), arena),
              context->target.GetTriple(),
              qemu.empty() ? nullptr : ptrail_arena_copy_string(arena, qemu.c_str()),
              copyPath(lldb::SBHostOS::GetLLDBPath(lldb::ePathTypeLLDBTempSystemDir), arena),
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
    QemuSetting architecture(debugger, "architecture"), options(debugger, "emulator-args"),
        variables(debugger, "emulator-env-vars");
    architecture.set("x86_64");
    options.extend("-plugin " + quoted(pluginOption));
    variables.extend(variablesWithCommas(context->target));
    if (strcmp(platform.GetName(), "qemu-user") != 0)
        setPlatform(context->target, qemu);
    bool isLaunched =
        runProcessCommand(debugger, "launch", launchLine("", arguments), context->result);
    if (isLaunched)
        markAsLaunched(context->target.GetProcess());
    else
        discardOutput(context->result);
    setPlatform(context->target, platform);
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
