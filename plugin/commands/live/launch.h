/* Launching a program in the emulator. */
#ifndef PTRAIL_COMMANDS_LIVE_LAUNCH_H
#define PTRAIL_COMMANDS_LIVE_LAUNCH_H

#include "commands/live/live.h"

struct ptrail_launch {
    struct ptrail_launch_line line;
    struct ptrail_capture_options capturing;
    uint64_t values_size; /* 0 for none */
    /* Optional. Its launch is not announced. */
    struct ptrail_unattended_program unattended;
};

/* Starts the target's program. If the debugger or the user refuses, there is no error: the command
 * has failed with the debugger's own words, and the target has no new process. */
struct ptrail_error *ptrail_launch_emulated(struct ptrail_invocation *invocation,
                                            struct ptrail_launch *launch);

#endif
