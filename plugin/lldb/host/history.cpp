#include "lldb/host/addresses.h"
#include "lldb/host/host.h"

extern "C" {
#include "commands/host/history.h"
}

#include <lldb/API/SBBreakpointLocation.h>
#include <lldb/API/SBProcess.h>
#include <lldb/API/SBSourceManager.h>
#include <lldb/API/SBStream.h>
#include <lldb/API/SBStringList.h>
#include <lldb/API/SBSymbolContextList.h>

#include <climits>
#include <cstring>
#include <regex.h>

namespace ptrail {
namespace {

std::string pathOf(const lldb::SBFileSpec &file) {
    char path[PATH_MAX] = "";
    file.GetPath(path, sizeof path);
    return path;
}

std::string settingOf(ptrail_context &context, const char *name) {
    lldb::SBStringList value =
        lldb::SBDebugger::GetInternalVariableValue(name, context.debugger.GetInstanceName());
    return value.GetSize() ? value.GetStringAtIndex(0) : "";
}

// LLDB puts "::" before the name of an extern "C" function, though not in its own backtraces.
const char *plainName(const char *name) {
    return name && !strncmp(name, "::", 2) ? name + 2 : name;
}

// The name less a template's return type, which step-avoid-regexp is not meant to see.
std::string qualifiedName(const std::string &name) {
    size_t start = 0;
    int depth = 0;
    for (size_t i = 0; i < name.size() && (depth || name[i] != '('); i++) {
        depth += (name[i] == '<') - (name[i] == '>');
        if (name.compare(i, strlen("operator"), "operator") == 0)
            break;
        if (name[i] == ' ' && !depth)
            start = i + 1;
    }
    return name.substr(start);
}

void markAvoided(ptrail_context &context, ptrail_scope *scopes, size_t count) {
    std::string pattern = settingOf(context, "target.process.thread.step-avoid-regexp");
    regex_t avoided;
    if (pattern.empty() || regcomp(&avoided, pattern.c_str(), REG_EXTENDED | REG_NOSUB))
        return;
    for (size_t level = 0; level < count; level++) {
        const char *name = scopes[level].name;
        // LLDB leaves the return type in an inlined call's name, and so steps into more of those.
        scopes[level].is_avoided =
            name && !regexec(&avoided, level ? name : qualifiedName(name).c_str(), 0, nullptr, 0);
    }
    regfree(&avoided);
}

bool hasRangeStartingAt(lldb::SBBlock block, const lldb::SBAddress &address) {
    uint32_t index = block.GetRangeIndexForBlockAddress(address);
    return index != UINT32_MAX && block.GetRangeStartAddress(index) == address;
}

// An inlined call may end in the middle of a row of the line table.
uint64_t endOfScopes(const lldb::SBLineEntry &line, lldb::SBBlock block,
                     const lldb::SBAddress &address) {
    uint64_t end = line.GetEndAddress().GetFileAddress();
    uint32_t index = block.GetRangeIndexForBlockAddress(address);
    if (index != UINT32_MAX)
        end = std::min(end, block.GetRangeEndAddress(index).GetFileAddress());
    return end;
}

bool locate(ptrail_scope &scope, const lldb::SBFileSpec &file, uint32_t line, uint32_t column,
            ptrail_arena *arena) {
    if (!file)
        return true;
    scope.line = line;
    scope.column = column;
    scope.file = ptrail_arena_copy_string(arena, pathOf(file).c_str());
    return scope.file;
}

ptrail_error *describe(ptrail_context *context, const ptrail_code_address *code, bool forStepping,
                       ptrail_arena *arena, ptrail_source_place *place) {
    lldb::SBAddress address = resolveAddress(*context, *code);
    lldb::SBSymbolContext found = address.GetSymbolContext(lldb::eSymbolContextEverything);
    std::vector<lldb::SBBlock> inlined; // innermost first
    for (lldb::SBBlock block = found.GetBlock().GetContainingInlinedBlock(); block;
         block = block.GetParent().GetContainingInlinedBlock())
        inlined.push_back(block);

    size_t level = inlined.size();
    auto *scopes = static_cast<ptrail_scope *>(
        ptrail_arena_allocate(arena, (level + 1) * sizeof(ptrail_scope)));
    lldb::SBLineEntry line = found.GetLineEntry();
    if (!scopes ||
        !locate(scopes[level], line.GetFileSpec(), line.GetLine(), line.GetColumn(), arena))
        return ptrail_out_of_memory();
    *place = {};
    place->scopes = scopes;
    place->scope_count = level + 1;
    for (lldb::SBBlock &block : inlined) {
        scopes[level].name = plainName(block.GetInlinedName());
        scopes[level].key = reinterpret_cast<uintptr_t>(identityOf(block));
        if (place->beginning_inlines == inlined.size() - level &&
            hasRangeStartingAt(block, address))
            place->beginning_inlines++;
        if (!locate(scopes[--level], block.GetInlinedCallSiteFile(), block.GetInlinedCallSiteLine(),
                    block.GetInlinedCallSiteColumn(), arena))
            return ptrail_out_of_memory();
    }
    lldb::SBFunction function = found.GetFunction();
    scopes[0].name = plainName(function ? function.GetName() : found.GetSymbol().GetName());
    uint64_t bias = code->address - address.GetFileAddress();
    place->end = line ? endOfScopes(line, found.GetBlock(), address) + bias : code->address + 1;
    if (!forStepping)
        return nullptr;
    markAvoided(*context, scopes, place->scope_count);
    place->begins_line = line && line.GetStartAddress() == address;
    if (function) {
        place->function_start = function.GetStartAddress().GetFileAddress() + bias;
        place->prologue_end = place->function_start + function.GetPrologueByteSize();
    }
    return nullptr;
}

ptrail_error *report(ptrail_context &context, lldb::SBAddress address,
                     ptrail_host_location location, ptrail_location_sink sink) {
    std::string file = pathOf(address.GetModule().GetFileSpec());
    location.file = file.empty() ? nullptr : file.c_str();
    location.file_address = address.GetFileAddress();
    location.load_address = address.GetLoadAddress(context.target);
    return sink.add(sink.context, &location);
}

// Which function an indirect one chose is not in the symbols, so its stubs stand for it. LLDB's
// index of names leaves stubs out.
ptrail_error *reportStubs(ptrail_context &context, const char *name, ptrail_location_sink sink) {
    for (uint32_t i = 0; i < context.target.GetNumModules(); i++) {
        lldb::SBModule module = context.target.GetModuleAtIndex(i);
        for (size_t k = module.GetNumSymbols(); k--;) {
            lldb::SBSymbol symbol = module.GetSymbolAtIndex(k);
            if (symbol.GetType() == lldb::eSymbolTypeTrampoline && symbol.GetName() &&
                !strcmp(symbol.GetName(), name))
                PTRAIL_TRY(report(context, symbol.GetStartAddress(), {}, sink));
        }
    }
    return nullptr;
}

ptrail_error *findFunction(ptrail_context *context, const char *name, ptrail_location_sink sink) {
    lldb::SBSymbolContextList matches =
        context->target.FindFunctions(name, lldb::eFunctionNameTypeAuto);
    for (uint32_t i = 0; i < matches.GetSize(); i++) {
        lldb::SBSymbolContext match = matches.GetContextAtIndex(i);
        lldb::SBBlock block = match.GetBlock();
        lldb::SBSymbol symbol = match.GetSymbol();
        ptrail_host_location entry = {};
        entry.is_function = true;
        if (block.IsInlined())
            PTRAIL_TRY(report(*context, block.GetRangeStartAddress(0), {}, sink));
        else if (match.GetFunction())
            PTRAIL_TRY(report(*context, match.GetFunction().GetStartAddress(), entry, sink));
        else if (symbol.GetType() == lldb::eSymbolTypeResolver)
            PTRAIL_TRY(reportStubs(*context, name, sink));
        else if (symbol.GetType() == lldb::eSymbolTypeCode)
            PTRAIL_TRY(report(*context, symbol.GetStartAddress(), entry, sink));
    }
    return nullptr;
}

// Nothing short of a breakpoint finds the same instructions for a line. It is set in a scratch
// target with the same modules, where it touches no process and uses up none of the user's ids.
ptrail_error *findLine(ptrail_context *context, const char *file, uint32_t line, uint32_t column,
                       ptrail_location_sink sink) {
    lldb::SBTarget selected = context->debugger.GetSelectedTarget();
    lldb::SBTarget scratch =
        context->debugger.CreateTargetWithFileAndTargetTriple("", context->target.GetTriple());
    context->debugger.SetSelectedTarget(selected);
    for (uint32_t i = 0; i < context->target.GetNumModules(); i++) {
        lldb::SBModule module = context->target.GetModuleAtIndex(i);
        scratch.AddModule(module);
    }
    lldb::SBFileSpecList anyModule;
    lldb::SBBreakpoint breakpoint = scratch.BreakpointCreateByLocation(
        lldb::SBFileSpec(file, false), line, column, 0, anyModule);
    ptrail_error *error = nullptr;
    for (int i = 0; !error && i < static_cast<int>(breakpoint.GetNumLocations()); i++)
        error = report(*context, breakpoint.GetLocationAtIndex(i).GetAddress(), {}, sink);
    context->debugger.DeleteTarget(scratch);
    return error;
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

const ptrail_history_host historyHost = {describe, findFunction, findLine, findBreakpoints,
                                         showSource};

} // namespace ptrail
