#include "lldb/host/addresses.h"

#include <lldb/API/SBModule.h>
#include <lldb/API/SBModuleSpec.h>
#include <lldb/API/SBSection.h>

namespace ptrail {

lldb::SBAddress resolveAddress(ptrail_context &context, const ptrail_code_address &code) {
    if (code.is_current) {
        lldb::SBAddress address = context.target.ResolveLoadAddress(code.address);
        if (address.GetSection().IsValid() &&
            (!code.file || address.GetFileAddress() == code.address - code.bias))
            return address;
    }
    if (!code.file)
        return {};
    auto [entry, isNew] = context.modules.try_emplace(code.file);
    if (isNew) {
        lldb::SBModuleSpec spec;
        spec.SetFileSpec(lldb::SBFileSpec(code.file, false));
        entry->second = lldb::SBModule(spec);
    }
    return entry->second.ResolveFileAddress(code.address - code.bias);
}

} // namespace ptrail
