#include "decode/code/long_runs.h"

#include <stdlib.h>

/* A large compiler needs a third of the limit. */
enum { FIRST_SLOT_BITS = 8, SLOTS_PER_RUN = 4, MOST_RUNS = 1 << 16, MOST_SLOT_BITS = 18 };

static size_t slot_count(const struct ptrail_long_runs *long_runs) {
    return long_runs->slots ? (size_t)1 << (64 - long_runs->shift) : 0;
}

/* Null if the slots for the hash are all taken. */
static uint32_t *free_slot(const struct ptrail_long_runs *long_runs, uint64_t hash) {
    uint32_t *slots = long_runs->slots + (hash >> long_runs->shift);
    for (unsigned i = 0; i < PTRAIL_LONG_RUN_PROBES; i++)
        if (!slots[i])
            return &slots[i];
    return NULL;
}

static void enter(struct ptrail_long_runs *long_runs, size_t index) {
    uint64_t hash = long_runs->hashes.items[index];
    uint32_t *slot = free_slot(long_runs, hash);
    if (slot)
        *slot = ptrail_long_run_tag(hash) | (uint32_t)index;
}

static bool resize(struct ptrail_long_runs *long_runs, unsigned bits) {
    size_t count = (size_t)1 << bits,
           slots_size = (count + PTRAIL_LONG_RUN_PROBES) * sizeof(uint32_t);
    uint32_t *slots = calloc(1, slots_size + count * sizeof *long_runs->seen);
    if (!slots)
        return false;
    free(long_runs->slots);
    long_runs->slots = slots;
    long_runs->seen = (uint16_t *)(slots + count + PTRAIL_LONG_RUN_PROBES);
    long_runs->shift = 64 - bits;
    long_runs->misses = 0;
    for (size_t i = 1; i < long_runs->runs.count; i++)
        enter(long_runs, i);
    return true;
}

bool ptrail_long_runs_empty(struct ptrail_long_runs *long_runs) {
    ptrail_long_runs_deinit(long_runs);
    return PTRAIL_REACH(&long_runs->runs, 0) && PTRAIL_REACH(&long_runs->hashes, 0) &&
           resize(long_runs, FIRST_SLOT_BITS);
}

bool ptrail_long_runs_miss(struct ptrail_long_runs *long_runs, uint64_t hash, bool *is_wanted) {
    unsigned bits = 64 - long_runs->shift;
    bool is_crowded = long_runs->runs.count * SLOTS_PER_RUN > slot_count(long_runs) ||
                      ++long_runs->misses > 2 * slot_count(long_runs);
    if (is_crowded && bits < MOST_SLOT_BITS && !resize(long_runs, bits + 2))
        return false;
    uint16_t *seen = &long_runs->seen[hash >> long_runs->shift], tag = (uint16_t)(hash >> 24);
    *is_wanted = *seen == tag && free_slot(long_runs, hash);
    *seen = tag;
    return true;
}

bool ptrail_long_runs_add(struct ptrail_long_runs *long_runs, uint64_t hash,
                          const struct ptrail_long_run *run,
                          const uint32_t numbers[PTRAIL_LONG_RUN_RUNS]) {
    if (long_runs->runs.count == MOST_RUNS)
        return ptrail_long_runs_empty(long_runs);
    if (!PTRAIL_RESERVE(&long_runs->numbers, PTRAIL_LONG_RUN_RUNS) ||
        !PTRAIL_RESERVE(&long_runs->runs, 1) || !PTRAIL_PUSH(&long_runs->hashes, hash))
        return false;
    struct ptrail_long_run *added = &long_runs->runs.items[long_runs->runs.count];
    *added = *run;
    added->first_number = (uint32_t)long_runs->numbers.count;
    memcpy(long_runs->numbers.items + added->first_number, numbers,
           PTRAIL_LONG_RUN_RUNS * sizeof *numbers);
    long_runs->numbers.count += run->run_count;
    enter(long_runs, long_runs->runs.count++);
    return true;
}

size_t ptrail_long_runs_bytes(const struct ptrail_long_runs *long_runs) {
    return PTRAIL_BYTES(&long_runs->runs) + PTRAIL_BYTES(&long_runs->numbers) +
           PTRAIL_BYTES(&long_runs->hashes) +
           slot_count(long_runs) * (sizeof *long_runs->slots + sizeof *long_runs->seen);
}

void ptrail_long_runs_deinit(struct ptrail_long_runs *long_runs) {
    free(long_runs->runs.items);
    free(long_runs->numbers.items);
    free(long_runs->hashes.items);
    free(long_runs->slots);
    *long_runs = (struct ptrail_long_runs){0};
}
