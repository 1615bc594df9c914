/* The replay that stands behind a target's process, and how commands move it. */
#ifndef PTRAIL_COMMANDS_REPLAY_REPLAY_H
#define PTRAIL_COMMANDS_REPLAY_REPLAY_H

#include "commands/framework/invocation.h"
#include "server/replay/replay.h"

/* Makes a replay for the process that the emulator is about to start. The target keeps it until it
 * is withdrawn; the relay retains it and hands it every request. */
struct ptrail_error *ptrail_offer_replay(struct ptrail_invocation *invocation,
                                         struct ptrail_replay **replay);
void ptrail_withdraw_replay(struct ptrail_target *target);

/* Whether the debugger sees a live process's past in place of the process. */
bool ptrail_target_is_in_past(struct ptrail_target *target);

/* Gives a target that has a trace and no process the one that the trace shows. */
struct ptrail_error *ptrail_connect_replay(struct ptrail_invocation *invocation);

/* Carries out `move` up to `count` times, while it stops at breakpoints, and has the debugger show
 * where it ends. A process that cannot be served gets a second target for its past. */
struct ptrail_error *ptrail_travel(struct ptrail_invocation *invocation,
                                   const struct ptrail_move *move, uint64_t count);

#endif
