/* The run cache finds the run for an address and some outcomes.
 *
 * One cache follows a process from epoch to epoch, and serves its forks as well. When it moves to
 * another space, it forgets only the runs that pass through code that differs there. */
#ifndef PTRAIL_DECODE_CODE_RUN_CACHE_H
#define PTRAIL_DECODE_CODE_RUN_CACHE_H

#include "decode/code/long_runs.h"
#include "decode/code/runs.h"

struct ptrail_run_cache {
    struct ptrail_code code;
    const struct ptrail_process *process; /* that it served last */
    struct ptrail_runs *runs;
    uint32_t *slots; /* links */
    unsigned shift;  /* from a hash to a slot */
    size_t used_slots;
    struct ptrail_long_runs long_runs;

    /* Which runs pass through each region of code. It is brought up to date only for a move. */
    struct ptrail_map regions;
    struct ptrail_arena arena;
    struct ptrail_region_link *free_links;
    PTRAIL_ARRAY(uint32_t) unlinked;
};

/* The slot that holds the link to a run, or the free one where it would go. The run may be one
 * whose code has been replaced. */
static inline uint32_t *ptrail_run_cache_probe(const struct ptrail_run_cache *cache,
                                               uint64_t address, unsigned key) {
    for (size_t slot = ptrail_hash(address << 8 | key) >> cache->shift;;
         slot = (slot + 1) & (UINT64_MAX >> cache->shift)) {
        uint32_t link = cache->slots[slot];
        const struct ptrail_run_effect *effect = &cache->runs->effects.items[link >> 8];
        if (!link || ((uint8_t)link == key && effect->address == address))
            return &cache->slots[slot];
    }
}

/* Adds the run for a key that has none or a replaced one, as ptrail_runs_add() does. Gives run 0 if
 * there are too many. */
struct ptrail_error *ptrail_run_cache_add(struct ptrail_run_cache *cache, uint64_t address,
                                          unsigned key, uint64_t give_up, uint32_t *number);

/* All the caches of one worker. A zeroed one has none. */
struct ptrail_run_caches {
    PTRAIL_ARRAY(struct ptrail_run_cache *) caches;
    struct ptrail_map by_process;
};

/* Gives a cache for `code`. It may be moved to other code by the next call. */
struct ptrail_error *ptrail_run_caches_find(struct ptrail_run_caches *caches,
                                            struct ptrail_runs *runs,
                                            const struct ptrail_process *process,
                                            struct ptrail_code code,
                                            struct ptrail_run_cache **found);
size_t ptrail_run_caches_bytes(const struct ptrail_run_caches *caches);
void ptrail_run_caches_deinit(struct ptrail_run_caches *caches);

#endif
