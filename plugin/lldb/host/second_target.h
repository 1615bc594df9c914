// The target in which a process that cannot itself be served shows its past.
#ifndef PTRAIL_LLDB_HOST_SECOND_TARGET_H
#define PTRAIL_LLDB_HOST_SECOND_TARGET_H

#include "lldb/session.h"

namespace ptrail {

// Leaves the selected platform as it was.
ptrail_error *createEmptyTarget(lldb::SBDebugger &debugger, const char *triple,
                                lldb::SBTarget &target);

// As commands/host/replay.h describes them.
ptrail_error *openSecondTarget(ptrail_context *context, const char *triple, ptrail_target **target,
                               uint32_t *index);
bool closeSecondTarget(ptrail_context *context, uint32_t *index);

bool isSecondTarget(ptrail_context &context);
// Copies from the first target what must wait until the second has its process.
void completeSecondTarget(ptrail_context &context);

} // namespace ptrail

#endif
