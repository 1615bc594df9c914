/* Compares calls with a typical one, callee by callee. */
#ifndef PTRAIL_ANALYSIS_EXTRA_COST_H
#define PTRAIL_ANALYSIS_EXTRA_COST_H

#include "analysis/calls.h"

enum { PTRAIL_EXTRA_COST_LEVELS = 8 };

enum ptrail_extra_cost {
    PTRAIL_EXTRA_COST_UNKNOWN,
    PTRAIL_EXTRA_COST_NONE,
    PTRAIL_EXTRA_COST_OWN,
    PTRAIL_EXTRA_COST_CALLEE,
    PTRAIL_EXTRA_COST_SPREAD,
};

struct ptrail_measured_call {
    const struct ptrail_function *function;
    size_t thread;   /* its index among those searched */
    uint64_t number; /* from 1, in its thread's order of entry; 0 if its entry was not seen */
    uint64_t id;     /* of its first instruction, or the first that was seen */
    uint64_t last_id;
    struct ptrail_cost cost;
    bool is_unfinished; /* the trace ends or has a gap where it would return */

    /* Where most of what it cost above the median call went. */
    enum ptrail_extra_cost extra_cost_kind;
    size_t extra_cost_length;
    const struct ptrail_function *extra_cost[PTRAIL_EXTRA_COST_LEVELS]; /* a chain of callees */
};

static inline struct ptrail_cost ptrail_cost_without_waiting(struct ptrail_cost cost) {
    return (struct ptrail_cost){cost.instructions, cost.ps - cost.untraced_ps};
}

struct ptrail_comparison {
    struct ptrail_history *history;
    struct ptrail_thread *const *threads;
    const struct ptrail_measured_call *typical;
    bool timed, omits_waiting;
};

/* Fills in the extra cost of the first thousand calls. */
struct ptrail_error *ptrail_extra_cost_explain(const struct ptrail_comparison *request,
                                               struct ptrail_measured_call *calls, size_t count);

#endif
