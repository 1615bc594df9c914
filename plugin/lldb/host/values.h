// The host's side of commands/host/values.h.
#ifndef PTRAIL_LLDB_HOST_VALUES_H
#define PTRAIL_LLDB_HOST_VALUES_H

#include "lldb/session.h"

extern "C" {
#include "commands/host/values.h"
}

namespace ptrail {

extern const ptrail_values_host valuesHost;

} // namespace ptrail

#endif
