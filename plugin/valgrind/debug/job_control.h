/* Ctrl-Z and its kin. Valgrind catches the signals that stop a process, and then does nothing. So
 * while no user is debugging the program, they are left to the kernel. */
#ifndef PTRAIL_VALGRIND_DEBUG_JOB_CONTROL_H
#define PTRAIL_VALGRIND_DEBUG_JOB_CONTROL_H

#include "valgrind/system.h"

/* For a signal that comes during the call. */
void job_control_before_syscall(UInt number, const UWord *arguments);
/* For one that Valgrind has found pending. Gives false if it is not for job control. */
bool job_control_take(Int signal);

#endif
