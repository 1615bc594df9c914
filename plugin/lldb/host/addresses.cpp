#include "lldb/host/addresses.h"

#include <lldb/API/SBModule.h>
#include <lldb/API/SBModuleSpec.h>
#include <lldb/API/SBSection.h>
#include <lldb/API/SBStringList.h>

#include <algorithm>
#include <climits>
#include <cstring>

namespace ptrail {
namespace {

lldb::SBAddress resolveLoaded(ptrail_context &context, const ptrail_code_address &code) {
    if (!code.is_current)
        return {};
    lldb::SBAddress address = context.target.ResolveLoadAddress(code.address);
    bool fits = address.GetSection().IsValid() &&
                (!code.file || address.GetFileAddress() == code.address - code.bias);
    return fits ? address : lldb::SBAddress();
}

bool hasUuid(const lldb::SBModule &module, const char *uuid) {
    const char *shown = module.GetUUIDString();
    std::string digits = shown ? shown : "";
    digits.erase(std::remove(digits.begin(), digits.end(), '-'), digits.end());
    return !strcasecmp(digits.c_str(), uuid);
}

// The target's own module comes first, since the user may have added symbols to it.
lldb::SBModule openFile(lldb::SBTarget &target, const ptrail_code_address &code) {
    lldb::SBFileSpec file(code.file, false);
    if (lldb::SBModule module = target.FindModule(file);
        module && (!code.uuid || hasUuid(module, code.uuid)))
        return module;
    for (uint32_t i = 0; code.uuid && i < target.GetNumModules(); i++)
        if (lldb::SBModule module = target.GetModuleAtIndex(i); hasUuid(module, code.uuid))
            return module;
    lldb::SBModuleSpec spec;
    spec.SetFileSpec(file);
    return lldb::SBModule(spec);
}

lldb::SBModule resolveFile(ptrail_context &context, const ptrail_code_address &code) {
    if (!code.file)
        return {};
    auto [entry, isNew] = context.modules.try_emplace(code.file);
    if (isNew)
        entry->second = openFile(context.target, code);
    return entry->second;
}

} // namespace

lldb::SBModule resolveModule(ptrail_context &context, const ptrail_code_address &code) {
    lldb::SBAddress loaded = resolveLoaded(context, code);
    return loaded ? loaded.GetModule() : resolveFile(context, code);
}

lldb::SBAddress resolveAddress(ptrail_context &context, const ptrail_code_address &code) {
    lldb::SBAddress loaded = resolveLoaded(context, code);
    return loaded ? loaded
                  : resolveFile(context, code).ResolveFileAddress(code.address - code.bias);
}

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

const char *plainName(const char *name) {
    return name && !strncmp(name, "::", 2) ? name + 2 : name;
}

} // namespace ptrail
