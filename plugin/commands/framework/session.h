/* What ptrail keeps for a debugger, and for each of its targets. The host owns both. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_SESSION_H
#define PTRAIL_COMMANDS_FRAMEWORK_SESSION_H

#include "commands/framework/state.h"
#include "commands/host/host.h"
#include "commands/tables.h"

struct ptrail_session {
    const struct ptrail_host *host;
    struct ptrail_settings settings;
    struct ptrail_states states;
};

void ptrail_session_init(struct ptrail_session *session, const struct ptrail_host *host);
void ptrail_session_deinit(struct ptrail_session *session);

/* A zeroed one has no trace. */
struct ptrail_target {
    struct ptrail_shared_trace *shared; /* by the targets of one recording */
    size_t process_index;               /* in the recording */
    /* Set while the process is traced live, and called before each command that needs the trace.
     * It leaves `*fresh` null if the recording that it gave last still holds, else passes on a
     * reference to a new one. It may call ptrail_target_drop_trace() instead. */
    struct ptrail_error *(*refresh)(struct ptrail_invocation *invocation,
                                    struct ptrail_recording **fresh);
    /* Set while the target's process is still to be connected, and called before it is needed. */
    struct ptrail_error *(*wake)(struct ptrail_invocation *invocation);
    struct ptrail_states states;
};

void ptrail_target_deinit(struct ptrail_target *target);

static inline bool ptrail_target_is_traced(const struct ptrail_target *target) {
    return target->shared || target->refresh;
}

/* As of the last recording; null if there is none. */
const struct ptrail_process *ptrail_target_process(const struct ptrail_target *target);

/* Makes `targets[n]` show process n of a loaded recording, which is retained. */
struct ptrail_error *ptrail_targets_attach(struct ptrail_target *const *targets,
                                           struct ptrail_recording *recording);
/* Makes `to` show the process and the trace that `from` has now, whatever becomes of `from`. */
void ptrail_target_share(struct ptrail_target *to, const struct ptrail_target *from);
/* Forgets the trace, what was kept about it, and `refresh`. */
void ptrail_target_drop_trace(struct ptrail_target *target);

/* Sets the invocation's `trace` and `trace_states` to those of its target, as of this stop and
 * these settings. Fails if the target is not traced, or a loaded trace's code has changed on disk.
 */
struct ptrail_error *ptrail_invocation_open_trace(struct ptrail_invocation *invocation);

#endif
