/* What moving through time asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_REPLAY_H
#define PTRAIL_COMMANDS_HOST_REPLAY_H

#include "commands/host/host.h"
#include "server/replay/client.h"

struct ptrail_session;

/* What the user sees of a thread. */
struct ptrail_host_view {
    uint32_t selected_frame;
    unsigned hidden_inlines;
};

struct ptrail_replay_host {
    struct ptrail_host_view (*view_of)(struct ptrail_context *context, uint64_t tid);

    /* Gives the target, which has no process, the one that `replay` shows, and its modules. */
    struct ptrail_error *(*connect)(struct ptrail_context *context, struct ptrail_replay *replay,
                                    uint64_t pid);
    /* Whether `replay` stands behind the target's process. */
    bool (*is_connected)(struct ptrail_context *context, const struct ptrail_replay *replay);
    /* Resumes the process for the move that `replay` has planned. It shows the stop as the
     * debugger's own commands do, now or later. With `may_go_on` it waits for the stop and, if
     * that is at a breakpoint, shows nothing and sets `goes_on`. */
    struct ptrail_error *(*resume)(struct ptrail_context *context, struct ptrail_replay *replay,
                                   bool may_go_on, bool *goes_on);

    /* Makes and selects a target with the same breakpoints, in place of any that it made for this
     * one before. The context then applies to it, and `connect` must follow. */
    struct ptrail_error *(*open_second_target)(struct ptrail_context *context, const char *triple,
                                               struct ptrail_target **target, uint32_t *index);
    /* If the target is such a one, deletes it and selects the first, whose index it gives. */
    bool (*close_second_target)(struct ptrail_context *context, uint32_t *index);
};

/* For the host to call: connects the target's process, if that is still to be done. */
struct ptrail_error *ptrail_target_wake(struct ptrail_session *session,
                                        struct ptrail_context *context,
                                        struct ptrail_target *target);

#endif
