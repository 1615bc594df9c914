/* The legs of the decoder's cached runs, for passes that must cost little more than decoding does.
 *
 * Each worker has a table of its own, so only the first sight of a run takes a lock. */
#ifndef PTRAIL_STACK_DIGEST_RUN_LEGS_H
#define PTRAIL_STACK_DIGEST_RUN_LEGS_H

#include "stack/effects.h"
#include "trace/window.h"

enum ptrail_departure {
    PTRAIL_DEPARTS_DIRECTLY, /* by a direct jump, or by none */
    PTRAIL_DEPARTS_INDIRECTLY,
    PTRAIL_DEPARTS_BY_CALL,
    PTRAIL_DEPARTS_BY_RETURN,
    PTRAIL_DEPARTS_BY_SYSTEM_CALL,
    PTRAIL_DEPARTS_ODDLY, /* only the stack model can tell what follows */
};

enum ptrail_run_leg_flag {
    PTRAIL_LEG_ENDS_RUN = 1,
    PTRAIL_LEG_IS_ENTRY = 2,
    PTRAIL_LEG_IN_STUB = 4,
    PTRAIL_LEG_IN_SETJMP = 8,
    PTRAIL_LEG_IS_ODD = 16, /* only the stack model can tell what an arrival there does */
};

enum { PTRAIL_LEG_CODE_SHIFT = 2 };

/* Four of these fit a cache line, so addresses are hashed. */
struct ptrail_run_leg {
    /* Its function's index, above two bits that set stubs and signal returns apart. A jump between
     * two legs with the same code does nothing to the stack. */
    uint32_t code;
    uint32_t address_hash, end_hash;
    uint16_t instructions;
    uint8_t departure; /* enum ptrail_departure */
    uint8_t flags;     /* enum ptrail_run_leg_flag */
};

struct ptrail_leg_blocks {
    const struct ptrail_block *first, *last;
};

/* Set `effects` in a zeroed table. Leg 0 stands for none, and departs oddly. */
struct ptrail_run_legs {
    struct ptrail_effects *effects;
    PTRAIL_ARRAY(uint32_t) first_legs; /* by run number; 0 for a run that has not been seen */
    PTRAIL_ARRAY(struct ptrail_run_leg) legs;
    PTRAIL_ARRAY(struct ptrail_leg_blocks) blocks;          /* by leg */
    PTRAIL_ARRAY(const struct ptrail_function *) functions; /* by index */
    struct ptrail_map callees; /* by leg, for those that are called and are no entry */
};

/* Leaves the table empty, and ready for use. */
void ptrail_run_legs_clear(struct ptrail_run_legs *table);

/* May move the table's arrays. */
struct ptrail_error *ptrail_run_legs_add(struct ptrail_run_legs *table,
                                         const struct ptrail_window *window, uint32_t run);

/* The first leg of a run, or 0 if it must be added. */
static inline uint32_t ptrail_run_legs_find(const struct ptrail_run_legs *table, uint32_t run) {
    return run < table->first_legs.count ? table->first_legs.items[run] : 0;
}

static inline bool ptrail_leg_goes_on(struct ptrail_run_leg from, struct ptrail_run_leg to) {
    return (from.departure <= PTRAIL_DEPARTS_INDIRECTLY) & (from.code == to.code);
}

static inline uint32_t ptrail_leg_function_index(struct ptrail_run_leg leg) {
    return leg.code >> PTRAIL_LEG_CODE_SHIFT;
}

/* The function whose call begins at a leg, as ptrail_function_called() gives it. */
struct ptrail_error *ptrail_run_legs_callee(struct ptrail_run_legs *table, uint32_t leg,
                                            const struct ptrail_function **callee);

#endif
