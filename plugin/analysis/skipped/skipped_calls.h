/* The calls that a walk has skipped, read on all cores.
 *
 * A walk over digests is over in no time, and knows the open calls around each place where it
 * skips. The digests have shown that nothing unusual happens in those places. So workers can read
 * them in any order and without the stack model, in a loop that is compiled into each of its users.
 */
#ifndef PTRAIL_ANALYSIS_SKIPPED_SKIPPED_CALLS_H
#define PTRAIL_ANALYSIS_SKIPPED_SKIPPED_CALLS_H

#include "analysis/calls.h"
#include "stack/digest/run_legs.h"

/* An open call. One that is not selected repeats the first four members of its caller. */
struct ptrail_skipped_call {
    const struct ptrail_function *function;
    void *note;     /* the visitor's own */
    size_t level;   /* how many selected calls are open, with this one */
    uint32_t index; /* of the function */

    uint8_t tail_calls; /* how many in a row are nested up to here */
    bool is_selected;
    const struct ptrail_function *own_function;
    uint64_t start; /* how many of the thread's instructions came before it */
};

struct ptrail_skipped_leg {
    struct ptrail_skip skip;
    struct ptrail_skipped_call around; /* the walk's innermost open call, or zeros; and the start */
};

struct ptrail_call_reader;

/* Fill in all but the last member of a zeroed one. */
struct ptrail_skipped_calls {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    const struct ptrail_selection *selection;
    size_t worker_size; /* a worker begins with a reader, and is zeroed at first */
    /* Calls ptrail_read_skipped_calls() of call_reader.h. */
    struct ptrail_error *(*read)(struct ptrail_call_reader *reader,
                                 const struct ptrail_window *window);
    /* Ends a worker, on the calling thread. After a failure, its results are not wanted. */
    struct ptrail_error *(*collect)(void *context, struct ptrail_call_reader *reader,
                                    bool is_wanted);
    void *context;

    PTRAIL_ARRAY(struct ptrail_skipped_leg) legs;
};

void ptrail_skipped_calls_deinit(struct ptrail_skipped_calls *skipped);
/* For a walk's `skip` callback. */
struct ptrail_error *ptrail_skipped_calls_add(struct ptrail_skipped_calls *skipped,
                                              const struct ptrail_calls *calls,
                                              struct ptrail_skip skip);
struct ptrail_error *ptrail_skipped_calls_read(struct ptrail_skipped_calls *skipped);

/* One worker's place in a group of windows. */
struct ptrail_call_reader {
    const struct ptrail_skipped_calls *skipped;
    unsigned worker;
    struct ptrail_run_legs *table, own_table;
    bool selects_all;

    const struct ptrail_skipped_leg *next, *end; /* those of the group; null between groups */
    uint64_t first, limit; /* the present leg's bounds among the group's instructions */
    uint64_t origin;       /* how many of the thread's come before the group */
    uint32_t stub; /* the leg at which the innermost call began, until its function shows; or 0 */
    PTRAIL_ARRAY(struct ptrail_skipped_call) open; /* the first is the one around the present leg */
    struct ptrail_transfers transfers;
};

/* Moves on to the next leg of the group, if there is one. */
bool ptrail_call_reader_turn(struct ptrail_call_reader *reader);

/* The two that give a bool give false if memory runs out. A call's caller lies just before it. */
struct ptrail_skipped_visitor {
    /* The calls that follow lie in `around`, whose note this may replace. */
    bool (*begin)(struct ptrail_call_reader *reader, struct ptrail_skipped_call *around);
    bool (*enter)(struct ptrail_call_reader *reader, struct ptrail_skipped_call *call);
    void (*leave)(struct ptrail_call_reader *reader, const struct ptrail_skipped_call *call,
                  uint64_t instructions);
};

#endif
