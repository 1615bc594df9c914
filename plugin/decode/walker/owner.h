/* A thread's buffer has one owner, whose code may change over time. In a CPU's buffer the owner is
 * whoever the schedule names for the time that the packets tell.
 *
 * A switch happens in the kernel, so user code that runs on without a break keeps its owner. The
 * hard case is a return to user code with no timing packet of its own: only the times on either
 * side are known, and what they do not settle is left unattributed. */
#ifndef PTRAIL_DECODE_WALKER_OWNER_H
#define PTRAIL_DECODE_WALKER_OWNER_H

#include "decode/walker/state.h"

void ptrail_owner_at_start(struct ptrail_walker *walker, const struct ptrail_clock_reading *time);
void ptrail_owner_at_event(struct ptrail_walker *walker, const struct ptrail_token *event);
void ptrail_owner_at_branch(struct ptrail_walker *walker, const struct ptrail_clock_reading *time);
void ptrail_owner_at_end(struct ptrail_walker *walker);

#endif
