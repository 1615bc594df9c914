#include "lldb/host/addresses.h"
#include "lldb/host/host.h"

extern "C" {
#include "symbols/names.h"
}

#include <lldb/API/SBInstruction.h>
#include <lldb/API/SBStream.h>
#include <lldb/API/SBSymbolContext.h>

#include <cstring>
#include <regex.h>

namespace ptrail {
namespace {

void markAvoided(ptrail_context &context, ptrail_scope *scopes, size_t count) {
    std::string pattern = settingOf(context, "target.process.thread.step-avoid-regexp");
    regex_t avoided;
    if (pattern.empty() || regcomp(&avoided, pattern.c_str(), REG_EXTENDED | REG_NOSUB))
        return;
    for (size_t level = 0; level < count; level++) {
        const char *name = scopes[level].name;
        // LLDB leaves the return type in an inlined call's name, and so steps into more of those.
        scopes[level].is_avoided =
            name &&
            !regexec(&avoided, level ? name : ptrail_name_without_result(name), 0, nullptr, 0);
    }
    regfree(&avoided);
}

bool hasRangeStartingAt(lldb::SBBlock block, const lldb::SBAddress &address) {
    uint32_t index = block.GetRangeIndexForBlockAddress(address);
    return index != UINT32_MAX && block.GetRangeStartAddress(index) == address;
}

// Gives file addresses. An inlined call may begin or end in the middle of a row of the line table.
std::pair<uint64_t, uint64_t> extentOf(lldb::SBSymbolContext &found,
                                       const lldb::SBAddress &address) {
    auto between = [](const lldb::SBAddress &start, const lldb::SBAddress &end) {
        return std::make_pair(start.GetFileAddress(), end.GetFileAddress());
    };
    lldb::SBLineEntry line = found.GetLineEntry();
    lldb::SBSymbol symbol = found.GetSymbol();
    if (!line && !found.GetFunction() && symbol.GetEndAddress())
        return between(symbol.GetStartAddress(), symbol.GetEndAddress());
    if (!line)
        return {address.GetFileAddress(), address.GetFileAddress() + 1};
    auto row = between(line.GetStartAddress(), line.GetEndAddress());
    lldb::SBBlock block = found.GetBlock();
    uint32_t index = block.GetRangeIndexForBlockAddress(address);
    if (index == UINT32_MAX)
        return row;
    auto range = between(block.GetRangeStartAddress(index), block.GetRangeEndAddress(index));
    return {std::max(row.first, range.first), std::min(row.second, range.second)};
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

ptrail_error *findPlace(ptrail_context *context, const ptrail_code_address *code,
                        ptrail_place_detail detail, ptrail_arena *arena, ptrail_place *place) {
    lldb::SBAddress address = resolveAddress(*context, *code);
    const uint32_t functionOnly = uint32_t{lldb::eSymbolContextModule} |
                                  uint32_t{lldb::eSymbolContextFunction} |
                                  uint32_t{lldb::eSymbolContextSymbol};
    lldb::SBSymbolContext found = address.GetSymbolContext(
        detail == PTRAIL_PLACE_FUNCTION ? functionOnly : uint32_t{lldb::eSymbolContextEverything});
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
    place->module = found.GetModule().GetFileSpec().GetFilename();
    place->scopes = scopes;
    place->scope_count = level + 1;
    for (lldb::SBBlock &block : inlined) {
        scopes[level].name = block.GetInlinedName();
        scopes[level].key = reinterpret_cast<uintptr_t>(identityOf(block));
        if (place->beginning_inlines == inlined.size() - level &&
            hasRangeStartingAt(block, address))
            place->beginning_inlines++;
        if (!locate(scopes[--level], block.GetInlinedCallSiteFile(), block.GetInlinedCallSiteLine(),
                    block.GetInlinedCallSiteColumn(), arena))
            return ptrail_out_of_memory();
    }
    lldb::SBFunction function = found.GetFunction();
    lldb::SBSymbol symbol = found.GetSymbol();
    scopes[0].name = function ? function.GetName() : symbol.GetName();
    const char *innermost = scopes[inlined.size()].name;
    place->is_rooted = plainName(innermost) != innermost;
    for (level = 0; level < place->scope_count; level++)
        scopes[level].name = plainName(scopes[level].name);
    scopes[0].key = reinterpret_cast<uintptr_t>(identityOf(function));
    place->symbol_key = reinterpret_cast<uintptr_t>(identityOf(symbol));
    uint64_t bias = code->address - address.GetFileAddress();
    auto [start, end] = extentOf(found, address);
    place->start = start + bias;
    place->end = end + bias;
    if (detail != PTRAIL_PLACE_FOR_STEPS)
        return nullptr;
    markAvoided(*context, scopes, place->scope_count);
    place->begins_line = line && line.GetStartAddress() == address;
    if (function) {
        place->function_start = function.GetStartAddress().GetFileAddress() + bias;
        place->prologue_end = place->function_start + function.GetPrologueByteSize();
    }
    return nullptr;
}

ptrail_error *stopContext(ptrail_context *context, const ptrail_code_address *code,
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
        std::string flavor = settingOf(*context, "target.x86-disassembly-flavor");
        context->instructions =
            target.GetInstructionsWithFlavor(address, flavor.c_str(), bytes, size);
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

ptrail_assembly_syntax syntax(ptrail_context *context) {
    return {static_cast<uint8_t>(8 * context->target.GetAddressByteSize()),
            settingOf(*context, "target.x86-disassembly-flavor") == "intel"};
}

} // namespace

const ptrail_symbols_host symbolsHost = {findPlace, stopContext, disassemble, syntax};

} // namespace ptrail
