/* Comparing the model's stack at the end of a trace with the real one, which a recording may hold
 * as a list of return addresses. Where they agree, the real one tells what the trace cannot. */
#ifndef PTRAIL_NAVIGATE_REAL_STACK_H
#define PTRAIL_NAVIGATE_REAL_STACK_H

#include "stack/model/frame.h"

/* It is zeroed unless they agree. */
struct ptrail_real_stack {
    /* The return addresses from `matched` on are those of the unknown callers at this boundary. */
    const struct ptrail_boundary *boundary;
    size_t matched;
    /* Untraced code may have called many frames from that boundary, each with other callers. The
     * addresses then hold only for the one with this entered id. */
    bool is_for_one_call;
    uint64_t entered_id;
    uint64_t stack, confirmed_doubt_id; /* as in the model's stack */
};

/* Afterwards, the model has seen the whole thread. */
struct ptrail_error *ptrail_match_real_stack(struct ptrail_history *history,
                                             struct ptrail_thread *thread,
                                             struct ptrail_real_stack *real);

#endif
