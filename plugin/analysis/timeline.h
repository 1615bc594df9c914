/* A thread as slices on a time axis: its calls, its gaps, and the times when tracing was off. */
#ifndef PTRAIL_ANALYSIS_TIMELINE_H
#define PTRAIL_ANALYSIS_TIMELINE_H

#include "analysis/calls.h"

enum { PTRAIL_PS_PER_US = 1000000 };

enum ptrail_slice_kind { PTRAIL_SLICE_CALL, PTRAIL_SLICE_GAP, PTRAIL_SLICE_UNTRACED };

/* Slices nest. If the walk is not timed, each item stands for a microsecond.
 *
 * Viewers work out nesting from the times alone, and some go wrong where two are equal or where a
 * slice is empty. So times are whole nanoseconds, plus a picosecond for each earlier edge in the
 * same one: too little to change what a viewer that counts in nanoseconds reads. */
struct ptrail_timeline_slice {
    enum ptrail_slice_kind kind;
    uint64_t start_ps, end_ps;
    uint64_t first_id, last_id;
    struct ptrail_cost cost;
    const struct ptrail_function *function; /* of a call */
    const char *error;                      /* the first of a gap */
};

/* A slice comes when it ends, so callees come before their callers. */
struct ptrail_slice_sink {
    struct ptrail_error *(*take)(void *context, const struct ptrail_timeline_slice *slice,
                                 bool *stop);
    void *context;
};

struct ptrail_error *ptrail_walk_slices(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_selection *selection,
                                        struct ptrail_slice_sink sink);

#endif
