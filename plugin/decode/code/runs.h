/* Runs: the blocks that a few branch outcomes lead through from an address, so that one look-up
 * stands for them all. A run never depends on the return stack, as it ends at a return whose call
 * lies outside it. Runs belong to one worker, so nothing here locks. */
#ifndef PTRAIL_DECODE_CODE_RUNS_H
#define PTRAIL_DECODE_CODE_RUNS_H

#include "decode/code/graph.h"
#include "decode/outcomes.h"

/* A run's key holds up to six outcomes. */
enum {
    PTRAIL_RUN_BITS = 6,
    PTRAIL_KEY_THEN_TARGET = 0x80, /* and says if a target is the very next thing in the trace */
    PTRAIL_RUN_CALLS = 3,
};

enum ptrail_run_exit {
    PTRAIL_RUN_DIRECT, /* to `next` */
    PTRAIL_RUN_COMPRESSED_RETURN,
    PTRAIL_RUN_NONE, /* there is no such run: the walker must take the next branch */
    /* Only a compressed return is odd, so that clearing one bit makes it direct. */
    PTRAIL_RUN_TO_TARGET = 4,
    PTRAIL_RUN_RETURN_TO_TARGET = 6,
};

/* A link is a run's number above its key, which saves fetching most runs that do not match. */
enum { PTRAIL_MOST_RUNS = 1 << 24 };

static inline uint32_t ptrail_run_link(uint32_t number, unsigned key) {
    return number << 8 | key;
}

/* All that the fast path needs of a run. Waiting for memory is most of the cost of a look-up. So
 * runs lie in the order in which they first ran, and a run's successors are tried before the hash
 * table. */
struct ptrail_run_effect {
    uint64_t address;
    int32_t next, returns[PTRAIL_RUN_CALLS]; /* as distances from `address` */
    uint32_t successors[2]; /* links to the runs that came after it, the later one first */
    uint16_t instructions;
    uint8_t key; /* 0 once its code has been replaced */
    uint8_t used_bits, calls, exit;
    uint8_t deepest; /* the most calls that were open at once within it */
    bool may_have_changed : 1;
    bool is_short_lived : 1; /* its code has been replaced before, so it is kept out of long runs */
};

static inline uint64_t ptrail_run_address(const struct ptrail_run_effect *effect,
                                          int32_t distance) {
    return effect->address + (uint64_t)(int64_t)distance;
}

/* Set `builder` in a zeroed one. Both arrays are by number, and run 0 stands for none. */
struct ptrail_runs {
    struct ptrail_graph_builder *builder;
    PTRAIL_ARRAY(struct ptrail_run_effect) effects;
    PTRAIL_ARRAY(struct ptrail_run) listed;
    PTRAIL_ARRAY(uint32_t) lone; /* by a block's index, the run of that block alone */
    struct ptrail_arena arena;
    const struct ptrail_block **next_block, **block_limit;
};

/* Empty slots for a hash table of runs, to free(). Null if memory runs out. */
uint32_t *ptrail_slots_allocate(size_t count);

/* Makes sure of run 0. Gives false if memory runs out. */
bool ptrail_runs_prepare(struct ptrail_runs *runs);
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
