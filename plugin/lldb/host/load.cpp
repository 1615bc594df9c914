#include "lldb/host/host.h"
#include "lldb/internals/live.h"
#include "lldb/scoped_setting.h"

extern "C" {
#include "base/progress.h"
#include "commands/host/load.h"
}

#include <lldb/API/SBModule.h>
#include <lldb/API/SBModuleSpec.h>
#include <lldb/API/SBPlatform.h>
#include <lldb/API/SBProcess.h>

#include <cstring>
#include <pthread.h>

namespace ptrail {
namespace {

ptrail_error *searchPaths(ptrail_context *context, ptrail_arena *arena, ptrail_texts *paths) {
    *paths = {};
    for (const char *setting : {"target.exec-search-paths", "target.debug-file-search-paths"}) {
        lldb::SBStringList lines = lldb::SBDebugger::GetInternalVariableValue(
            setting, context->debugger.GetInstanceName());
        for (uint32_t index = 0; index < lines.GetSize(); index++) {
            static const char label[] = "]: "; // as in "[0]: /opt/lib"
            const char *found = strstr(lines.GetStringAtIndex(index), label);
            if (!found)
                continue;
            const char *copy = ptrail_arena_copy_string(arena, found + strlen(label));
            PTRAIL_TRY(copy ? ptrail_texts_add(paths, copy, arena) : ptrail_out_of_memory());
        }
    }
    return nullptr;
}

// A file that LLDB cannot read costs only its symbols.
lldb::SBModule addModule(lldb::SBTarget &target, const ptrail_host_module &described) {
    lldb::SBModuleSpec spec;
    spec.SetFileSpec(lldb::SBFileSpec(described.file, false));
    spec.SetPlatformFileSpec(lldb::SBFileSpec(described.system_path, false));
    return target.AddModule(spec);
}

// LLDB's Linux platform would set up Clang and build a type for each thread's signal, which is half
// of a small load's time. The only other platform that accepts a Linux core stands in meanwhile;
// addTargets() tells it the architecture.
ptrail_error *addProcess(lldb::SBTarget &target, const ptrail_host_process &described) {
    lldb::SBPlatform usual = target.GetPlatform(), standIn("qemu-user");
    if (standIn.IsValid())
        setPlatform(target, standIn);
    lldb::SBError error;
    lldb::SBProcess process = target.LoadCore(described.core_file, error);
    adoptProcess(process, described.pid);
    for (size_t index = 0; index < described.thread_count; index++)
        adoptThread(process.GetThreadAtIndex(index), described.threads[index].tid,
                    described.threads[index].name);
    setPlatform(target, usual);
    if (error.Fail())
        return ptrail_fail("could not create a process for the trace: %s", error.GetCString());
    return nullptr;
}

ptrail_error *fillTarget(lldb::SBDebugger &debugger, lldb::SBTarget &target,
                         const ptrail_host_process &described) {
    // Either would have LLDB read every module's symbols now.
    ScopedSetting preloading(debugger, "target.preload-symbols", "false");
    ScopedSetting jitLoader(debugger, "plugin.jit-loader.gdb.enable", "off");
    // In search of a reader for the core, LLDB would start Python.
    ScopedSetting scripting(debugger, "script-lang", "none");
    std::vector<lldb::SBModule> modules(described.module_count);
    for (size_t index = 0; index < modules.size(); index++)
        modules[index] = addModule(target, described.modules[index]);
    PTRAIL_TRY(addProcess(target, described));
    for (size_t index = 0; index < modules.size(); index++)
        if (described.modules[index].is_mapped)
            placeModule(target, modules[index], described.modules[index].bias);
    return nullptr;
}

ptrail_error *addTarget(lldb::SBDebugger &debugger, const ptrail_host_process &described,
                        std::vector<lldb::SBTarget> &targets) {
    lldb::SBError error;
    lldb::SBTarget target = debugger.CreateTarget("", described.triple, nullptr, false, error);
    if (!target.IsValid())
        return ptrail_fail("could not create a target for the triple \"%s\": %s", described.triple,
                           error.Fail() ? error.GetCString() : "unknown error");
    targets.push_back(target);
    debugger.SetSelectedTarget(target);
    return fillTarget(debugger, target, described);
}

// LLDB waits for ever if it cannot start a process's thread, and aborts if memory runs out.
bool hasRoomForThread() {
    constexpr size_t STACK_AND_HEAP_BYTES = 256 << 20;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_AND_HEAP_BYTES);
    pthread_t thread;
    bool hasStarted =
        !pthread_create(&thread, &attributes, [](void *none) { return none; }, nullptr);
    pthread_attr_destroy(&attributes);
    return hasStarted && !pthread_join(thread, nullptr);
}

ptrail_error *addTargets(ptrail_context *context, const ptrail_host_process *processes,
                         size_t count, const ptrail_progress *progress, ptrail_recording *recording,
                         std::vector<lldb::SBTarget> &targets) {
    ScopedSetting standIn(context->debugger, "platform.plugin.qemu-user.architecture", "x86_64");
    std::vector<ptrail_target *> states;
    for (size_t index = 0; index < count; index++) {
        PTRAIL_TRY(ptrail_progress_report(progress, "Creating targets", index, count));
        if (index && !hasRoomForThread())
            return ptrail_fail(
                "LLDB needs a thread for each of the trace's %zu processes, and this machine's "
                "limits on memory or threads allow only %zu",
                count, index);
        PTRAIL_TRY(addTarget(context->debugger, processes[index], targets));
        states.push_back(context->session.stateOf(targets.back()));
    }
    return ptrail_targets_attach(states.data(), recording);
}

ptrail_error *createTargets(ptrail_context *context, const ptrail_host_process *processes,
                            size_t count, const ptrail_progress *progress,
                            ptrail_recording *recording) {
    lldb::SBTarget selected = context->debugger.GetSelectedTarget();
    lldb::SBPlatform platform = context->debugger.GetSelectedPlatform();
    std::vector<lldb::SBTarget> targets;
    ptrail_error *error = addTargets(context, processes, count, progress, recording, targets);
    // LLDB may have selected a remote one for the triple, on which the next `run` would fail.
    context->debugger.SetSelectedPlatform(platform);
    if (error) {
        for (lldb::SBTarget &target : targets)
            context->debugger.DeleteTarget(target);
        if (selected.IsValid())
            context->debugger.SetSelectedTarget(selected);
    }
    return error;
}

} // namespace

const ptrail_load_host loadHost = {searchPaths, createTargets};

} // namespace ptrail
