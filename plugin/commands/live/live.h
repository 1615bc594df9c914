/* The live tracing of a target's process, as the start, stop and launch commands share it. */
#ifndef PTRAIL_COMMANDS_LIVE_LIVE_H
#define PTRAIL_COMMANDS_LIVE_LIVE_H

#include "capture/capture.h"
#include "commands/framework/invocation.h"
#include "commands/host/live.h"

struct ptrail_live {
    struct ptrail_capture *capture; /* null until tracing is first started */
    bool is_local;
    uint32_t process; /* that the capture belongs to; during a launch, the one before */
    bool is_launching;
    bool is_current; /* the last recording still holds, if the process is at `stop` */
    uint32_t stop;
};

/* The target's state, with no capture that belongs to an earlier process. */
struct ptrail_error *ptrail_live_get(struct ptrail_invocation *invocation,
                                     struct ptrail_live **live);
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

struct ptrail_error *ptrail_live_process_options(const struct ptrail_process_start_options *given,
                                                 struct ptrail_capture_options *options);

#endif
