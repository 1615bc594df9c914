#include "lldb/host/addresses.h"
#include "lldb/host/host.h"

#include <lldb/API/SBInstruction.h>
#include <lldb/API/SBStream.h>
#include <lldb/API/SBStringList.h>
#include <lldb/API/SBSymbolContext.h>

#include <climits>
#include <cstring>

namespace ptrail {
namespace {

template <typename Range>
void setExtent(ptrail_place *place, Range &range, const lldb::SBAddress &address, uint64_t loaded) {
    uint64_t bias = loaded - address.GetFileAddress();
    lldb::SBAddress end = range.GetEndAddress();
    if (end.IsValid()) {
        place->start = range.GetStartAddress().GetFileAddress() + bias;
        place->end = end.GetFileAddress() + bias;
    }
}

ptrail_error *findPlace(ptrail_context *context, const ptrail_code_address *code,
                        ptrail_arena *arena, ptrail_place *place) {
    lldb::SBAddress address = resolveAddress(*context, *code);
    lldb::SBSymbolContext found = address.GetSymbolContext(lldb::eSymbolContextEverything);
    lldb::SBSymbol symbol = found.GetSymbol();
    lldb::SBFunction function = found.GetFunction();
    lldb::SBBlock inlined = found.GetBlock().GetContainingInlinedBlock();
    lldb::SBLineEntry line = found.GetLineEntry();
    *place = {};
    place->module = found.GetModule().GetFileSpec().GetFilename();
    place->function = inlined    ? inlined.GetInlinedName()
                      : function ? function.GetName()
                                 : symbol.GetName();
    place->symbol_key = identityOf(symbol);
    place->function_key = identityOf(function);
    place->inlined_key = identityOf(inlined);
    if (line)
        setExtent(place, line, address, code->address);
    else if (symbol && !function)
        setExtent(place, symbol, address, code->address);
    if (!line || !line.GetLine())
        return nullptr;
    place->line = line.GetLine();
    place->column = line.GetColumn();
    char path[PATH_MAX];
    line.GetFileSpec().GetPath(path, sizeof path);
    place->source = ptrail_arena_copy_string(arena, path);
    return place->source ? nullptr : ptrail_out_of_memory();
}

ptrail_error *describe(ptrail_context *context, const ptrail_code_address *code,
                       ptrail_arena *arena, const char **text) {
    lldb::SBAddress address = resolveAddress(*context, *code);
    lldb::SBStream stream;
    address.GetDescription(stream);
    std::string description(stream.GetData(), stream.GetSize());
    const char *name = address.GetModule().GetFileSpec().GetFilename();
    std::string prefix = std::string(name ? name : "") + '`';
    // Further lines describe the callers of inlined code.
    description.erase(std::min(description.find('\n' + prefix), description.size()));
    if (description.rfind(prefix, 0) == 0)
        description.erase(0, prefix.size());
    *text = ptrail_arena_copy_string(arena, description.c_str());
    return *text ? nullptr : ptrail_out_of_memory();
}

const char *nameOf(lldb::InstructionControlFlowKind kind) {
    static const char *const names[] = {"unknown",   "other",    "call",       "return",  "jump",
                                        "cond jump", "far call", "far return", "far jump"};
    static_assert(std::size(names) == lldb::eInstructionControlFlowKindFarJump + 1);
    return names[kind];
}

const char *orEmpty(const char *text) {
    return text ? text : "";
}

ptrail_disassembly disassemble(ptrail_context *context, const ptrail_code_address *code,
                               const uint8_t *bytes, size_t size) {
    lldb::SBTarget &target = context->target;
    lldb::SBAddress address = resolveAddress(*context, *code);
    bool isLoaded = address.GetLoadAddress(target) == code->address;
    if (!isLoaded)
        address = lldb::SBAddress(lldb::SBSection(), code->address);
    if (!size)
        return {};
    if (!context->instructions.IsValid()) {
        lldb::SBStringList flavor = lldb::SBDebugger::GetInternalVariableValue(
            "target.x86-disassembly-flavor", context->debugger.GetInstanceName());
        context->instructions =
            target.GetInstructionsWithFlavor(address, flavor.GetStringAtIndex(0), bytes, size);
        if (!context->instructions.IsValid())
            return {};
    }
    disassembleAgain(context->instructions, address, bytes, size);
    lldb::SBInstruction instruction = context->instructions.GetInstructionAtIndex(0);
    if (!instruction)
        return {};
    return {orEmpty(instruction.GetMnemonic(target)), orEmpty(instruction.GetOperands(target)),
            orEmpty(instruction.GetComment(target)), nameOf(instruction.GetControlFlowKind(target)),
            instruction.GetByteSize()};
}

} // namespace

const ptrail_symbols_host symbolsHost = {findPlace, describe, disassemble};

} // namespace ptrail
