/* A thread's past in checkpoint intervals. Each begins with a checkpoint of the stack model and has
 * a summary, so a walk starts near any item, and a search passes over checkpoint intervals that
 * cannot matter. There are a few thousand at most, however long the trace is. */
#ifndef PTRAIL_STACK_CHECKPOINT_H
#define PTRAIL_STACK_CHECKPOINT_H

#include "stack/model/model.h"

enum { PTRAIL_CHECKPOINT_FUNCTION_BITS = 8192 };

struct ptrail_checkpoint {
    uint64_t first_id, instructions;
    size_t window_index;
    struct ptrail_stack_model_state state;

    /* The summary, which holds once `end_id` is not 0. */
    uint64_t end_id;
    int64_t least_depth, greatest_depth;
    /* Bounds on the code that ran at the least depth, or 0. They stand for the first function
     * among it, which is in `functions` only if it also ran deeper. */
    uint64_t outer_start, outer_end;
    const struct ptrail_function *outer_function;
    bool has_instructions, has_unusual;
    bool loses_depth; /* by a gap or a switch of stacks */
    uint64_t functions[PTRAIL_CHECKPOINT_FUNCTION_BITS / 64];
};

struct ptrail_thread_history {
    PTRAIL_ARRAY(struct ptrail_checkpoint *) checkpoints;
    bool is_complete; /* a walk has reached the end */
    struct ptrail_stack end;
    struct ptrail_frame_pool pool;
    struct ptrail_map origins;
    struct ptrail_position position;
};

/* It belongs to `history`. */
struct ptrail_thread_history *ptrail_thread_history(struct ptrail_history *history,
                                                    const struct ptrail_thread *thread);

/* Walks on until the checkpoint interval that holds `id` has its summary, and gives it. For an id
 * past the last item that is the last checkpoint interval, and null for a thread with no items. */
struct ptrail_error *ptrail_checkpoint_at(struct ptrail_history *history,
                                          struct ptrail_thread *thread, uint64_t id,
                                          const struct ptrail_checkpoint **checkpoint);

/* Where the thread stood when the recording ended. Its top is null if that is unknown. */
struct ptrail_error *ptrail_stack_at_end(struct ptrail_history *history,
                                         struct ptrail_thread *thread,
                                         const struct ptrail_stack **stack);

static inline void ptrail_checkpoint_add(struct ptrail_checkpoint *checkpoint,
                                         const struct ptrail_function *function) {
    uint32_t bit = function->index % PTRAIL_CHECKPOINT_FUNCTION_BITS;
    checkpoint->functions[bit / 64] |= UINT64_C(1) << bit % 64;
}

/* False only if the block, which is in `function`, did not run in the checkpoint interval. */
static inline bool ptrail_checkpoint_may_run(const struct ptrail_checkpoint *checkpoint,
                                             const struct ptrail_block *block,
                                             const struct ptrail_function *function) {
    uint32_t bit = function->index % PTRAIL_CHECKPOINT_FUNCTION_BITS;
    return checkpoint->functions[bit / 64] >> bit % 64 & 1 ||
           (function == checkpoint->outer_function && block->address >= checkpoint->outer_start &&
            block->address < checkpoint->outer_end);
}

/* The last checkpoint interval made so far that begins at or before `id`. There is at least one. */
size_t ptrail_checkpoint_index(const struct ptrail_thread_history *past, uint64_t id);

#endif
