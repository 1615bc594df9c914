/* What moving through time asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_REPLAY_H
#define PTRAIL_COMMANDS_HOST_REPLAY_H

#include "commands/host/host.h"

struct ptrail_replay_host {
    /* The index of the current thread's selected frame. */
    uint32_t (*selected_frame)(struct ptrail_context *context);
};

#endif
