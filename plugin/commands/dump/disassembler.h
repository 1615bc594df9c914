/* Disassembles the bytes that a recording holds, which need not come from any file.
 *
 * LLDB takes some 20 microseconds to format an instruction, and most recur at other addresses, so
 * answers are kept by their bytes. */
#ifndef PTRAIL_COMMANDS_DUMP_DISASSEMBLER_H
#define PTRAIL_COMMANDS_DUMP_DISASSEMBLER_H

#include "base/map.h"
#include "commands/places/places.h"

/* Set the first three members and zero the rest. */
struct ptrail_disassembler {
    struct ptrail_invocation *invocation;
    bool ignores_operands; /* then answers may hold another instruction's operands and comment */
    uint8_t mode;          /* of execution, which may be changed between instructions */
    struct ptrail_assembly_syntax syntax;
    struct ptrail_map answers;
};

void ptrail_disassembler_deinit(struct ptrail_disassembler *disassembler);

struct ptrail_error *ptrail_disassemble(struct ptrail_disassembler *disassembler,
                                        const struct ptrail_space *space, uint64_t address,
                                        struct ptrail_disassembly *disassembly);

/* In the columns of LLDB's listings. */
void ptrail_write_disassembly(struct ptrail_writer *out,
                              const struct ptrail_disassembly *disassembly);

#endif
