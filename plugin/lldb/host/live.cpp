#include "lldb/internals/live.h"
#include "lldb/host/host.h"
#include "lldb/host/launch.h"
#include "lldb/host/replay.h"
#include "lldb/internals/remote_link.h"
#include "lldb/internals/stop_hooks.h"

#include <lldb/API/SBMemoryRegionInfo.h>
#include <lldb/API/SBMemoryRegionInfoList.h>
#include <lldb/API/SBModule.h>
#include <lldb/API/SBModuleSpec.h>
#include <lldb/API/SBSection.h>
#include <lldb/API/SBSymbolContextList.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstring>

namespace ptrail {
namespace {

// glibc calls it at the start of every thread, and exports it, so it is found even where libc is
// stripped.
constexpr const char *THREAD_START = "__ctype_init";
constexpr size_t MAX_RETURN_ADDRESSES = 1000;

using Code = std::vector<ptrail_inferior_code>;

// Null if memory runs out.
template <class Item> const Item *copyToArena(const std::vector<Item> &items, ptrail_arena *arena) {
    auto *copy =
        static_cast<Item *>(ptrail_arena_allocate(arena, (items.size() + 1) * sizeof(Item)));
    if (copy)
        std::copy(items.begin(), items.end(), copy);
    return copy;
}

ptrail_stop_identity currentStop(ptrail_context *context) {
    lldb::SBProcess process = context->target.GetProcess();
    return {process.GetUniqueID(), process.GetStopID(false)};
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
    inferior->code = copyToArena(code, arena);
    inferior->code_count = code.size();
    return inferior->code ? nullptr : ptrail_out_of_memory();
}

void describeSignal(lldb::SBThread &thread, ptrail_thread_stop *stop) {
    stop->signal = static_cast<int>(thread.GetStopReasonDataAtIndex(0));
    siginfo_t info{};
    lldb::SBError ignored;
    lldb::SBData data = thread.GetSiginfo().GetData();
    data.ReadRawData(ignored, 0, &info, std::min(data.GetByteSize(), sizeof info));
    stop->signal_code = info.si_code;
    stop->signal_address = reinterpret_cast<uintptr_t>(info.si_addr);
}

// A real frame and its inlined calls share a frame address, and the first has the return address.
std::vector<uint64_t> returnAddresses(lldb::SBThread &thread) {
    std::vector<uint64_t> addresses;
    lldb::SBFrame inner = thread.GetFrameAtIndex(0), frame;
    for (uint32_t index = 1; (frame = thread.GetFrameAtIndex(index)).IsValid(); index++) {
        if (addresses.size() == MAX_RETURN_ADDRESSES) {
            addresses.push_back(0);
            break;
        }
        if (frame.IsArtificial())
            continue;
        if (frame.GetCFA() != inner.GetCFA())
            addresses.push_back(frame.GetPC());
        inner = frame;
    }
    return addresses;
}

ptrail_error *describeStop(ptrail_context *context, size_t position, ptrail_arena *arena,
                           ptrail_thread_stop *stop) {
    lldb::SBThread thread = context->target.GetProcess().GetThreadAtIndex(position);
    *stop = {};
    // SIGSTOP is how the debugger interrupts a process.
    if (thread.GetStopReason() == lldb::eStopReasonSignal &&
        thread.GetStopReasonDataAtIndex(0) != SIGSTOP)
        describeSignal(thread, stop);
    lldb::addr_t next = thread.GetFrameAtIndex(0).GetPC();
    stop->address = next == LLDB_INVALID_ADDRESS ? 0 : next;
    char reason[512] = "";
    thread.GetStopDescription(reason, sizeof reason);
    if (*reason && !(stop->description = ptrail_arena_copy_string(arena, reason)))
        return ptrail_out_of_memory();
    std::vector<uint64_t> addresses = returnAddresses(thread);
    stop->return_addresses = copyToArena(addresses, arena);
    stop->return_address_count = addresses.size();
    return stop->return_addresses ? nullptr : ptrail_out_of_memory();
}

using AddCode = void (*)(void *list, ptrail_file_range code);

void addCode(const lldb::SBModule &module, uint64_t offset, uint64_t size, AddCode add,
             void *list) {
    char path[PATH_MAX];
    if (size && module.GetPlatformFileSpec().GetPath(path, sizeof path))
        add(list, {path, offset, size});
}

void addCode(lldb::SBAddress start, uint64_t size, AddCode add, void *list) {
    addCode(start.GetModule(), start.GetSection().GetFileOffset() + start.GetOffset(), size, add,
            list);
}

// A library that the program has yet to load can be named by its path.
lldb::SBModule findModule(lldb::SBTarget &target, const char *name) {
    lldb::SBFileSpec file(name, true);
    lldb::SBModule module = target.FindModule(lldb::SBFileSpec(name, false));
    if (module.IsValid() || !strchr(name, '/') || !file.Exists())
        return module;
    lldb::SBModuleSpec specification;
    specification.SetFileSpec(file);
    return lldb::SBModule(specification);
}

void findCode(ptrail_context *context, const char *name, AddCode add, void *list) {
    lldb::SBModule module = findModule(context->target, name);
    for (size_t position = 0; position < module.GetNumSections(); position++)
        if (lldb::SBSection segment = module.GetSectionAtIndex(position);
            segment.GetPermissions() & lldb::ePermissionsExecutable)
            addCode(module, segment.GetFileOffset(), segment.GetFileByteSize(), add, list);
    if (module.IsValid())
        return;
    lldb::SBSymbolContextList found = context->target.FindFunctions(name);
    for (uint32_t index = 0; index < found.GetSize(); index++) {
        lldb::SBSymbolContext match = found.GetContextAtIndex(index);
        lldb::SBBlock block =
            match.GetBlock().IsInlined() ? lldb::SBBlock() : match.GetFunction().GetBlock();
        for (uint32_t range = 0; range < block.GetNumRanges(); range++)
            addCode(block.GetRangeStartAddress(range),
                    block.GetRangeEndAddress(range).GetFileAddress() -
                        block.GetRangeStartAddress(range).GetFileAddress(),
                    add, list);
        if (lldb::SBSymbol symbol = match.GetSymbol();
            !match.GetFunction().IsValid() && symbol.GetType() == lldb::eSymbolTypeCode)
            addCode(symbol.GetStartAddress(), symbol.GetSize(), add, list);
    }
}

ptrail_remote_link remoteLink(ptrail_context *context) {
    return makeRemoteLink(context->target.GetProcess());
}

ptrail_stop_hooks stopHooks(ptrail_context *context) {
    return makeStopHooks(context->target.GetProcess());
}

// The dynamic loader calls the second around each change of libraries.
void setWatching(ptrail_context *context, bool isOn) {
    if (isOn)
        watchFunctions(context->target,
                       {THREAD_START, "_dl_debug_state", "execve", "execveat", "fexecve"});
    else
        unwatchFunctions(context->target);
}

} // namespace

std::string watchedFunctionEntered(const lldb::SBTarget &target, lldb::SBThread thread) {
    lldb::SBDebugger debugger = target.GetDebugger();
    std::shared_ptr<Session> session = Session::find(debugger.GetID());
    if (!session)
        return {};
    lldb::SBCommandReturnObject ignored;
    ptrail_context context(*session, {debugger, target, {}, ignored, ""});
    const char *function = thread.GetFrameAtIndex(0).GetSymbol().GetName();
    bool isStarting = function && strstr(function, THREAD_START);
    ptrail_error *refusal = ptrail_live_follow(&session->core, &context, session->stateOf(target),
                                               isStarting ? thread.GetThreadID() : 0);
    std::string reason = refusal ? ptrail_error_message(refusal) : "";
    ptrail_error_destroy(refusal);
    // LLDB announces a stop at an internal breakpoint without its reason.
    if (FILE *errors = reason.empty() ? nullptr : debugger.GetErrorFileHandle())
        fprintf(errors, "warning: %s\n", reason.c_str());
    return reason;
}

bool watchProcessEndings(lldb::SBDebugger &debugger, const std::shared_ptr<Session> &session) {
    auto tidyAfter = [&](const char *command, bool losesProcess) {
        auto execute = [session, losesProcess](const Invocation &invocation) {
            if (ptrail_context context(*session, invocation); !losesProcess)
                if (const char *objection = objectionToLaunch(context))
                    return invocation.result.SetError(objection);
            invocation.runOriginal(invocation.line, invocation.result);
            // The process's state cannot tell, as it changes only when someone reads the event.
            if (!invocation.result.Succeeded())
                return;
            ptrail_context context(*session, invocation);
            if (ptrail_target *target = session->stateOf(invocation.target))
                ptrail_live_tidy(&session->core, &context, target, losesProcess);
        };
        return wrapCommand(debugger, command, {execute});
    };
    auto kill = [session](const Invocation &invocation) {
        {
            ptrail_context context(*session, invocation);
            if (ptrail_target *target = session->stateOf(invocation.target);
                target && !*invocation.line)
                ptrail_live_take_last_look(&session->core, &context, target);
        }
        invocation.runOriginal(invocation.line, invocation.result);
    };
    return wrapCommand(debugger, "process kill", {kill}) && tidyAfter("process detach", true) &&
           tidyAfter("process launch", false);
}

const ptrail_live_host liveHost = {
    .current_stop = currentStop,
    .is_in_file = isInFile,
    .describe = describe,
    .describe_stop = describeStop,
    .find_code = findCode,
    .make_remote_link = remoteLink,
    .make_stop_hooks = stopHooks,
    .set_watching = setWatching,
    .launch_facts = launchFacts,
    .end_process = endProcess,
    .make_relay_client = makeRelayClient,
    .connect_to_relay = connectToRelay,
    .launch = launch,
    .launch_to_entry = launchToEntry,
    .resume = resume,
};

} // namespace ptrail
