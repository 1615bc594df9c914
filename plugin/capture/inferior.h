/* What live tracing needs to know of the debugged process. It holds during one call. */
#ifndef PTRAIL_CAPTURE_INFERIOR_H
#define PTRAIL_CAPTURE_INFERIOR_H

#include "ptrail.h"

/* An executable segment of a module, or executable memory that belongs to none. */
struct ptrail_inferior_code {
    uint64_t start, end, offset;
    const char *path; /* of a copy of its file on this machine, or null */
};

struct ptrail_inferior {
    uint64_t pid;
    bool is_alive;        /* if not, the rest is unused */
    bool is_local;        /* so that /proc describes it */
    const uint64_t *tids; /* in the debugger's order */
    size_t tid_count;
    const struct ptrail_ending *endings; /* one for each of `tids`; may be null */

    uint64_t starting_tid; /* the thread that stands in libc's start-up of a new thread, or 0 */
    /* Only for a process that is not local. */
    const struct ptrail_inferior_code *code;
    size_t code_count;

    /* Gives the bytes without the debugger's breakpoints, and tells whether it got all of them. */
    bool (*read_memory)(void *context, uint64_t address, size_t size, void *out);
    void *context;
};

#endif
