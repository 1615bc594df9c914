#include "commands/framework/history.h"

static void destroy_history(void *state) {
    ptrail_history_destroy(*(struct ptrail_history **)state);
}

struct ptrail_error *ptrail_invocation_history(struct ptrail_invocation *invocation,
                                               struct ptrail_history **history) {
    static const struct ptrail_state_kind kind = {sizeof *history, destroy_history};
    struct ptrail_history **kept = ptrail_states_get(invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    if (!*kept)
        PTRAIL_TRY(ptrail_history_create(invocation->trace, kept));
    *history = *kept;
    return NULL;
}

struct ptrail_error *ptrail_prepare_threads(struct ptrail_invocation *invocation,
                                            const struct ptrail_chosen_threads *threads) {
    struct ptrail_history *history;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    for (size_t i = 0; i < threads->count; i++)
        PTRAIL_TRY(ptrail_walk_prepare(history, threads->items[i].traced));
    return NULL;
}

struct ptrail_error *ptrail_invocation_position(struct ptrail_invocation *invocation,
                                                struct ptrail_thread *thread, bool has_id,
                                                uint64_t id, struct ptrail_position *position) {
    struct ptrail_history *history;
    PTRAIL_TRY(ptrail_invocation_history(invocation, &history));
    /* No trace is that long, and PTRAIL_NO_ID would stand for the newest item. */
    *position = has_id ? (struct ptrail_position){PTRAIL_MIN(id, PTRAIL_NO_ID - 1)}
                       : *ptrail_history_position(history, thread);
    if (!has_id && position->id != PTRAIL_NO_ID)
        return NULL;
    return ptrail_instruction_near(thread, position->id, &position->id);
}
