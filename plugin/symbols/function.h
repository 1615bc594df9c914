/* The functions of a trace, as the stack model knows them.
 *
 * It all comes from the modules' own bytes (symbol tables, .eh_frame, PLT sections) and from the
 * recording's lists of symbols, so it needs no debugger and holds for stripped files. Names as
 * printed, lines and inlining are not known here.
 */
#ifndef PTRAIL_SYMBOLS_FUNCTION_H
#define PTRAIL_SYMBOLS_FUNCTION_H

#include "base/map.h"
#include "base/text/text.h"
#include "decode/path.h"

enum ptrail_function_kind {
    PTRAIL_FUNCTION_PLAIN,
    PTRAIL_FUNCTION_UNBOUNDED, /* code that no table describes */
    PTRAIL_FUNCTION_STUB,      /* a PLT entry or a thunk: it only passes control on */
    PTRAIL_FUNCTION_START,     /* where a program or a thread begins: it has no caller */
    PTRAIL_FUNCTION_SETJMP,    /* notes a place in its caller to come back to */
    /* The rest never return as other functions do. */
    PTRAIL_FUNCTION_LONGJMP,
    PTRAIL_FUNCTION_THROW,
    PTRAIL_FUNCTION_RESUME_THROW, /* after a cleanup */
    PTRAIL_FUNCTION_SWAP_CONTEXT,
    PTRAIL_FUNCTION_SET_CONTEXT,
};

/* There is one for each function of each loaded module, cold parts included, so pointers compare.
 * It lives as long as its table. */
struct ptrail_function {
    uint64_t address;                   /* of its entry, at run time */
    const char *symbol;                 /* as the file spells it; null if stripped */
    const struct ptrail_module *module; /* null outside all modules */
    const struct ptrail_space *space;   /* one that holds it */
    /* It may be a nameless cold part of the function with this entry; else 0. */
    uint64_t possible_owner;
    uint32_t index; /* dense, for tables about functions */
    uint8_t kind;   /* enum ptrail_function_kind */
};

static inline bool ptrail_function_is_generated(const struct ptrail_function *function) {
    return function->module && !function->module->file;
}

/* Whether both are loads of one ELF file, or are one module. Either may be null. */
static inline bool ptrail_is_same_file(const struct ptrail_module *a,
                                       const struct ptrail_module *b) {
    return a == b || (a && b && a->is_elf && b->is_elf && a->file &&
                      ptrail_text_equal(a->file, b->file) && ptrail_text_equal(a->uuid, b->uuid));
}

/* The functions met so far in one trace. A zeroed table is empty. */
struct ptrail_functions {
    struct ptrail_map modules;
    struct ptrail_map listed; /* the functions whose names are in no ELF file, by symbol */
    struct ptrail_function *nowhere;
    uint32_t count;
    struct ptrail_arena arena;
};

void ptrail_functions_deinit(struct ptrail_functions *functions);

/* The function that holds any address. Where no table says, it is an unbounded one. */
struct ptrail_error *ptrail_function_at(struct ptrail_functions *functions,
                                        const struct ptrail_space *space, uint64_t address,
                                        const struct ptrail_function **function);

/* The same for an address that was called: in code that no table describes, one begins there. */
struct ptrail_error *ptrail_function_called(struct ptrail_functions *functions,
                                            const struct ptrail_space *space, uint64_t address,
                                            const struct ptrail_function **function);

/* Where an exception that passes the instruction at `site` resumes its frame, or 0. */
uint64_t ptrail_landing_pad_for(const struct ptrail_functions *functions,
                                const struct ptrail_space *space, uint64_t site);
bool ptrail_is_landing_pad(const struct ptrail_functions *functions,
                           const struct ptrail_space *space, uint64_t address);

#endif
