/* Moving through a trace as a debugger moves a thread, and the same backwards. */
#ifndef PTRAIL_NAVIGATE_STEP_H
#define PTRAIL_NAVIGATE_STEP_H

#include "stack/walk.h"
#include "symbols/place.h"

enum ptrail_step_kind {
    PTRAIL_STEP_IN,
    PTRAIL_STEP_OVER,
    PTRAIL_STEP_OUT,
    PTRAIL_STEP_INSTRUCTION,
};

struct ptrail_step {
    enum ptrail_step_kind kind;
    bool forwards;
    struct ptrail_source_reader source;
    uint64_t count; /* of such steps in a row, unless something else stops one; 0 stands for 1 */
};

enum ptrail_stop_reason {
    PTRAIL_STOP_DONE,
    PTRAIL_STOP_BEFORE_GAP, /* the next step crosses it */
    PTRAIL_STOP_BEYOND_GAP,
    PTRAIL_STOP_EDGE, /* of the trace */
};

struct ptrail_stop {
    struct ptrail_position position;
    enum ptrail_stop_reason reason;
};

/* Where the steps from `from` end. `from.id` may be PTRAIL_NO_ID, for the end as in
 * ptrail_backtrace(). It changes no thread's position, and knows no breakpoints. */
struct ptrail_error *ptrail_step(struct ptrail_history *history, struct ptrail_thread *thread,
                                 const struct ptrail_step *step, struct ptrail_position from,
                                 struct ptrail_stop *stop);

#endif
