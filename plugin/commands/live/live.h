/* The live tracing of a target's process, as the start, stop and launch commands share it. */
#ifndef PTRAIL_COMMANDS_LIVE_LIVE_H
#define PTRAIL_COMMANDS_LIVE_LIVE_H

#include "capture/capture.h"
#include "commands/framework/invocation.h"
#include "commands/host/live.h"

struct ptrail_live {
    struct ptrail_capture *capture; /* null until tracing is first started */
    struct ptrail_relay *relay;     /* only under the emulator */
    bool is_local;
    uint32_t process; /* that the capture belongs to */
    bool has_values;

    /* When the last recording was made, if there is one. */
    bool is_recorded;
    uint32_t stop;
    uint64_t changes; /* see relay.h */

    bool is_killed;
    /* How the threads stood when a command last asked. */
    struct ptrail_inferior last_look;
    struct ptrail_arena last_look_arena;
};

/* The target's state, with no capture that belongs to an earlier process. */
struct ptrail_error *ptrail_live_get(struct ptrail_invocation *invocation,
                                     struct ptrail_live **live);
/* Ends all tracing, and kills a process in the emulator. */
void ptrail_live_forget(struct ptrail_invocation *invocation, struct ptrail_live *live);
/* Describes the process, in memory of the invocation's, and lets the capture take note of it. */
struct ptrail_error *ptrail_live_look(struct ptrail_invocation *invocation,
                                      struct ptrail_live *live, struct ptrail_inferior *inferior);
/* Follows each start or stop, and gives the target a trace or takes it away. */
void ptrail_live_publish(struct ptrail_invocation *invocation, struct ptrail_live *live);

/* Starts process tracing, with the process's own recorder, and says so. */
struct ptrail_error *ptrail_live_start_process(struct ptrail_invocation *invocation,
                                               struct ptrail_capture_options *options);
/* Says what is traced, such as "the process", and how. */
void ptrail_live_announce(struct ptrail_invocation *invocation,
                          const struct ptrail_capture *capture, const char *subject,
                          const struct ptrail_capture_options *options);

/* Sets the options' filters to the code that `names` stand for. */
struct ptrail_error *ptrail_live_resolve_filters(struct ptrail_invocation *invocation,
                                                 struct ptrail_texts names,
                                                 struct ptrail_capture_options *options);
/* `given` is the options of any command whose list begins with those of `process trace start`. */
struct ptrail_error *ptrail_live_process_options(struct ptrail_invocation *invocation,
                                                 const void *given,
                                                 struct ptrail_capture_options *options);

#endif
