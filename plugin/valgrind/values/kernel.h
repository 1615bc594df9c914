/* What system calls and signals do to memory.
 *
 * The kernel writes a call's results at some time between its start and its end, and other threads
 * may run meanwhile. So the buffers of a call are copied when it starts, and compared when it ends.
 * In between they are unsettled: nobody can say which bytes they held. */
#ifndef PTRAIL_VALGRIND_VALUES_KERNEL_H
#define PTRAIL_VALGRIND_VALUES_KERNEL_H

#include "valgrind/values/memory.h"

/* Asks Valgrind to report what system calls and signals write. */
void value_kernel_track(void);
/* Forgets all calls, as a new process must. */
void value_kernel_reset(void);
/* Brings the log up to date before `thread` runs, which may be VG_INVALID_THREADID. */
void value_kernel_catch_up(ThreadId thread);

void value_kernel_begin_call(ThreadId thread, UInt number, const UWord *arguments);
void value_kernel_end_call(ThreadId thread, UInt number, const UWord *arguments, SysRes result);
/* Logs what a range holds, as the thread's call is about to change it. */
void value_kernel_preserve(ThreadId thread, Addr start, SizeT size);
void value_kernel_add_thread(ThreadId thread);
void value_kernel_end_thread(ThreadId thread);

/* An array of `struct value_range`, which the caller deletes. */
XArray *value_kernel_list_unsettled(void);

#endif
