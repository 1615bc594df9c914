/* A cache of where a few branch outcomes lead from an address, so that one look-up stands for many
 * blocks. A run never depends on the return stack: it ends at a return whose call lies outside it.
 *
 * Waiting for memory is most of the cost of decoding. So runs lie in the order in which they first
 * ran, and each names the one that followed it last time; the hash table is only for the rest. */
#ifndef PTRAIL_DECODE_CODE_RUN_CACHE_H
#define PTRAIL_DECODE_CODE_RUN_CACHE_H

#include "decode/code/graph.h"

/* A key is an address above up to six outcomes, which lie below a leading 1. */
enum {
    PTRAIL_KEY_BITS = 7,
    PTRAIL_KEY_MASK = (1 << PTRAIL_KEY_BITS) - 1,
    PTRAIL_NO_BITS = 1,
    PTRAIL_RUN_CALLS = 2,
    PTRAIL_RUN_BLOCKS = 16,
};

static inline uint64_t ptrail_key_address(uint64_t key) {
    return (uint64_t)((int64_t)key >> PTRAIL_KEY_BITS);
}

/* True of every canonical address. */
static inline bool ptrail_key_can_hold(uint64_t address) {
    return ptrail_key_address(address << PTRAIL_KEY_BITS) == address;
}

/* Takes the oldest outcome from below the leading 1. */
static inline bool ptrail_take_bit(uint64_t *bits) {
    uint64_t oldest = UINT64_C(1) << (62 - __builtin_clzll(*bits));
    bool taken = *bits & oldest;
    *bits = (*bits & (oldest - 1)) | oldest;
    return taken;
}

/* A call of the next instruction only fetches its address, and the CPU does not stack it. */
static inline bool ptrail_block_stacks_return(const struct ptrail_block *block) {
    return block->branch == PTRAIL_BRANCH_INDIRECT_CALL ||
           (block->branch == PTRAIL_BRANCH_CALL && block->target != ptrail_block_end(block));
}

enum ptrail_run_exit {
    PTRAIL_RUN_DIRECT,            /* `next` is the next key */
    PTRAIL_RUN_COMPRESSED_RETURN, /* for the rest, `next` holds only the outcomes that are left */
    PTRAIL_RUN_TO_TARGET,
    PTRAIL_RUN_RETURN_TO_TARGET,
    PTRAIL_RUN_NONE, /* the walker must take the next branch */
};

struct ptrail_run {
    uint64_t key, next;
    int32_t returns[PTRAIL_RUN_CALLS]; /* to stack, as distances from the key's address */
    uint32_t successor;                /* as a byte offset among the runs */
    uint16_t instructions;
    uint8_t calls, exit;
};

/* The blocks of the run with the same index. The first pass has no use for them. */
struct ptrail_run_blocks {
    uint32_t first; /* in the cache's `blocks` */
    uint16_t count; /* 0 until they are listed */
    uint16_t lead;  /* instructions before the first that the trace decides */
};

/* For one code. Run 0 matches no key, and stands for none. */
struct ptrail_run_cache {
    PTRAIL_ARRAY(struct ptrail_run) runs;
    uint32_t *slots; /* byte offsets among the runs */
    unsigned shift;  /* from a hash to a slot */
    PTRAIL_ARRAY(struct ptrail_run_blocks) run_blocks;
    PTRAIL_ARRAY(const struct ptrail_block *) blocks; /* PTRAIL_RUN_BLOCKS may be read at any run */
};

static inline struct ptrail_run *ptrail_run_at(struct ptrail_run *first, uint32_t offset) {
    return (struct ptrail_run *)((char *)first + offset);
}

/* The slot that holds the run for `key`, or the free one where it would go. */
static inline uint32_t *ptrail_run_cache_probe(const struct ptrail_run_cache *runs, uint64_t key) {
    size_t slot = ptrail_hash(key) >> runs->shift;
    while (ptrail_run_at(runs->runs.items, runs->slots[slot])->key != key && runs->slots[slot])
        slot = (slot + 1) & (UINT64_MAX >> runs->shift);
    return &runs->slots[slot];
}

/* Also empties a cache that has grown past its limit. `runs` is zeroed at first. */
struct ptrail_error *ptrail_run_cache_prepare(struct ptrail_run_cache *runs);
size_t ptrail_run_cache_bytes(const struct ptrail_run_cache *runs);
void ptrail_run_cache_deinit(struct ptrail_run_cache *runs);

/* Adds the run for a new `key`, which may move all runs, and gives its offset. No run has
 * `give_up` instructions in a row that use no trace. */
struct ptrail_error *ptrail_run_cache_add(struct ptrail_run_cache *runs, struct ptrail_graph *graph,
                                          struct ptrail_code *code, uint64_t key, uint64_t give_up,
                                          uint32_t *offset);

/* Lists the blocks of a run whose exit is not PTRAIL_RUN_NONE. */
struct ptrail_error *ptrail_run_cache_list_blocks(struct ptrail_run_cache *runs,
                                                  struct ptrail_graph *graph,
                                                  struct ptrail_code *code, size_t index,
                                                  uint64_t give_up);

#endif
