#include "commands/framework/state.h"

#include <stdlib.h>

struct ptrail_state {
    struct ptrail_state *older;
    const struct ptrail_state_kind *kind;
    max_align_t contents[];
};

void *ptrail_states_get(struct ptrail_states *states, const struct ptrail_state_kind *kind) {
    struct ptrail_state *state = states->newest;
    while (state && state->kind != kind)
        state = state->older;
    if (!state) {
        if (!(state = calloc(1, sizeof *state + kind->size)))
            return NULL;
        state->older = states->newest;
        state->kind = kind;
        states->newest = state;
    }
    return state->contents;
}

void ptrail_states_deinit(struct ptrail_states *states) {
    for (struct ptrail_state *state; (state = states->newest);) {
        states->newest = state->older;
        if (state->kind->deinit)
            state->kind->deinit(state->contents);
        free(state);
    }
}
