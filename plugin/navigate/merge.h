/* The hits of several threads in the order of time, as far as the clock can tell it. */
#ifndef PTRAIL_NAVIGATE_MERGE_H
#define PTRAIL_NAVIGATE_MERGE_H

#include "navigate/search.h"

struct ptrail_timed_hit {
    struct ptrail_hit hit;
    size_t input; /* the index of its thread */
    bool has_time;
    struct ptrail_time time;
    uint64_t turn_tsc; /* in a recording with an exact order, when its thread's turn began */
    uint32_t cpu;
    bool order_is_unknown; /* it may as well lie on the other side of another thread's hit */
};

/* What one thread has given so far. With it, a later merge goes on where this one stopped. */
struct ptrail_merge_progress {
    bool has_hit;
    struct ptrail_timed_hit last;
};

/* Set the first two members and zero the rest. */
struct ptrail_merge_input {
    struct ptrail_thread *thread;
    struct ptrail_merge_progress *progress;
    struct ptrail_cursor *cursor;
    struct ptrail_timed_hit next;
    bool has_next, has_ended;
};

struct ptrail_merge {
    struct ptrail_merge_input *inputs;
    size_t count;
    /* Gives an input's next hit, which lives until the next call, or null. */
    struct ptrail_error *(*find)(void *context, size_t input, const struct ptrail_hit **hit);
    void *context;
    bool forwards;        /* as the hits of each input come */
    bool timed;           /* look up times even for a single input */
    bool has_exact_order; /* as in the recording */
};

void ptrail_merge_deinit(struct ptrail_merge *merge);

/* The next hit, which lives until the next call, or null. */
struct ptrail_error *ptrail_merge_next(struct ptrail_merge *merge,
                                       const struct ptrail_timed_hit **hit);

#endif
