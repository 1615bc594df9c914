/* Leaving out the writes to registers that nobody can see.
 *
 * VEX is told to keep the registers true after each instruction, so that the parts see every write
 * and can end a block anywhere. Once they have had their say, only faults, calls and exits matter.
 * VEX's own setting for that would also drop a load that is made only for its fault. */
#ifndef PTRAIL_VALGRIND_DEAD_WRITES_H
#define PTRAIL_VALGRIND_DEAD_WRITES_H

#include "valgrind/ir.h"

/* A bit for each instruction of a block that is not instrumented yet, set if it can fault. */
uint64_t dead_writes_find_faulting(const IRSB *block);
void dead_writes_remove(IRSB *block, uint64_t faulting);

#endif
