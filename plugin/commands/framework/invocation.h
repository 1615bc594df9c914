/* One run of a command: what it is given, and where its output goes. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_INVOCATION_H
#define PTRAIL_COMMANDS_FRAMEWORK_INVOCATION_H

#include "base/text/writer.h"
#include "commands/framework/session.h"

struct ptrail_invocation {
    const struct ptrail_host *host;
    struct ptrail_context *context;
    struct ptrail_session *session;
    struct ptrail_target *target; /* null if the debugger has none */
    struct ptrail_texts arguments;

    /* Set for commands that need a trace. The states end when the trace is replaced. */
    struct ptrail_trace *trace;
    struct ptrail_states *trace_states;

    /* Flushed when the command ends, which fails if this did. Ctrl-C makes it fail too. */
    struct ptrail_writer out;
    struct ptrail_progress progress;
    struct ptrail_arena arena; /* freed when the command ends */

    /* Private to invocation.c. */
    const char *file_path;
    int file;
    double start_seconds, next_report_seconds;
    bool interrupted, has_blocked_signal;
};

/* An invocation must not move. */
void ptrail_invocation_init(struct ptrail_invocation *invocation, struct ptrail_session *session,
                            struct ptrail_context *context, struct ptrail_target *target);
/* Ends the invocation. Gives `error`, which may be null, or else any failure of its output. */
struct ptrail_error *ptrail_invocation_finish(struct ptrail_invocation *invocation,
                                              struct ptrail_error *error);

/* Sends further output to a file, which is created or emptied; a null `path` sends it to the
 * debugger. Check the request first, so that a mistyped command leaves the file alone. */
struct ptrail_error *ptrail_invocation_redirect(struct ptrail_invocation *invocation,
                                                const char *path);

/* Makes the command fail with `error`, unless that is null, and destroys it. */
void ptrail_invocation_complain(struct ptrail_invocation *invocation, struct ptrail_error *error);
PTRAIL_PRINTF(2)
void ptrail_invocation_warn(struct ptrail_invocation *invocation, const char *format, ...);

/* Lets go of the trace, so that opening it again finds the newest. */
void ptrail_invocation_close_trace(struct ptrail_invocation *invocation);

#endif
