/* What each block of code does to the stack, worked out once from its bytes and its function. */
#ifndef PTRAIL_STACK_EFFECTS_H
#define PTRAIL_STACK_EFFECTS_H

#include "symbols/function.h"

#include <pthread.h>

/* What a block's last instruction does, with thunks seen through. */
enum ptrail_effect_kind {
    PTRAIL_EFFECT_NONE, /* goes on, or jumps */
    PTRAIL_EFFECT_CALL,
    PTRAIL_EFFECT_RETURN,
    PTRAIL_EFFECT_SYSTEM_CALL,
    PTRAIL_EFFECT_SIGNAL_RETURN, /* from a signal or an interrupt */
};

struct ptrail_effect {
    uint8_t kind;   /* enum ptrail_effect_kind */
    uint8_t branch; /* enum ptrail_branch */
    bool is_stub;   /* it belongs to a PLT or a retpoline */
    /* Before it returns or branches, it loads the stack pointer from outside its frame. If it takes
     * that from an argument, it is sure to switch stacks. */
    bool loads_stack, switches_stack;
    bool starts_binding; /* it jumps to the dynamic loader's resolver */
};

/* Code of one function that ran in one frame, from an arrival to a departure. It is one block or
 * many, and only its last instruction matters to the stack. */
struct ptrail_leg {
    uint64_t address;
    uint64_t last, end; /* of its last instruction; both are 0 if nothing has run there yet */
    const struct ptrail_space *space;
    const struct ptrail_function *function;
    struct ptrail_effect effect;
};

static inline bool ptrail_leg_is_entry(const struct ptrail_leg *leg) {
    return leg->address == leg->function->address &&
           leg->function->kind != PTRAIL_FUNCTION_UNBOUNDED;
}

/* Whether code of `function` may be running in a call of `own`. */
static inline bool ptrail_function_may_run(const struct ptrail_function *own,
                                           const struct ptrail_function *function) {
    if (own->kind == PTRAIL_FUNCTION_UNBOUNDED && function->kind == PTRAIL_FUNCTION_UNBOUNDED)
        return own->module == function->module;
    return own == function ||
           (function->possible_owner && function->possible_owner == own->address) ||
           (own->possible_owner && own->possible_owner == function->address);
}

/* Whether a jump into `function` leaves a call of `own` as it is, wherever it lands. */
static inline bool ptrail_jump_keeps_call(const struct ptrail_function *own,
                                          const struct ptrail_function *function,
                                          bool is_indirect) {
    return function == own || (!is_indirect && ptrail_function_may_run(own, function));
}

struct ptrail_known_block {
    const struct ptrail_function *function; /* that holds its last instruction */
    struct ptrail_effect effect;
};

/* The blocks met so far in one trace. Set the first three members of a zeroed table. */
struct ptrail_effects {
    const struct ptrail_recording *recording;
    struct ptrail_functions *functions;
    pthread_mutex_t lock; /* workers hold it while they use this table or `functions` */
    PTRAIL_ARRAY(struct ptrail_known_block) by_index; /* zeroed for the other blocks */
    PTRAIL_ARRAY(const struct ptrail_block *) blocks; /* in the order in which they were met */
};

void ptrail_effects_deinit(struct ptrail_effects *effects);

struct ptrail_error *ptrail_effects_add(struct ptrail_effects *effects,
                                        const struct ptrail_block *block);

/* `*known` lives until the next block is added. */
static inline struct ptrail_error *ptrail_effects_find(struct ptrail_effects *effects,
                                                       const struct ptrail_block *block,
                                                       const struct ptrail_known_block **known) {
    if (block->index >= effects->by_index.count || !effects->by_index.items[block->index].function)
        PTRAIL_TRY(ptrail_effects_add(effects, block));
    *known = &effects->by_index.items[block->index];
    return NULL;
}

static inline struct ptrail_error *ptrail_leg_of_block(struct ptrail_effects *effects,
                                                       const struct ptrail_block *block,
                                                       struct ptrail_leg *leg) {
    const struct ptrail_known_block *known;
    PTRAIL_TRY(ptrail_effects_find(effects, block, &known));
    *leg = (struct ptrail_leg){block->address, ptrail_block_last(block), ptrail_block_end(block),
                               block->space,   known->function,          known->effect};
    return NULL;
}

/* Whether `address` begins the code to which a signal handler returns. */
struct ptrail_error *ptrail_is_signal_restorer(const struct ptrail_space *space, uint64_t address,
                                               bool *is_restorer);

#endif
