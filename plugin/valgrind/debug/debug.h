/* The debug stub: it stops, steps and inspects the program for the relay (server/relay/).
 *
 * Valgrind runs one thread at a time, under one lock, so the thread that holds the lock stops the
 * whole program by serving the relay until it is told to resume. Valgrind's own debug server is not
 * used: it cannot run one thread alone, follow an exec or a fork, or be interrupted without ptrace.
 */
#ifndef PTRAIL_VALGRIND_DEBUG_DEBUG_H
#define PTRAIL_VALGRIND_DEBUG_DEBUG_H

#include "valgrind/system.h"

/* Whether this is the process that a debugger controls. */
bool debug_is_attached(void);
/* Whether the thread runs a function that the debugger has called. */
bool debug_is_calling(ThreadId id);
/* Stops the program before the thread runs again, if there is a debugger to show `reason`. */
void debug_halt(ThreadId id, const HChar *reason);

#endif
