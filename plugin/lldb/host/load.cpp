#include "lldb/host/host.h"
#include "lldb/host/replay.h"
#include "lldb/host/second_target.h"
#include "lldb/internals/replay/replay.h"

extern "C" {
#include "base/progress.h"
#include "commands/host/load.h"
}

#include <lldb/API/SBStringList.h>

#include <cstring>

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

ptrail_error *addTargets(ptrail_context *context, const ptrail_host_process *processes,
                         size_t count, const ptrail_progress *progress, ptrail_recording *recording,
                         std::vector<lldb::SBTarget> &targets) {
    std::vector<ptrail_target *> states;
    for (size_t index = 0; index < count; index++) {
        PTRAIL_TRY(ptrail_progress_report(progress, "Creating targets", index, count));
        lldb::SBTarget target;
        PTRAIL_TRY(createEmptyTarget(context->debugger, processes[index].triple, target));
        targets.push_back(target);
        states.push_back(context->session.stateOf(target));
    }
    PTRAIL_TRY(ptrail_targets_load(states.data(), recording));
    for (size_t index = 0; index < count; index++)
        if (processes[index].starts_awake)
            PTRAIL_TRY(wake(*context, targets[index]));
        else
            labelTarget(targets[index], "pid " + std::to_string(processes[index].pid));
    return nullptr;
}

ptrail_error *createTargets(ptrail_context *context, const ptrail_host_process *processes,
                            size_t count, size_t selected, const ptrail_progress *progress,
                            ptrail_recording *recording) {
    lldb::SBTarget before = context->debugger.GetSelectedTarget();
    std::vector<lldb::SBTarget> targets;
    ptrail_error *error = addTargets(context, processes, count, progress, recording, targets);
    for (size_t index = 0; error && index < targets.size(); index++)
        context->debugger.DeleteTarget(targets[index]);
    context->debugger.SetSelectedTarget(error || targets.empty() ? before : targets[selected]);
    return error;
}

} // namespace

const ptrail_load_host loadHost = {searchPaths, createTargets};

} // namespace ptrail
