/* Where the work went: what each function cost. A zeroed profile is empty. */
#ifndef PTRAIL_ANALYSIS_PROFILE_H
#define PTRAIL_ANALYSIS_PROFILE_H

#include "analysis/calls.h"

struct ptrail_function_cost {
    const struct ptrail_function *function;
    uint64_t calls; /* that were seen to begin */
    struct ptrail_cost self;
    struct ptrail_cost total; /* while it was anywhere on the stack, so recursion counts once */
};

struct ptrail_profile {
    bool timed;
    PTRAIL_ARRAY(struct ptrail_function_cost) functions;
    struct ptrail_cost total;
};

void ptrail_profile_deinit(struct ptrail_profile *profile);

/* Adds the selected calls of a thread. */
struct ptrail_error *ptrail_profile_add(struct ptrail_profile *profile,
                                        struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_selection *selection);

/* After the last thread: sets `total`, and leaves the functions that were seen, by own cost. */
void ptrail_profile_sort(struct ptrail_profile *profile);

#endif
