/* What debug information says about an address. The debugger supplies it, so that names and lines
 * agree with those that it shows elsewhere. */
#ifndef PTRAIL_SYMBOLS_PLACE_H
#define PTRAIL_SYMBOLS_PLACE_H

#include "ptrail.h"

struct ptrail_space;

/* The function that holds an address, or one call that is inlined into it. */
struct ptrail_scope {
    const char *name; /* null if unknown */
    uint64_t key;     /* tells functions and inlined calls apart; 0 with no debug information */
    /* Where it is: at the address itself, or at the call of the next scope. */
    const char *file; /* a whole path; null if unknown */
    uint32_t line, column;
    bool is_avoided; /* the user's settings say not to step into it */
};

struct ptrail_place {
    const char *module;          /* its file's name; null outside all modules */
    struct ptrail_scope *scopes; /* outermost first */
    unsigned scope_count;        /* at least 1 */
    unsigned beginning_inlines;  /* how many of the innermost have a range that begins here */
    uint64_t symbol_key;         /* tells symbols apart; 0 outside all of them */
    bool is_rooted;              /* LLDB's listings put "::" before the innermost name */
    /* The addresses around this one that have the same scopes: its row of the line table or, with
     * no debug information, its symbol. */
    uint64_t start, end;

    /* Only steps need these, and `is_avoided`. */
    bool begins_line;                      /* a row of the line table begins here */
    uint64_t function_start, prologue_end; /* 0 if unknown */
};

static inline const struct ptrail_scope *ptrail_innermost_scope(const struct ptrail_place *place) {
    return &place->scopes[place->scope_count - 1];
}

static inline bool ptrail_scope_has_line(const struct ptrail_scope *scope) {
    return scope->file && scope->line;
}

/* A place lives at least as long as the work that asked for it. */
struct ptrail_source_reader {
    struct ptrail_error *(*describe)(void *context, const struct ptrail_space *space,
                                     uint64_t address, const struct ptrail_place **place);
    void *context;
};

#endif
