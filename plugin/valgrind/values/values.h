/* The part of the tool that logs what is needed to work out the registers and memory of the past
 * (see recording/value_format.h). Only one process logs: the first, or a child that the debugger
 * follows. These calls are for the debugger's stub, and do nothing while values are off. */
#ifndef PTRAIL_VALGRIND_VALUES_VALUES_H
#define PTRAIL_VALGRIND_VALUES_VALUES_H

#include "valgrind/system.h"

/* The recorder may read the log between these two. */
void values_stop(void);
void values_resume(void);
void values_before_debugger_write(Addr address, SizeT size);

#endif
