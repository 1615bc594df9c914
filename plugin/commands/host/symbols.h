/* What the debugger knows about an address of the traced program. Strings last for the command. */
#ifndef PTRAIL_COMMANDS_HOST_SYMBOLS_H
#define PTRAIL_COMMANDS_HOST_SYMBOLS_H

#include "base/arena.h"
#include "commands/host/host.h"

/* An address alone is not enough: another library may have taken it since. */
struct ptrail_code_address {
    uint64_t address;
    const char *file; /* the ELF file that held it; may be null */
    uint64_t bias;    /* of that file */
    bool is_current;  /* whether the process had the same code there when the recording ended */
};

struct ptrail_place {
    const char *module;   /* may be null */
    const char *function; /* the innermost, be it inlined; may be null */
    const char *source;   /* a whole path; null unless there is a line */
    uint32_t line, column;
    /* These only compare. Each is null if unknown. */
    const void *symbol_key, *function_key, *inlined_key;
    /* The addresses around this one that share its row of the line table or, with no debug
     * information, its symbol. */
    uint64_t start, end;
};

/* All are null if the bytes are no instruction. */
struct ptrail_disassembly {
    const char *mnemonic, *operands, *comment;
    const char *kind; /* of control flow, such as "cond jump" */
    size_t size;
};

struct ptrail_symbols_host {
    struct ptrail_error *(*find_place)(struct ptrail_context *context,
                                       const struct ptrail_code_address *address,
                                       struct ptrail_arena *arena, struct ptrail_place *place);
    /* As a stop is described, less the module: "main + 4 at main.c:2:3". For addresses whose place
     * has a function. */
    struct ptrail_error *(*describe)(struct ptrail_context *context,
                                     const struct ptrail_code_address *address,
                                     struct ptrail_arena *arena, const char **text);
    struct ptrail_disassembly (*disassemble)(struct ptrail_context *context,
                                             const struct ptrail_code_address *address,
                                             const uint8_t *bytes, size_t size);
};

#endif
