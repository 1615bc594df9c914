/* What the debugger knows about an address of the traced program. Strings last for the invocation.
 */
#ifndef PTRAIL_COMMANDS_HOST_SYMBOLS_H
#define PTRAIL_COMMANDS_HOST_SYMBOLS_H

#include "base/arena.h"
#include "commands/host/host.h"
#include "symbols/place.h"

/* An address alone is not enough: another library may have taken it since. */
struct ptrail_code_address {
    uint64_t address;
    const char *file; /* the ELF file that held it; may be null */
    const char *uuid; /* of that file, in hex; may be null */
    uint64_t bias;    /* of that file */
    bool is_current;  /* whether the process had the same code there when the recording ended */
};

/* All are null if the bytes are no instruction. */
struct ptrail_disassembly {
    const char *mnemonic, *operands, *comment;
    const char *kind; /* of control flow, such as "cond jump" */
    size_t size;
};

/* How much of a place is wanted. Each takes longer than the one before. */
enum ptrail_place_detail {
    PTRAIL_PLACE_FUNCTION, /* its module, and the name of the outermost scope */
    PTRAIL_PLACE_SCOPES,
    PTRAIL_PLACE_FOR_STEPS,
};

struct ptrail_assembly_syntax {
    uint8_t mode; /* the only execution mode that the debugger disassembles for this target */
    bool is_intel;
};

struct ptrail_symbols_host {
    struct ptrail_error *(*find_place)(struct ptrail_context *context,
                                       const struct ptrail_code_address *address,
                                       enum ptrail_place_detail detail, struct ptrail_arena *arena,
                                       struct ptrail_place *place);
    /* As a stop is described, less the module: "main + 4 at main.c:2:3". For addresses whose place
     * has a function. */
    struct ptrail_error *(*stop_context)(struct ptrail_context *context,
                                         const struct ptrail_code_address *address,
                                         struct ptrail_arena *arena, const char **text);
    struct ptrail_disassembly (*disassemble)(struct ptrail_context *context,
                                             const struct ptrail_code_address *address,
                                             const uint8_t *bytes, size_t size);
    struct ptrail_assembly_syntax (*syntax)(struct ptrail_context *context);
};

#endif
