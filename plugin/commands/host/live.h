/* What live tracing asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_LIVE_H
#define PTRAIL_COMMANDS_HOST_LIVE_H

#include "capture/inferior.h"
#include "capture/remote/link.h"
#include "capture/stop_notices.h"
#include "commands/framework/options.h"
#include "commands/host/host.h"

struct ptrail_session;

/* Which of the target's processes there is, and which of its stops. 0 stands for no process. */
struct ptrail_stop_identity {
    uint32_t process, stop;
};

enum ptrail_launch_place { PTRAIL_LAUNCH_LOCAL, PTRAIL_LAUNCH_IN_QEMU, PTRAIL_LAUNCH_REMOTE };

/* The strings are null if there is none, and last as long as the command. */
struct ptrail_launch_facts {
    enum ptrail_launch_place place; /* where `run` would start the program */
    const char *program, *triple;
    const char *qemu;             /* that the user has chosen */
    const char *temporary_folder; /* where the debugger puts its socket to QEMU */
    const char *folder;           /* that holds ptrail's own plug-in */
};

struct ptrail_live_host {
    struct ptrail_stop_identity (*current_stop)(struct ptrail_context *context);
    /* Whether the process is that of a core file, or of a trace that was loaded. */
    bool (*is_in_file)(struct ptrail_context *context);
    /* Sets `pid`, the means to read memory and, if `with_code`, the code. */
    struct ptrail_error *(*describe)(struct ptrail_context *context, struct ptrail_arena *arena,
                                     bool with_code, struct ptrail_inferior *inferior);
    struct ptrail_remote_link (*make_remote_link)(struct ptrail_context *context);
    struct ptrail_stop_notices (*make_stop_notices)(struct ptrail_context *context);
    /* While it is on, the process pauses unseen for ptrail_live_notice() whenever a thread begins
     * or libraries change. */
    void (*set_watching)(struct ptrail_context *context, bool is_on);

    struct ptrail_error *(*launch_facts)(struct ptrail_context *context, struct ptrail_arena *arena,
                                         struct ptrail_launch_facts *facts);
    /* These three put the debugger's own report or error in the command's result, and tell whether
     * they succeeded. No arguments stand for those of the last run. */
    bool (*launch_in_qemu)(struct ptrail_context *context, struct ptrail_texts arguments,
                           const char *plugin_option);
    bool (*launch_to_entry)(struct ptrail_context *context, struct ptrail_texts arguments);
    bool (*resume)(struct ptrail_context *context);
};

/* For the host to call. The first gives the reason if a new thread cannot be traced, for which the
 * process should stop. */
struct ptrail_error *ptrail_live_notice(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target);
/* Gives back all that tracing holds for earlier processes, and for this one if it `has_ended`. */
void ptrail_live_tidy(struct ptrail_session *session, struct ptrail_context *context,
                      struct ptrail_target *target, bool has_ended);

#endif
