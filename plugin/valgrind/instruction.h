/* How an instruction moves control, read from its bytes.
 *
 * VEX's exits do not tell: it loops for `rep` and for atomic instructions, inverts conditions, and
 * drops a branch whose condition it can work out. */
#ifndef PTRAIL_VALGRIND_INSTRUCTION_H
#define PTRAIL_VALGRIND_INSTRUCTION_H

#include "valgrind/system.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_CONDITIONAL,
    INSTRUCTION_JUMP,
    INSTRUCTION_CALL,
    INSTRUCTION_INDIRECT_JUMP,
    INSTRUCTION_INDIRECT_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_TO_KERNEL,
    INSTRUCTION_HALT,
    INSTRUCTION_PROBE, /* `test` of the memory that a register points to */
    INSTRUCTION_X87_ARITHMETIC,
    INSTRUCTION_UNDEFINED, /* by design, as `ud2` is */
};

struct instruction {
    enum instruction_kind kind;
    Addr start, end;
    Addr target;   /* of a direct branch */
    unsigned base; /* the register of a probe */
};

/* `size` is 0 for one that VEX could not decode. */
struct instruction instruction_at(Addr start, size_t size);

#endif
