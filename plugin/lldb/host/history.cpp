#include "lldb/host/addresses.h"
#include "lldb/host/host.h"

extern "C" {
#include "commands/host/history.h"
}

#include <lldb/API/SBBreakpointLocation.h>
#include <lldb/API/SBProcess.h>
#include <lldb/API/SBSourceManager.h>
#include <lldb/API/SBStream.h>
#include <lldb/API/SBSymbolContextList.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace ptrail {
namespace {

ptrail_error *report(ptrail_context &context, lldb::SBAddress address,
                     ptrail_host_location location, ptrail_location_sink sink) {
    std::string file = pathOf(address.GetModule().GetFileSpec());
    location.file = file.empty() ? nullptr : file.c_str();
    location.file_address = address.GetFileAddress();
    location.load_address = address.GetLoadAddress(context.target);
    return sink.add(sink.context, &location);
}

ptrail_error *openModule(ptrail_context *context, const ptrail_code_address *code,
                         ptrail_arena *arena, const char **path) {
    lldb::SBModule module = resolveModule(*context, *code);
    *path =
        module ? ptrail_arena_copy_string(arena, pathOf(module.GetFileSpec()).c_str()) : nullptr;
    return *path || !module ? nullptr : ptrail_out_of_memory();
}

std::vector<lldb::SBModule> modulesOf(ptrail_context &context) {
    std::vector<lldb::SBModule> modules;
    for (uint32_t i = 0; i < context.target.GetNumModules(); i++)
        modules.push_back(context.target.GetModuleAtIndex(i));
    for (auto &[file, module] : context.modules)
        if (module && std::find(modules.begin(), modules.end(), module) == modules.end())
            modules.push_back(module);
    return modules;
}

// Has the target's modules and those that were opened. A breakpoint in it touches no process and
// uses up none of the user's ids.
class ScratchTarget : public lldb::SBTarget {
public:
    explicit ScratchTarget(ptrail_context &context) : m_debugger(context.debugger) {
        lldb::SBTarget selected = m_debugger.GetSelectedTarget();
        SBTarget::operator=(
            m_debugger.CreateTargetWithFileAndTargetTriple("", context.target.GetTriple()));
        m_debugger.SetSelectedTarget(selected);
        for (lldb::SBModule &module : modulesOf(context))
            AddModule(module);
    }
    ScratchTarget(const ScratchTarget &) = delete;
    ~ScratchTarget() { m_debugger.DeleteTarget(*this); }

private:
    lldb::SBDebugger m_debugger;
};

// Which function an indirect one chose is not in the symbols, so its stubs stand for it. LLDB's
// index of names leaves stubs out.
ptrail_error *reportStubs(ptrail_context &context, const std::set<std::string, std::less<>> &names,
                          ptrail_location_sink sink) {
    for (lldb::SBModule &module : modulesOf(context)) {
        for (size_t k = module.GetNumSymbols(); k--;) {
            lldb::SBSymbol symbol = module.GetSymbolAtIndex(k);
            ptrail_host_location stub = {};
            if (symbol.GetType() == lldb::eSymbolTypeTrampoline && (stub.name = symbol.GetName()) &&
                names.count(stub.name))
                PTRAIL_TRY(report(context, symbol.GetStartAddress(), stub, sink));
        }
    }
    return nullptr;
}

ptrail_error *findFunction(ptrail_context *context, const char *name, bool isPattern,
                           ptrail_location_sink sink) {
    lldb::SBSymbolContextList matches;
    if (isPattern) {
        matches = ScratchTarget(*context).FindGlobalFunctions(name, 0, lldb::eMatchTypeRegex);
    } else {
        for (lldb::SBModule &module : modulesOf(*context)) {
            lldb::SBSymbolContextList more =
                module.FindFunctions(name, lldb::eFunctionNameTypeAuto);
            matches.Append(more);
        }
    }
    std::set<std::string, std::less<>> indirect;
    for (uint32_t i = 0; i < matches.GetSize(); i++) {
        lldb::SBSymbolContext match = matches.GetContextAtIndex(i);
        lldb::SBBlock block = match.GetBlock();
        lldb::SBFunction function = match.GetFunction();
        lldb::SBSymbol symbol = match.GetSymbol();
        ptrail_host_location found = {};
        found.is_function = !block.IsInlined();
        found.name = plainName(block.IsInlined() ? block.GetInlinedName()
                               : function        ? function.GetName()
                                                 : symbol.GetName());
        if (block.IsInlined())
            PTRAIL_TRY(report(*context, block.GetRangeStartAddress(0), found, sink));
        else if (function)
            PTRAIL_TRY(report(*context, function.GetStartAddress(), found, sink));
        else if (symbol.GetType() == lldb::eSymbolTypeResolver && found.name)
            indirect.insert(found.name);
        else if (symbol.GetType() == lldb::eSymbolTypeCode)
            PTRAIL_TRY(report(*context, symbol.GetStartAddress(), found, sink));
    }
    return indirect.empty() ? nullptr : reportStubs(*context, indirect, sink);
}

// Nothing short of a breakpoint finds the same instructions for a line.
ptrail_error *findLine(ptrail_context *context, const char *file, uint32_t line, uint32_t column,
                       ptrail_location_sink sink) {
    ScratchTarget scratch(*context);
    lldb::SBFileSpecList anyModule;
    lldb::SBBreakpoint breakpoint = scratch.BreakpointCreateByLocation(
        lldb::SBFileSpec(file, false), line, column, 0, anyModule);
    for (int i = 0; i < static_cast<int>(breakpoint.GetNumLocations()); i++)
        PTRAIL_TRY(report(*context, breakpoint.GetLocationAtIndex(i).GetAddress(), {}, sink));
    return nullptr;
}

// A breakpoint and each of its locations have the same options.
template <typename Options> bool wouldStop(Options &options, const lldb::SBThread &thread) {
    const char *name = options.GetThreadName();
    lldb::tid_t tid = options.GetThreadID();
    uint32_t index = options.GetThreadIndex();
    return options.IsEnabled() && !options.GetAutoContinue() &&
           (tid == LLDB_INVALID_THREAD_ID || tid == thread.GetThreadID()) &&
           (!index || index == UINT32_MAX || index == thread.GetIndexID()) &&
           (!name || (thread.GetName() && !strcmp(name, thread.GetName())));
}

ptrail_error *findBreakpoints(ptrail_context *context, uint32_t threadIndex,
                              ptrail_location_sink sink) {
    lldb::SBThread thread = context->target.GetProcess().GetThreadByIndexID(threadIndex);
    for (uint32_t i = 0; i < context->target.GetNumBreakpoints(); i++) {
        lldb::SBBreakpoint breakpoint = context->target.GetBreakpointAtIndex(i);
        size_t count = wouldStop(breakpoint, thread) ? breakpoint.GetNumLocations() : 0;
        for (uint32_t k = 0; k < count; k++) {
            lldb::SBBreakpointLocation place = breakpoint.GetLocationAtIndex(k);
            const char *condition = place.GetCondition();
            ptrail_host_location location = {};
            location.breakpoint = breakpoint.GetID();
            location.number = place.GetID();
            location.has_condition = condition && *condition;
            if (wouldStop(place, thread))
                PTRAIL_TRY(report(*context, place.GetAddress(), location, sink));
        }
    }
    return nullptr;
}

ptrail_error *showSource(ptrail_context *context, const ptrail_scope *scope, ptrail_arena *arena,
                         const char **text) {
    auto lines = [context](const char *name) {
        return strtoul(settingOf(*context, name).c_str(), nullptr, 0);
    };
    lldb::SBStream stream;
    context->target.GetSourceManager().DisplaySourceLinesWithLineNumbersAndColumn(
        lldb::SBFileSpec(scope->file, false), scope->line, scope->column,
        lines("stop-line-count-before"), lines("stop-line-count-after"), "->", stream);
    *text = ptrail_arena_copy_string(arena, stream.GetSize() ? stream.GetData() : "");
    return *text ? nullptr : ptrail_out_of_memory();
}

} // namespace

const ptrail_history_host historyHost = {openModule, findFunction, findLine, findBreakpoints,
                                         showSource};

} // namespace ptrail
