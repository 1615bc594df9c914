#include "decode/code/run_cache.h"

#include <stdlib.h>

enum {
    FIRST_SLOT_BITS = 8,
    REGION_BYTES = 256,
    /* Two processes share a cache while their code differs in no more than this many regions. */
    MOST_DIFFERENT_REGIONS = 64,
    MOST_CANDIDATES = 8,
};

/* Holds the keys that had no run, which any new code may give one. */
#define NO_REGION UINT64_MAX

struct ptrail_region_link {
    struct ptrail_region_link *next;
    uint32_t number;
    bool was_replaced; /* only in the first link of a region */
};

static size_t slot_count(const struct ptrail_run_cache *cache) {
    return cache->slots ? (size_t)1 << (64 - cache->shift) : 0;
}

/* Also drops the runs that were forgotten. */
static bool rebuild_slots(struct ptrail_run_cache *cache) {
    uint32_t *old = cache->slots;
    size_t old_count = slot_count(cache), kept = 0;
    for (size_t i = 0; i < old_count; i++)
        kept += old[i] && cache->runs->effects.items[old[i] >> 8].key;
    unsigned bits = FIRST_SLOT_BITS;
    while (kept * 8 > (size_t)1 << bits)
        bits++;
    uint32_t *slots = ptrail_slots_allocate((size_t)1 << bits);
    if (!slots)
        return false;
    cache->slots = slots;
    cache->shift = 64 - bits;
    cache->used_slots = kept;
    for (size_t i = 0; i < old_count; i++) {
        const struct ptrail_run_effect *effect =
            old[i] ? &cache->runs->effects.items[old[i] >> 8] : NULL;
        if (effect && effect->key)
            *ptrail_run_cache_probe(cache, effect->address, effect->key) = old[i];
    }
    free(old);
    return true;
}

static bool passes_replaced_code(const struct ptrail_run_cache *cache, uint32_t number) {
    const struct ptrail_run *run = &cache->runs->listed.items[number];
    for (size_t i = 0; i < run->count && cache->regions.count; i++) {
        const struct ptrail_region_link *head =
            ptrail_map_get(&cache->regions, run->blocks[i]->address / REGION_BYTES);
        if (head && head->was_replaced)
            return true;
    }
    return false;
}

struct ptrail_error *ptrail_run_cache_add(struct ptrail_run_cache *cache, uint64_t address,
                                          unsigned key, uint64_t give_up, uint32_t *number) {
    *number = 0;
    if (cache->runs->effects.count >= PTRAIL_MOST_RUNS)
        return NULL;
    if ((cache->used_slots >= slot_count(cache) / 3 && !rebuild_slots(cache)) ||
        !PTRAIL_RESERVE(&cache->unlinked, 1))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_runs_add(cache->runs, cache->code, address, key, give_up, number));
    uint32_t *slot = ptrail_run_cache_probe(cache, address, key);
    cache->used_slots += !*slot;
    *slot = ptrail_run_link(*number, key);
    cache->runs->effects.items[*number].is_short_lived = passes_replaced_code(cache, *number);
    cache->unlinked.items[cache->unlinked.count++] = *number;
    return NULL;
}

static struct ptrail_region_link *new_link(struct ptrail_run_cache *cache) {
    struct ptrail_region_link *link = cache->free_links;
    if (!link)
        return ptrail_arena_allocate(&cache->arena, sizeof *link);
    cache->free_links = link->next;
    link->next = NULL;
    return link;
}

/* The first link of a region stays, and holds no run. */
static bool link_run(struct ptrail_run_cache *cache, uint64_t region, uint32_t number) {
    struct ptrail_region_link *head = ptrail_map_get(&cache->regions, region);
    if (!head && !((head = new_link(cache)) && ptrail_map_put(&cache->regions, region, head)))
        return false;
    if (head->next && head->next->number == number)
        return true;
    struct ptrail_region_link *link = new_link(cache);
    if (!link)
        return false;
    *link = (struct ptrail_region_link){head->next, number};
    head->next = link;
    return true;
}

static bool link_new_runs(struct ptrail_run_cache *cache) {
    for (; cache->unlinked.count; cache->unlinked.count--) {
        uint32_t number = cache->unlinked.items[cache->unlinked.count - 1];
        const struct ptrail_run *run = &cache->runs->listed.items[number];
        if (!run->count && !link_run(cache, NO_REGION, number))
            return false;
        for (size_t i = 0; i < run->count; i++)
            if (!link_run(cache, run->blocks[i]->address / REGION_BYTES, number) ||
                !link_run(cache, (ptrail_block_end(run->blocks[i]) - 1) / REGION_BYTES, number))
                return false;
    }
    return true;
}

/* Tells whether any of them may be in a long run. `head` may be null. */
static bool forget_runs(struct ptrail_run_cache *cache, struct ptrail_region_link *head) {
    bool had_any = false;
    while (head && head->next) {
        struct ptrail_region_link *link = head->next;
        struct ptrail_run_effect *effect = &cache->runs->effects.items[link->number];
        had_any |= effect->key && !effect->is_short_lived;
        head->was_replaced = true;
        effect->key = 0;
        head->next = link->next;
        link->next = cache->free_links;
        cache->free_links = link;
    }
    return had_any;
}

static bool forget_range(struct ptrail_run_cache *cache, uint64_t start, uint64_t end) {
    const struct ptrail_map *regions = &cache->regions;
    uint64_t first = start / REGION_BYTES, last = (end - 1) / REGION_BYTES;
    bool had_any = false;
    if (last - first < regions->capacity) {
        for (uint64_t region = first; region <= last; region++)
            had_any |= forget_runs(cache, ptrail_map_get(regions, region));
        return had_any;
    }
    for (size_t i = 0; i < regions->capacity; i++)
        if (regions->slots[i].key >= first && regions->slots[i].key <= last)
            had_any |= forget_runs(cache, regions->slots[i].value);
    return had_any;
}

static bool move(struct ptrail_run_cache *cache, const struct ptrail_space *space) {
    bool lost_runs = false, has_memory = true;
    for (uint64_t start, end = 0;
         has_memory && ptrail_space_difference(cache->code.space, space, end, &start, &end);) {
        has_memory = link_new_runs(cache);
        forget_runs(cache, ptrail_map_get(&cache->regions, NO_REGION));
        lost_runs |= forget_range(cache, start, end);
    }
    if (lost_runs)
        ptrail_long_runs_deinit(&cache->long_runs);
    if (has_memory)
        cache->code.space = space;
    return has_memory;
}

static bool is_near(const struct ptrail_run_cache *cache, struct ptrail_code code) {
    uint64_t regions = 0;
    for (uint64_t start, end = 0;
         regions <= MOST_DIFFERENT_REGIONS &&
         ptrail_space_difference(cache->code.space, code.space, end, &start, &end);)
        regions += (end - start) / REGION_BYTES + 1;
    return regions <= MOST_DIFFERENT_REGIONS;
}

/* A fork has most in common with one of the processes that began last. */
static struct ptrail_run_cache *find_near(const struct ptrail_run_caches *caches,
                                          struct ptrail_code code) {
    for (size_t i = caches->caches.count; i && caches->caches.count - i < MOST_CANDIDATES; i--) {
        struct ptrail_run_cache *cache = caches->caches.items[i - 1];
        if (cache->code.mode == code.mode && is_near(cache, code))
            return cache;
    }
    return NULL;
}

static struct ptrail_run_cache *add_cache(struct ptrail_run_caches *caches,
                                          struct ptrail_runs *runs, struct ptrail_code code) {
    struct ptrail_run_cache *cache = calloc(1, sizeof *cache);
    if (!cache || !PTRAIL_PUSH(&caches->caches, cache)) {
        free(cache);
        return NULL;
    }
    cache->code = code;
    cache->runs = runs;
    return cache;
}

struct ptrail_error *ptrail_run_caches_find(struct ptrail_run_caches *caches,
                                            struct ptrail_runs *runs,
                                            const struct ptrail_process *process,
                                            struct ptrail_code code,
                                            struct ptrail_run_cache **found) {
    uint64_t key = (uint64_t)(uintptr_t)process << 8 | code.mode;
    struct ptrail_run_cache *cache = ptrail_map_get(&caches->by_process, key);
    if (!cache || (cache->process != process && !is_near(cache, code))) {
        cache = find_near(caches, code);
        cache = cache ? cache : add_cache(caches, runs, code);
        if (!cache || !ptrail_map_put(&caches->by_process, key, cache))
            return ptrail_out_of_memory();
    }
    cache->process = process;
    if ((cache->code.space != code.space && !move(cache, code.space)) ||
        (!cache->slots && !(ptrail_runs_prepare(runs) && rebuild_slots(cache))))
        return ptrail_out_of_memory();
    *found = cache;
    return NULL;
}

size_t ptrail_run_caches_bytes(const struct ptrail_run_caches *caches) {
    size_t bytes = 0;
    for (size_t i = 0; i < caches->caches.count; i++) {
        const struct ptrail_run_cache *cache = caches->caches.items[i];
        bytes += slot_count(cache) * sizeof *cache->slots +
                 ptrail_long_runs_bytes(&cache->long_runs) +
                 cache->regions.capacity * sizeof *cache->regions.slots + cache->arena.total_bytes +
                 PTRAIL_BYTES(&cache->unlinked);
    }
    return bytes;
}

void ptrail_run_caches_deinit(struct ptrail_run_caches *caches) {
    for (size_t i = 0; i < caches->caches.count; i++) {
        struct ptrail_run_cache *cache = caches->caches.items[i];
        free(cache->slots);
        ptrail_long_runs_deinit(&cache->long_runs);
        ptrail_map_deinit(&cache->regions);
        ptrail_arena_deinit(&cache->arena);
        free(cache->unlinked.items);
        free(cache);
    }
    free(caches->caches.items);
    ptrail_map_deinit(&caches->by_process);
    *caches = (struct ptrail_run_caches){0};
}
