/* What live tracing asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_LIVE_H
#define PTRAIL_COMMANDS_HOST_LIVE_H

#include "base/text/text.h"
#include "capture/inferior.h"
#include "capture/remote/link.h"
#include "capture/stop_hooks.h"
#include "commands/host/host.h"
#include "server/relay/relay.h"

struct ptrail_session;

/* Which of the target's processes there is, and which of its stops, not counting those that only
 * end an expression. 0 stands for no process. */
struct ptrail_stop_identity {
    uint32_t process, stop;
};

/* The strings are null if there is none, and last as long as the command. */
struct ptrail_launch_facts {
    bool is_remote; /* `run` would start the program on another machine, or through a server */
    /* The debugger belongs to an editor, which sets its breakpoints once there is a process, and
     * then resumes it unasked. */
    bool is_in_editor;
    const char *program, *triple;
    const char *folder; /* that holds ptrail's own plug-in */
};

/* What to give the debugger's own `process launch`. No arguments stand for those of the last run.
 */
struct ptrail_launch_line {
    struct ptrail_texts options, arguments;
};

/* How a thread stands at a stop. */
struct ptrail_thread_stop {
    int signal; /* that it stopped for, or 0; the next two are the kernel's details of a fault */
    int signal_code;
    uint64_t signal_address;
    /* As in `struct ptrail_ending`. A list of return addresses that was cut short ends with 0. */
    uint64_t address;
    const char *description;
    const uint64_t *return_addresses;
    size_t return_address_count;
};

/* A part of a file. The path lasts only for the call that it is given to. */
struct ptrail_file_range {
    const char *path;
    uint64_t offset, size;
};

struct ptrail_live_host {
    struct ptrail_stop_identity (*current_stop)(struct ptrail_context *context);
    /* Whether the process is that of a core file, or of a trace that was loaded. */
    bool (*is_in_file)(struct ptrail_context *context);
    /* Sets `pid`, the means to read memory and, if `with_code`, the code. */
    struct ptrail_error *(*describe)(struct ptrail_context *context, struct ptrail_arena *arena,
                                     bool with_code, struct ptrail_inferior *inferior);
    /* `position` is among the process's threads. */
    struct ptrail_error *(*describe_stop)(struct ptrail_context *context, size_t position,
                                          struct ptrail_arena *arena,
                                          struct ptrail_thread_stop *stop);
    /* Calls `add` for the code of each module with this name, or else of each such function. */
    void (*find_code)(struct ptrail_context *context, const char *name,
                      void (*add)(void *list, struct ptrail_file_range code), void *list);
    struct ptrail_remote_link (*make_remote_link)(struct ptrail_context *context);
    struct ptrail_stop_hooks (*make_stop_hooks)(struct ptrail_context *context);
    /* While it is on, the process pauses unseen for ptrail_live_follow() whenever a thread begins,
     * libraries change or an exec is near. */
    void (*set_watching)(struct ptrail_context *context, bool is_on);

    struct ptrail_launch_facts (*launch_facts)(struct ptrail_context *context,
                                               struct ptrail_arena *arena);
    /* Kills the target's process, if it has one and the user agrees. Gives false, and fails the
     * command, if the process is still there. */
    bool (*end_process)(struct ptrail_context *context);
    struct ptrail_relay_client (*make_relay_client)(struct ptrail_context *context);
    /* Gives the target a process that the relay behind `socket` will launch. Takes over `socket`.
     */
    struct ptrail_error *(*connect_to_relay)(struct ptrail_context *context, int socket);
    /* These three put the debugger's own report or error in the command's result, and tell whether
     * they succeeded. The second always waits for the stop at the entry. */
    bool (*launch)(struct ptrail_context *context, struct ptrail_launch_line line);
    bool (*launch_to_entry)(struct ptrail_context *context, struct ptrail_launch_line line);
    bool (*resume)(struct ptrail_context *context);
};

/* For the host to call. The first gives the reason if a new thread cannot be traced, for which the
 * process should stop. `starting_tid` is as in inferior.h. */
struct ptrail_error *ptrail_live_follow(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target, uint64_t starting_tid);
/* Gives back all that tracing holds for earlier processes, and for this one if it `is_lost`. */
void ptrail_live_tidy(struct ptrail_session *session, struct ptrail_context *context,
                      struct ptrail_target *target, bool is_lost);
/* Due before the process is killed, since its trace ends with how its threads stood. */
void ptrail_live_take_last_look(struct ptrail_session *session, struct ptrail_context *context,
                                struct ptrail_target *target);

#endif
