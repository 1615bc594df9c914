/* A place where commands keep things between runs, without its owner knowing what they are. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_STATE_H
#define PTRAIL_COMMANDS_FRAMEWORK_STATE_H

#include <stddef.h>

/* Each kind is a constant, whose address is the key. */
struct ptrail_state_kind {
    size_t size;
    void (*deinit)(void *state); /* may be null; must accept a state that is still zeroed */
};

/* A zeroed one is empty. */
struct ptrail_states {
    struct ptrail_state *newest;
};

/* The state of this kind, which starts out zeroed and never moves; null if memory runs out. */
void *ptrail_states_get(struct ptrail_states *states, const struct ptrail_state_kind *kind);
/* Ends the states, newest first, and leaves the place empty. */
void ptrail_states_deinit(struct ptrail_states *states);

#endif
