/* Breakpoints, watchpoints and single steps, which are all built into the translated code. The
 * program's own code is never changed.
 *
 * A block is cut short so that each of them falls between two blocks, and the other passes never
 * see a block left half-way on their account. */
#ifndef PTRAIL_VALGRIND_DEBUG_POINTS_H
#define PTRAIL_VALGRIND_DEBUG_POINTS_H

#include "server/relay/stub_protocol.h"
#include "valgrind/system.h"
#include <pub_tool_tooliface.h>

/* Adding a point twice is adding it once. */
void points_add(const struct ptrail_stub_point *point);
void points_remove(const struct ptrail_stub_point *point);
/* Due before the program runs again. */
void points_commit(void);
void points_clear(void);
/* Between these two, any thread goes back to the scheduler after the instruction at `address`. */
void points_add_step(Addr address);
void points_remove_step(Addr address);

/* The first and the last pass over a block. */
IRSB *points_prepare(IRSB *block);
IRSB *points_instrument(IRSB *block);

/* What the run that has just ended ran into. After a breakpoint the thread is at a safe point. */
bool points_take_breakpoint_hit(void);
bool points_take_watchpoint_hit(Addr *watched_address);

#endif
