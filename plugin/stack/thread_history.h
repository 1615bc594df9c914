/* What a history keeps for each thread. Only stack/ and navigate/ look inside. */
#ifndef PTRAIL_STACK_THREAD_HISTORY_H
#define PTRAIL_STACK_THREAD_HISTORY_H

#include "stack/model/feed.h"

struct ptrail_checkpoint {
    uint64_t first_id, end_id;
    size_t first_window, end_window;
    uint64_t instructions; /* of the thread, before `first_id` */
    struct ptrail_stack_model_state state;
    struct ptrail_stack_summary summary;
    bool has_instructions;

    /* Only for groups. */
    const struct ptrail_digest *digest;
    struct ptrail_digest *own_digest; /* the same, unless the trace keeps it */
    bool is_inherited; /* an earlier history made the digest, so its functions mean nothing */
    struct ptrail_boundaries boundaries;
    struct ptrail_checkpoint *parts;
    size_t part_count;
};

struct ptrail_thread_history {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    bool is_prepared;
    PTRAIL_ARRAY(struct ptrail_checkpoint) groups;
    size_t summarised; /* groups; the next one has its state too */
    uint64_t guesses;  /* as in the state after those */
    struct ptrail_stack end;
    struct ptrail_frame_pool pool;
    struct ptrail_checkpoint *entered; /* the group that a walk was in last */
    struct ptrail_position position;
};

static inline size_t ptrail_group_of_window(const struct ptrail_thread_history *past,
                                            size_t window) {
    return PTRAIL_COUNT_UP_TO(past->groups.items, past->groups.count, first_window, window) - 1;
}

/* It belongs to `history`. */
struct ptrail_thread_history *ptrail_thread_history(struct ptrail_history *history,
                                                    const struct ptrail_thread *thread);

#endif
