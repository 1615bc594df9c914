#include "lldb/host/addresses.h"
#include "lldb/host/host.h"
#include "lldb/host/second_target.h"

extern "C" {
#include "commands/host/locations.h"
}

#include <lldb/API/SBBreakpointLocation.h>
#include <lldb/API/SBSymbolContextList.h>

#include <algorithm>
#include <regex.h>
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
    modules.reserve(context.target.GetNumModules() + context.modules.size());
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
        ptrail_error_destroy(createEmptyTarget(m_debugger, context.target.GetTriple(), *this));
        m_debugger.SetSelectedTarget(selected);
        for (lldb::SBModule &module : modulesOf(context))
            AddModule(module);
    }
    ScratchTarget(const ScratchTarget &) = delete;
    ~ScratchTarget() { m_debugger.DeleteTarget(*this); }

private:
    lldb::SBDebugger m_debugger;
};

using Names = std::set<std::string, std::less<>>;

// Which function an indirect one chose is not in the symbols, so its stubs stand for it. LLDB's
// index of names leaves stubs out.
ptrail_error *reportStubs(ptrail_context &context, const Names &names, ptrail_location_sink sink) {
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

ptrail_error *reportSymbol(ptrail_context &context, lldb::SBSymbol symbol, Names &indirect,
                           ptrail_location_sink sink) {
    ptrail_host_location found = {};
    found.is_function = true;
    found.name = symbol.GetName();
    if (symbol.GetType() == lldb::eSymbolTypeResolver && found.name)
        indirect.insert(found.name);
    return symbol.GetType() == lldb::eSymbolTypeCode
               ? report(context, symbol.GetStartAddress(), found, sink)
               : nullptr;
}

ptrail_error *reportMatches(ptrail_context &context, lldb::SBSymbolContextList matches,
                            Names &indirect, ptrail_location_sink sink) {
    for (uint32_t i = 0; i < matches.GetSize(); i++) {
        lldb::SBSymbolContext match = matches.GetContextAtIndex(i);
        lldb::SBBlock block = match.GetBlock();
        lldb::SBFunction function = match.GetFunction();
        ptrail_host_location found = {};
        found.is_function = !block.IsInlined();
        found.name = plainName(block.IsInlined() ? block.GetInlinedName() : function.GetName());
        if (block.IsInlined())
            PTRAIL_TRY(report(context, block.GetRangeStartAddress(0), found, sink));
        else if (function)
            PTRAIL_TRY(report(context, function.GetStartAddress(), found, sink));
        else
            PTRAIL_TRY(reportSymbol(context, match.GetSymbol(), indirect, sink));
    }
    return nullptr;
}

// LLDB's search by pattern misses methods in a module where it finds any other function.
ptrail_error *reportMatchingSymbols(ptrail_context &context, const char *pattern, Names &indirect,
                                    ptrail_location_sink sink) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB))
        return nullptr;
    ptrail_error *error = nullptr;
    for (lldb::SBModule &module : modulesOf(context)) {
        for (size_t k = module.GetNumSymbols(); k-- && !error;) {
            lldb::SBSymbol symbol = module.GetSymbolAtIndex(k);
            if (symbol.GetType() == lldb::eSymbolTypeCode && symbol.GetName() &&
                !regexec(&compiled, symbol.GetName(), 0, nullptr, 0))
                error = reportSymbol(context, symbol, indirect, sink);
        }
    }
    regfree(&compiled);
    return error;
}

ptrail_error *findFunction(ptrail_context *context, const char *name, bool isPattern,
                           ptrail_location_sink sink) {
    Names indirect;
    if (isPattern) {
        ScratchTarget scratch(*context);
        PTRAIL_TRY(reportMatches(
            *context, scratch.FindGlobalFunctions(name, 0, lldb::eMatchTypeRegex), indirect, sink));
        PTRAIL_TRY(reportMatchingSymbols(*context, name, indirect, sink));
    } else {
        for (lldb::SBModule &module : modulesOf(*context))
            PTRAIL_TRY(reportMatches(
                *context, module.FindFunctions(name, lldb::eFunctionNameTypeAuto), indirect, sink));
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

} // namespace

const ptrail_locations_host locationsHost = {openModule, findFunction, findLine};

} // namespace ptrail
