#include "commands/values/values.h"

#include "trace/trace.h"

static void destroy_values(void *state) {
    ptrail_values_destroy(*(struct ptrail_values **)state);
}

struct ptrail_error *ptrail_invocation_values(struct ptrail_invocation *invocation,
                                              struct ptrail_values **values) {
    static const struct ptrail_state_kind kind = {sizeof *values, destroy_values};
    struct ptrail_values **kept = ptrail_states_get(invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    if (!*kept)
        PTRAIL_TRY(ptrail_values_create(invocation->trace, kept));
    *values = *kept;
    return NULL;
}

struct ptrail_error *ptrail_require_values(struct ptrail_invocation *invocation, const char *option,
                                           struct ptrail_values **values) {
    const struct ptrail_recording *recording = ptrail_trace_recording(invocation->trace);
    if (!recording->values)
        return ptrail_fail("%s needs values, and this trace has none. The emulator records them "
                           "('process trace launch'), and 'trace save --values' keeps them",
                           option);
    if (ptrail_values_absence(recording))
        return ptrail_fail("%s needs values, and this trace has none: %s", option,
                           ptrail_values_absence(recording));
    return ptrail_invocation_values(invocation, values);
}
