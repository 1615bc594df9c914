/* Where Valgrind differs from a CPU or from Linux: mending the difference, or telling the user when
 * it first matters.
 */
#ifndef PTRAIL_VALGRIND_TRACE_FIDELITY_H
#define PTRAIL_VALGRIND_TRACE_FIDELITY_H

#include "valgrind/ir.h"

IRSB *fidelity_prepare(const IRSB *block);
void fidelity_after_syscall(ThreadId thread, UInt number, const UWord *arguments, SysRes result);

#endif
