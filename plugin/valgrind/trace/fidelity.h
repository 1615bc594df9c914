/* Where VEX differs from a CPU: mending the difference, or telling the user when it first matters.
 */
#ifndef PTRAIL_VALGRIND_TRACE_FIDELITY_H
#define PTRAIL_VALGRIND_TRACE_FIDELITY_H

#include "valgrind/ir.h"

IRSB *fidelity_prepare(const IRSB *block);

#endif
