// Finds the code of a trace in LLDB's modules.
#ifndef PTRAIL_LLDB_HOST_ADDRESSES_H
#define PTRAIL_LLDB_HOST_ADDRESSES_H

#include "lldb/session.h"

extern "C" {
#include "commands/host/symbols.h"
}

#include <lldb/API/SBAddress.h>

namespace ptrail {

// An address in the module that held the code when it ran; invalid if LLDB can have no such module.
lldb::SBAddress resolveAddress(ptrail_context &context, const ptrail_code_address &code);

} // namespace ptrail

#endif
