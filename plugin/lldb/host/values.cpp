#include "lldb/host/values.h"

#include <lldb/API/SBData.h>
#include <lldb/API/SBExpressionOptions.h>
#include <lldb/API/SBFrame.h>
#include <lldb/API/SBSymbolContextList.h>
#include <lldb/API/SBValue.h>

#include <cstring>

struct ptrail_host_type {
    lldb::SBType type;
};

namespace ptrail {
namespace {

bool isSound(lldb::SBValue &value) {
    return value.IsValid() && (value.GetError().Success() || value.GetType().IsValid());
}

lldb::SBValue findVariable(ptrail_context &context, const char *text) {
    lldb::SBValue value =
        context.thread.GetSelectedFrame().GetValueForVariablePath(text, lldb::eNoDynamicValues);
    if (isSound(value))
        return value;
    // A frame knows only the globals of its own file, and expressions need a process that is alive.
    size_t length = strcspn(text, ".[-");
    value = context.target.FindFirstGlobalVariable(std::string(text, length).c_str());
    return text[length] ? value.GetValueForExpressionPath(text + length) : value;
}

lldb::SBValue evaluate(ptrail_context &context, const char *text) {
    lldb::SBFrame frame = context.thread.GetSelectedFrame();
    lldb::SBExpressionOptions options;
    options.SetAllowJIT(false);
    options.SetSuppressPersistentResult(true);
    options.SetFetchDynamicValue(lldb::eNoDynamicValues);
    return frame.IsValid() ? frame.EvaluateExpression(text, options)
                           : context.target.EvaluateExpression(text, options);
}

// An expression would take a global with no debug information for 8 bytes, and fail in Go.
bool findSymbol(lldb::SBTarget &target, const char *name, ptrail_host_object *object) {
    lldb::SBSymbol symbol =
        target.FindSymbols(name, lldb::eSymbolTypeData).GetContextAtIndex(0).GetSymbol();
    *object = {symbol.GetStartAddress().GetLoadAddress(target), symbol.GetSize()};
    return object->address != LLDB_INVALID_ADDRESS;
}

ptrail_error *findObject(ptrail_context *context, const char *text, ptrail_host_object *object) {
    lldb::SBValue value = findVariable(*context, text);
    if (!isSound(value) && findSymbol(context->target, text, object))
        return nullptr;
    if (!isSound(value))
        value = evaluate(*context, text);
    if (!isSound(value)) {
        std::string reason = value.GetError().Fail() ? value.GetError().GetCString() : "no value";
        // Notes on the language of the expression may come first.
        constexpr std::string_view LABEL = "error: ";
        if (size_t label = reason.find(LABEL); label != std::string::npos)
            reason.erase(0, label + LABEL.size());
        return ptrail_fail("cannot evaluate '%s': %s", text,
                           reason.erase(reason.find_last_not_of('\n') + 1).c_str());
    }
    if (value.GetType().IsReferenceType())
        value = value.Dereference();
    lldb::SBType type = value.GetType();
    lldb::addr_t address = value.GetLoadAddress();
    if (address == LLDB_INVALID_ADDRESS && value.GetError().Fail()) {
        // It may lie in memory that has been unmapped since.
        std::string path = "&(" + std::string(text) + ")";
        lldb::SBValue pointer = findVariable(*context, path.c_str());
        if (!isSound(pointer))
            pointer = evaluate(*context, path.c_str());
        address = pointer.GetValueAsUnsigned(LLDB_INVALID_ADDRESS);
    }
    if (address == LLDB_INVALID_ADDRESS) {
        lldb::SBError error;
        lldb::ValueType kind = value.GetValueType();
        address = value.GetValueAsUnsigned(error);
        if (error.Fail() ||
            (kind != lldb::eValueTypeConstResult && kind != lldb::eValueTypeRegister))
            return ptrail_fail("'%s' has no address of its own at this position; for a bit-field, "
                               "name the structure that holds it",
                               text);
        type = type.GetCanonicalType().GetPointeeType();
    }
    constexpr uint32_t SIMPLE =
        lldb::eTypeIsScalar | lldb::eTypeIsPointer | lldb::eTypeIsEnumeration;
    *object = {address, type.GetByteSize()};
    if (object->size && type.GetTypeFlags() & SIMPLE)
        object->type = new ptrail_host_type{type};
    return nullptr;
}

const char *formatValue(ptrail_context *context, const ptrail_host_type *type, const void *bytes,
                        size_t size, ptrail_arena *arena) {
    lldb::SBError error;
    lldb::SBData data;
    data.SetData(error, bytes, size, lldb::eByteOrderLittle, sizeof(uint64_t));
    lldb::SBValue value = context->target.CreateValueFromData("value", data, type->type);
    std::string text = value.GetValue() ? value.GetValue() : "";
    if (value.GetType().GetCanonicalType().GetPointeeType().IsFunctionType()) {
        lldb::SBAddress code = context->target.ResolveLoadAddress(value.GetValueAsUnsigned());
        if (code.GetSymbol().IsValid() && code.GetSymbol().GetStartAddress() == code)
            text = text + " (" + code.GetSymbol().GetDisplayName() + ")";
    }
    return ptrail_arena_copy_string(arena, text.c_str());
}

void releaseType(ptrail_host_type *type) {
    delete type;
}

} // namespace

const ptrail_values_host valuesHost = {findObject, formatValue, releaseType};

} // namespace ptrail
