/* Finding where the waiting event happened, and applying it. */
#ifndef PTRAIL_DECODE_WALKER_EVENTS_H
#define PTRAIL_DECODE_WALKER_EVENTS_H

#include "decode/walker/state.h"

bool ptrail_event_is_due(struct ptrail_walker *walker);
/* Walks the block, or a part of it, if the event belongs there. */
bool ptrail_event_falls_in(struct ptrail_walker *walker, const struct ptrail_block *block);
void ptrail_event_apply(struct ptrail_walker *walker);
/* Corrects the target of the branch that was just taken, on CPUs that can give a wrong one. */
void ptrail_event_after_branch(struct ptrail_walker *walker);

#endif
