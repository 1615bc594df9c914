/* The costliest calls of a function, and what they did that a typical call does not. */
#ifndef PTRAIL_ANALYSIS_COSTLY_CALLS_H
#define PTRAIL_ANALYSIS_COSTLY_CALLS_H

#include "analysis/extra_cost.h"

struct ptrail_costly_calls {
    /* The request. */
    PTRAIL_ARRAY(const struct ptrail_function *) functions;
    PTRAIL_ARRAY(uint64_t) stubs; /* addresses; the search adds the functions that they lead to */
    uint64_t most_calls;
    struct ptrail_selection selection; /* if it is timed, calls are ranked by time */
    bool omits_waiting;

    /* The answer, which starts out zeroed. */
    uint64_t call_count; /* of those seen to begin */
    uint64_t median_instructions, median_ps;
    PTRAIL_ARRAY(struct ptrail_measured_call) costliest; /* first */
};

void ptrail_costly_calls_deinit(struct ptrail_costly_calls *search);

struct ptrail_error *ptrail_costly_calls_find(struct ptrail_costly_calls *search,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *const *threads,
                                              size_t thread_count);

#endif
