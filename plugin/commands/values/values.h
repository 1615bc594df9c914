/* What commands that use values share. */
#ifndef PTRAIL_COMMANDS_VALUES_VALUES_H
#define PTRAIL_COMMANDS_VALUES_VALUES_H

#include "commands/framework/invocation.h"
#include "values/values.h"

/* The reader belongs to the trace. */
struct ptrail_error *ptrail_invocation_values(struct ptrail_invocation *invocation,
                                              struct ptrail_values **values);
/* The same for an option that is of no use without values. It fails if the trace has none. */
struct ptrail_error *ptrail_require_values(struct ptrail_invocation *invocation, const char *option,
                                           struct ptrail_values **values);

#endif
