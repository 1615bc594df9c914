/* Instructions that use no trace, and loops of them.
 *
 * Between two uses of the trace the code alone decides the way, so an address that comes twice
 * there will come again until an event ends the loop. The event is met in the first round, and the
 * packets of a CPU do not tell how many more there were. Without an event, the code or the trace is
 * wrong, and the walk must be stopped. Nothing is remembered per instruction: the rare check walks
 * the same code again. */
#ifndef PTRAIL_DECODE_WALKER_LOOPS_H
#define PTRAIL_DECODE_WALKER_LOOPS_H

#include "decode/walker/state.h"

/* Each gives false if the walk did not get past the instructions. */

/* Adds the first `count` instructions of a block, which used no trace. */
bool ptrail_walk_packetless(struct ptrail_walker *walker, const struct ptrail_block *block,
                            unsigned count);
/* Adds a whole block whose last instruction used the trace. */
bool ptrail_walk_decided(struct ptrail_walker *walker, const struct ptrail_block *block);

/* The walk has come to where `event` happened. If that is in a loop, adds the further rounds that
 * the event has counted, or else a mark that they are unknown. */
void ptrail_loop_finish(struct ptrail_walker *walker, const struct ptrail_token *event);

#endif
