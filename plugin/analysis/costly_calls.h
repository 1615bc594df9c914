/* The costliest calls of a function, and what they did that a typical call does not. */
#ifndef PTRAIL_ANALYSIS_COSTLY_CALLS_H
#define PTRAIL_ANALYSIS_COSTLY_CALLS_H

#include "analysis/calls.h"

enum { PTRAIL_EXTRA_COST_LEVELS = 8 };

enum ptrail_extra_cost {
    PTRAIL_EXTRA_COST_NONE, /* or not worked out */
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

struct ptrail_costly_calls {
    /* The request. */
    PTRAIL_ARRAY(const struct ptrail_function *) functions;
    PTRAIL_ARRAY(uint64_t) stubs; /* addresses; the search adds the functions that they lead to */
    uint64_t most_calls;
    bool timed; /* ranks by time */

    /* The answer, which starts out zeroed. */
    uint64_t call_count; /* of those seen to begin */
    uint64_t median_instructions, median_ps;
    PTRAIL_ARRAY(struct ptrail_measured_call) costliest; /* first */
};

void ptrail_costly_calls_deinit(struct ptrail_costly_calls *search);

bool ptrail_costly_calls_wants(const struct ptrail_costly_calls *search,
                               const struct ptrail_function *function);

struct ptrail_error *ptrail_costly_calls_find(struct ptrail_costly_calls *search,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *const *threads,
                                              size_t thread_count);

/* Fills in the extra cost of each call of `search`, against `typical`. */
struct ptrail_error *ptrail_extra_cost_explain(struct ptrail_costly_calls *search,
                                               const struct ptrail_measured_call *typical,
                                               struct ptrail_history *history,
                                               struct ptrail_thread *const *threads);

#endif
