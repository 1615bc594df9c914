/* Shows what one write did to the object that is searched for. */
#ifndef PTRAIL_COMMANDS_VALUES_CHANGE_H
#define PTRAIL_COMMANDS_VALUES_CHANGE_H

#include "base/text/json_writer.h"
#include "commands/host/values.h"
#include "commands/values/values.h"

/* Adds members to `json` or, if that is null, text to `out`. */
struct ptrail_error *ptrail_show_change(struct ptrail_invocation *invocation,
                                        struct ptrail_values *values,
                                        const struct ptrail_host_object *object,
                                        const struct ptrail_write *write, struct ptrail_writer *out,
                                        struct ptrail_json *json);

#endif
