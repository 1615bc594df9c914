/* Signals: the debugger sees each before the program does, and decides whether it arrives. */
#ifndef PTRAIL_VALGRIND_DEBUG_SIGNALS_H
#define PTRAIL_VALGRIND_DEBUG_SIGNALS_H

#include "valgrind/system.h"

/* Due once Valgrind has installed its own handlers. */
void signals_start(void);
/* Bit n - 1 lets signal n through without a stop. */
void signals_pass(ULong signals);
/* From now on only a signal that will kill the process stops it, and is delivered after that. */
void signals_pass_harmless(void);
/* Whether no user decides what becomes of a signal. */
bool signals_are_unattended(void);

/* Both tell whether to deliver the signal now. The first is for a fault in the middle of a block:
 * if it gives false, the run ends at a safe point, where signals_end_fault() is due. The second is
 * called at a safe point, and stops there. */
bool signals_admit_fault(ThreadId id, const vki_siginfo_t *info);
void signals_end_fault(ThreadId id);
bool signals_admit(ThreadId id, const vki_siginfo_t *info);

/* For a signal that the debugger resumes a thread with. */
void signals_send(ThreadId id, Int signal);
/* At a safe point: sends that signal, or restarts a system call that the debugger interrupted. */
void signals_prepare_to_run(ThreadId id);
/* Due after each system call, in case it must be made again. */
void signals_note_result(ThreadId id, UInt number, SysRes result);
/* Makes the system call that another thread waits in return soon. */
void signals_interrupt_syscall(ThreadId id);

#endif
