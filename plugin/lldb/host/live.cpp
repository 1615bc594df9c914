#include "lldb/internals/live.h"
#include "lldb/host/host.h"
#include "lldb/host/launch.h"
#include "lldb/internals/remote_link.h"
#include "lldb/internals/stop_notices.h"

#include <lldb/API/SBMemoryRegionInfo.h>
#include <lldb/API/SBMemoryRegionInfoList.h>
#include <lldb/API/SBModule.h>
#include <lldb/API/SBSection.h>

#include <algorithm>
#include <cstring>

namespace ptrail {
namespace {

using Code = std::vector<ptrail_inferior_code>;

ptrail_stop_identity currentStop(ptrail_context *context) {
    lldb::SBProcess process = context->target.GetProcess();
    return {process.GetUniqueID(), process.GetStopID(true)};
}

bool isInFile(ptrail_context *context) {
    return strcmp(context->target.GetProcess().GetPluginName(), "gdb-remote") != 0;
}

bool readMemory(void *context, uint64_t address, size_t size, void *out) {
    lldb::SBError ignored;
    lldb::SBProcess process = static_cast<ptrail_context *>(context)->target.GetProcess();
    return process.ReadMemory(address, out, size, ignored) == size;
}

// An ELF module's outermost sections are its segments.
void listSegments(lldb::SBTarget &target, ptrail_arena *arena, Code &code) {
    for (uint32_t index = 0; index < target.GetNumModules(); index++) {
        lldb::SBModule module = target.GetModuleAtIndex(index);
        const char *path =
            module.GetFileSpec().Exists() ? copyPath(module.GetFileSpec(), arena) : nullptr;
        for (size_t position = 0; position < module.GetNumSections(); position++) {
            lldb::SBSection segment = module.GetSectionAtIndex(position);
            lldb::addr_t start = segment.GetLoadAddress(target);
            if (start != LLDB_INVALID_ADDRESS &&
                segment.GetPermissions() & lldb::ePermissionsExecutable)
                code.push_back(
                    {start, start + segment.GetByteSize(), segment.GetFileOffset(), path});
        }
    }
}

void listOtherCode(lldb::SBProcess &process, Code &code) {
    lldb::SBMemoryRegionInfoList regions = process.GetMemoryRegions();
    lldb::SBMemoryRegionInfo region;
    for (uint32_t index = 0; regions.GetMemoryRegionAtIndex(index, region); index++) {
        auto overlaps = [&](const ptrail_inferior_code &known) {
            return known.start < region.GetRegionEnd() && region.GetRegionBase() < known.end;
        };
        if (region.IsExecutable() && std::none_of(code.begin(), code.end(), overlaps))
            code.push_back({region.GetRegionBase(), region.GetRegionEnd(), 0, nullptr});
    }
}

ptrail_error *describe(ptrail_context *context, ptrail_arena *arena, bool withCode,
                       ptrail_inferior *inferior) {
    lldb::SBProcess process = context->target.GetProcess();
    inferior->pid = process.GetProcessID();
    inferior->read_memory = readMemory;
    inferior->context = context;
    if (!withCode)
        return nullptr;
    Code code;
    listSegments(context->target, arena, code);
    listOtherCode(process, code);
    auto *copy = static_cast<ptrail_inferior_code *>(
        ptrail_arena_allocate(arena, (code.size() + 1) * sizeof(ptrail_inferior_code)));
    if (!copy)
        return ptrail_out_of_memory();
    std::copy(code.begin(), code.end(), copy);
    inferior->code = copy;
    inferior->code_count = code.size();
    return nullptr;
}

ptrail_remote_link remoteLink(ptrail_context *context) {
    return makeRemoteLink(context->target.GetProcess());
}

ptrail_stop_notices stopNotices(ptrail_context *context) {
    return makeStopNotices(context->target.GetProcess());
}

// glibc calls the first at the start of every thread, and exports it, so it is found even where
// libc is stripped. The dynamic loader calls the second around each change of libraries.
void setWatching(ptrail_context *context, bool isOn) {
    if (isOn)
        watchFunctions(context->target, {"__ctype_init", "_dl_debug_state"});
    else
        unwatchFunctions(context->target);
}

bool resume(ptrail_context *context) {
    return runProcessCommand(context->debugger, "continue", "", context->result);
}

} // namespace

std::string watchedFunctionEntered(const lldb::SBTarget &target) {
    lldb::SBDebugger debugger = target.GetDebugger();
    std::shared_ptr<Session> session = Session::find(debugger.GetID());
    if (!session)
        return {};
    lldb::SBCommandReturnObject ignored;
    ptrail_context context(*session, {debugger, target, {}, ignored, ""});
    ptrail_error *refusal = ptrail_live_notice(&session->core, &context, session->stateOf(target));
    std::string reason = refusal ? ptrail_error_message(refusal) : "";
    ptrail_error_destroy(refusal);
    // LLDB announces a stop at an internal breakpoint without its reason.
    if (FILE *errors = reason.empty() ? nullptr : debugger.GetErrorFileHandle())
        fprintf(errors, "warning: %s\n", reason.c_str());
    return reason;
}

bool watchProcessEndings(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session) {
    auto tidyAfter = [&](const char *command, bool endsProcess) {
        auto execute = [session, endsProcess](const Invocation &invocation) {
            invocation.runOriginal(invocation.line, invocation.result);
            // The process's state cannot tell, as it changes only when someone reads the event.
            if (!invocation.result.Succeeded())
                return;
            ptrail_context context(*session, invocation);
            if (ptrail_target *target = session->stateOf(invocation.target))
                ptrail_live_tidy(&session->core, &context, target, endsProcess);
        };
        return wrapCommand(debugger, command, {execute});
    };
    return tidyAfter("process kill", true) && tidyAfter("process detach", true) &&
           tidyAfter("process launch", false);
}

const ptrail_live_host liveHost = {
    .current_stop = currentStop,
    .is_in_file = isInFile,
    .describe = describe,
    .make_remote_link = remoteLink,
    .make_stop_notices = stopNotices,
    .set_watching = setWatching,
    .launch_facts = launchFacts,
    .launch_in_qemu = launchInQemu,
    .launch_to_entry = launchToEntry,
    .resume = resume,
};

} // namespace ptrail
