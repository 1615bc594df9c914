/* What debug information says about an address. The debugger supplies it, so that names and lines
 * agree with those that it shows elsewhere. */
#ifndef PTRAIL_SYMBOLS_PLACE_H
#define PTRAIL_SYMBOLS_PLACE_H

#include "ptrail.h"

struct ptrail_space;

/* The function that holds an address, or one call that is inlined into it. */
struct ptrail_scope {
    const char *name; /* null if unknown */
    uint64_t key;     /* tells the inlined calls in one function apart */
    /* Where it is: at the address itself, or at the call of the next scope. */
    const char *file; /* a whole path; null if unknown */
    uint32_t line, column;
    bool is_avoided; /* the user's settings say not to step into it */
};

struct ptrail_source_place {
    const char *module;          /* its file's name; null outside all modules */
    struct ptrail_scope *scopes; /* outermost first */
    unsigned scope_count;        /* at least 1 */
    unsigned beginning_inlines;  /* how many of the innermost have a range that begins here */
    uint64_t end;                /* the scopes are the same from the address up to here */

    /* Only steps need these, and `is_avoided`. */
    bool begins_line;                      /* a row of the line table begins here */
    uint64_t function_start, prologue_end; /* 0 if unknown */
};

/* A place lives at least as long as the work that asked for it. */
struct ptrail_source_reader {
    struct ptrail_error *(*describe)(void *context, const struct ptrail_space *space,
                                     uint64_t address, const struct ptrail_source_place **place);
    void *context;
};

#endif
