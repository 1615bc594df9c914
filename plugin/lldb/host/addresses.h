// Finds the code of a trace in LLDB's modules, and reads what they say.
#ifndef PTRAIL_LLDB_HOST_ADDRESSES_H
#define PTRAIL_LLDB_HOST_ADDRESSES_H

#include "lldb/session.h"

extern "C" {
#include "commands/host/symbols.h"
}

#include <lldb/API/SBAddress.h>

namespace ptrail {

// The module that held the code when it ran; invalid if LLDB can have no such module.
lldb::SBModule resolveModule(ptrail_context &context, const ptrail_code_address &code);

// An address in that module.
lldb::SBAddress resolveAddress(ptrail_context &context, const ptrail_code_address &code);

std::string pathOf(const lldb::SBFileSpec &file);
std::string settingOf(ptrail_context &context, const char *name);

// LLDB puts "::" before the name of an extern "C" function, though not in its own backtraces.
const char *plainName(const char *name);

} // namespace ptrail

#endif
