/* The stack at one instruction, with all that the rest of the trace tells about it. */
#ifndef PTRAIL_NAVIGATE_BACKTRACE_H
#define PTRAIL_NAVIGATE_BACKTRACE_H

#include "stack/history.h"

struct ptrail_backtrace_frame {
    const struct ptrail_function *function;
    const struct ptrail_space *space;
    uint64_t address;        /* in the instruction that it is at, or 0 if that is unknown */
    uint64_t resume_address; /* where a caller goes on, or 0 if that is unknown */
    uint64_t entered_id;     /* or PTRAIL_NO_ID */
    bool has_left;           /* by a tail call */
    bool is_handler;         /* of a signal or, in the kernel, of an interrupt */
    bool is_presumed;        /* the trace suggests it, and does not prove it */
    bool follows_unknown;    /* unknown frames may lie between it and the one before */
};

enum ptrail_backtrace_end {
    PTRAIL_BACKTRACE_WHOLE,
    PTRAIL_BACKTRACE_CUT, /* at the limit */
    PTRAIL_BACKTRACE_UNKNOWN,
};

struct ptrail_backtrace {
    PTRAIL_ARRAY(struct ptrail_backtrace_frame) frames; /* innermost first; the caller frees them */
    const struct ptrail_space *space; /* of the innermost frame, as are the next two */
    int64_t depth;
    uint64_t stack;
    bool is_at_end; /* it is of the place where the thread stood, after its last instruction */
    enum ptrail_backtrace_end end;
    uint64_t unknown_before_id; /* for PTRAIL_BACKTRACE_UNKNOWN: where this stack is first seen */
    bool strays;                /* the instruction is a return that does not reach its caller */
};

/* `id` is an instruction's, or PTRAIL_NO_ID for where the thread stood when the recording ended. If
 * that place is unknown or has no code, the last instruction stands for it.
 *
 * `backtrace` starts zeroed. Frames that are older than the trace come from
 * the real stack at its end, if the recording has that and the newer frames agree with it. */
struct ptrail_error *ptrail_backtrace(struct ptrail_history *history, struct ptrail_thread *thread,
                                      uint64_t id, uint64_t limit,
                                      struct ptrail_backtrace *backtrace);

#endif
