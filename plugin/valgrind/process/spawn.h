/* Letting posix_spawn() learn that its exec has failed.
 *
 * Its child shares the parent's memory, and leaves the error on the parent's stack. Valgrind gives
 * the child a copy instead. So if such a child exits, the top of that stack is copied back. */
#ifndef PTRAIL_VALGRIND_PROCESS_SPAWN_H
#define PTRAIL_VALGRIND_PROCESS_SPAWN_H

#include "valgrind/system.h"

void spawn_before_syscall(ThreadId thread, UInt number, const UWord *arguments);
void spawn_forked(ThreadId thread, bool is_child);

#endif
