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
    PTRAIL_LEG_IS_ENTRY = 1,
    PTRAIL_LEG_IN_STUB = 2,
    PTRAIL_LEG_IN_SETJMP = 4,
    PTRAIL_LEG_IS_ODD = 8, /* only the stack model can tell what an arrival there does */
    PTRAIL_LEG_IS_GENERATED = 16,
    PTRAIL_LEG_IS_UNBOUNDED = 32,
};

enum { PTRAIL_LEG_CODE_SHIFT = 2 };

/* Four of these fit a cache line, so addresses are hashed. */
struct ptrail_run_leg {
    /* One more than its function's index, above two bits that set stubs and signal returns apart. A
     * jump between two legs with the same code does nothing to the stack. */
    uint32_t code;
    uint32_t address_hash, end_hash;
    uint16_t offset;   /* how many instructions of its run come before it */
    uint8_t departure; /* enum ptrail_departure */
    uint8_t flags;     /* enum ptrail_run_leg_flag */
};

/* A run that has not been seen has no legs. */
struct ptrail_run_outline {
    uint32_t first_code;
    uint32_t jump_code; /* of its last leg if that ends in a jump or in nothing; else 0 */
    uint32_t first_leg;
    uint16_t leg_count, instructions;
};

struct ptrail_leg_blocks {
    const struct ptrail_block *first, *last;
};

/* Set `effects` in a zeroed table. Leg 0 stands for none, and departs oddly. */
struct ptrail_run_legs {
    struct ptrail_effects *effects;
    PTRAIL_ARRAY(struct ptrail_run_outline) outlines; /* by run number */
    PTRAIL_ARRAY(struct ptrail_run_leg) legs;
    PTRAIL_ARRAY(struct ptrail_leg_blocks) blocks;          /* by leg */
    PTRAIL_ARRAY(const struct ptrail_function *) functions; /* by index */
    struct ptrail_map callees; /* by leg, for those that are called and are no entry */
};

/* Leaves the table empty, and ready for use. */
void ptrail_run_legs_clear(struct ptrail_run_legs *table);

enum { PTRAIL_TRANSFER_ROWS = 512 };

/* Within one run, control passes from leg `from` to `first`, and on through the legs before `end`.
 */
struct ptrail_transfer_row {
    uint32_t from, first, end;
    uint32_t run_start; /* in instructions */
};

/* The next few times that control passes from a leg to another, other than by a jump within the
 * same code. Zero the first three members at the start of a group. */
struct ptrail_transfers {
    uint32_t last_leg, jump_code; /* as of the last run that was taken */
    uint64_t instructions;        /* of all the runs that were */

    size_t count;
    struct ptrail_transfer_row rows[PTRAIL_TRANSFER_ROWS];
};

/* Takes one or more runs from `*next` on, up to `end`, and lists their transfers. It may move the
 * table's arrays. */
struct ptrail_error *ptrail_run_legs_take(struct ptrail_run_legs *table,
                                          const struct ptrail_window *window, size_t *next,
                                          size_t end, struct ptrail_transfers *transfers);

/* The first leg of a run. It may move the table's arrays. */
struct ptrail_error *ptrail_run_legs_find(struct ptrail_run_legs *table,
                                          const struct ptrail_window *window, uint32_t run,
                                          uint32_t *leg);

static inline uint32_t ptrail_leg_function_index(struct ptrail_run_leg leg) {
    return (leg.code >> PTRAIL_LEG_CODE_SHIFT) - 1;
}

/* The function whose call begins at a leg, as ptrail_function_called() gives it. */
struct ptrail_error *ptrail_run_legs_callee(struct ptrail_run_legs *table, uint32_t leg,
                                            const struct ptrail_function **callee);

#endif
