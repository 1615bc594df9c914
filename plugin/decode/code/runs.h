/* Runs: the blocks that a few branch outcomes lead through from an address, so that one look-up
 * stands for them all. A run never depends on the return stack, as it ends at a return whose call
 * lies outside it. Runs belong to one worker, so nothing here locks. */
#ifndef PTRAIL_DECODE_CODE_RUNS_H
#define PTRAIL_DECODE_CODE_RUNS_H

#include "decode/code/graph.h"

/* A run's key holds up to six outcomes, oldest highest, below a leading 1. */
enum {
    PTRAIL_NO_BITS = 1,
    PTRAIL_RUN_BITS = 6,
    PTRAIL_KEY_THEN_TARGET = 0x80, /* and says if a target is the very next thing in the trace */
    PTRAIL_RUN_CALLS = 2,
};

static inline unsigned ptrail_bit_count(uint64_t bits) {
    return 63 - (unsigned)__builtin_clzll(bits);
}

/* Takes the oldest outcome from below the leading 1. */
static inline bool ptrail_take_bit(uint64_t *bits) {
    uint64_t oldest = UINT64_C(1) << (ptrail_bit_count(*bits) - 1);
    bool taken = *bits & oldest;
    *bits = (*bits & (oldest - 1)) | oldest;
    return taken;
}

enum ptrail_run_exit {
    PTRAIL_RUN_DIRECT, /* to `next` */
    PTRAIL_RUN_COMPRESSED_RETURN,
    PTRAIL_RUN_NONE, /* there is no such run: the walker must take the next branch */
    PTRAIL_RUN_TO_TARGET,
    PTRAIL_RUN_RETURN_TO_TARGET,
};

/* All that the fast path needs of a run. */
struct ptrail_run_effect {
    uint64_t address, next;
    int32_t returns[PTRAIL_RUN_CALLS]; /* to stack, as distances from `address` */
    uint16_t instructions;
    uint8_t key; /* 0 once its code has been replaced */
    uint8_t used_bits, calls, exit;
    bool may_have_changed;
    uint8_t deepest; /* the most calls that were open at once within it */
};

/* Set `builder` in a zeroed one. Both arrays are by number, and run 0 stands for none. */
struct ptrail_runs {
    struct ptrail_graph_builder *builder;
    PTRAIL_ARRAY(struct ptrail_run_effect) effects;
    PTRAIL_ARRAY(struct ptrail_run) listed;
    PTRAIL_ARRAY(uint32_t) lone; /* by a block's index, the run of that block alone */
    struct ptrail_arena arena;
    const struct ptrail_block **next_block, **block_limit;
};

/* Adds a run, which may move both arrays. No run has more than `give_up` instructions in a row that
 * use no trace. */
struct ptrail_error *ptrail_runs_add(struct ptrail_runs *runs, struct ptrail_code code,
                                     uint64_t address, unsigned key, uint64_t give_up,
                                     uint32_t *number);
struct ptrail_error *ptrail_runs_find_lone(struct ptrail_runs *runs,
                                           const struct ptrail_block *block, uint32_t *number);
size_t ptrail_runs_bytes(const struct ptrail_runs *runs);
/* Leaves it empty and usable. */
void ptrail_runs_deinit(struct ptrail_runs *runs);

#endif
