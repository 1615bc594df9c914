/* Adding the code that tells flow.h of each branch. */
#ifndef PTRAIL_VALGRIND_TRACE_BRANCHES_H
#define PTRAIL_VALGRIND_TRACE_BRANCHES_H

#include "valgrind/ir.h"

/* A block may have no more, so that their outcomes fit in one word. */
enum { MAX_BLOCK_INSTRUCTIONS = 50 };

/* Generated code counts them only if the channel has a limit on instructions. */
extern uint64_t instructions_so_far;

IRSB *branches_instrument(const IRSB *block);

#endif
