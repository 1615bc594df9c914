/* What is known of one trace's past: its functions, and each thread's stacks. */
#ifndef PTRAIL_STACK_HISTORY_H
#define PTRAIL_STACK_HISTORY_H

#include "stack/effects.h"

#define PTRAIL_NO_ID UINT64_MAX

struct ptrail_history;
struct ptrail_run_legs;

/* Retains `trace`, and does no work yet. */
struct ptrail_error *ptrail_history_create(struct ptrail_trace *trace,
                                           struct ptrail_history **history);
struct ptrail_history *ptrail_history_retain(struct ptrail_history *history);
/* Drops one reference. */
void ptrail_history_destroy(struct ptrail_history *history);

struct ptrail_trace *ptrail_history_trace(const struct ptrail_history *history);
struct ptrail_functions *ptrail_history_functions(struct ptrail_history *history);

struct ptrail_effects *ptrail_history_effects(struct ptrail_history *history);
/* A table for a worker. The history keeps that of worker 0, whose runs never change. Any other
 * worker gets `empty`, for the length of one scan. */
struct ptrail_run_legs *ptrail_history_run_legs(struct ptrail_history *history, unsigned worker,
                                                struct ptrail_run_legs *empty);

const struct ptrail_recorded_thread *ptrail_recorded_thread_of(const struct ptrail_thread *thread);
/* The code of its process when the recording ended. */
const struct ptrail_space *ptrail_last_space(const struct ptrail_thread *thread);
/* The address at which the thread then stood, or 0 if that is unknown or has no code. */
uint64_t ptrail_end_address(const struct ptrail_thread *thread);

/* How often a switch of stacks or a jump left a frame with callers that are only presumed. It is
 * complete after a walk that follows frames. */
uint64_t ptrail_history_guesses(struct ptrail_history *history, const struct ptrail_thread *thread);

/* Where a user stands in a thread's trace. */
struct ptrail_position {
    uint64_t id;             /* an instruction's; at first PTRAIL_NO_ID, for the newest */
    unsigned hidden_inlines; /* calls that are inlined from here on, and not yet stepped into */
};

struct ptrail_position *ptrail_history_position(struct ptrail_history *history,
                                                const struct ptrail_thread *thread);

#endif
