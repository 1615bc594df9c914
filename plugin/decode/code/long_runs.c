#include "decode/code/long_runs.h"

#include <stdlib.h>

enum {
    FIRST_SLOT_BITS = 8,
    MOST_SLOT_BITS = 19,
    SLOTS_PER_RUN = 3,
    HEAD_WORDS = sizeof(struct ptrail_long_run) / sizeof(uint64_t),
    MOST_RUN_WORDS = 2 * PTRAIL_LONG_RUN_RETURNS + HEAD_WORDS + PTRAIL_LONG_RUN_RUNS / 2,
    /* 8 MiB. A large compiler needs a fifth of that. */
    MOST_WORDS = (1 << PTRAIL_LONG_RUN_OFFSET_BITS) - MOST_RUN_WORDS,
    OFFSET_MASK = (1 << PTRAIL_LONG_RUN_OFFSET_BITS) - 1,
};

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

static void enter(struct ptrail_long_runs *long_runs, uint64_t entry) {
    uint32_t *slot = free_slot(long_runs, entry);
    if (slot)
        *slot = ptrail_long_run_offset(entry & OFFSET_MASK, entry);
}

static bool resize(struct ptrail_long_runs *long_runs, unsigned bits) {
    size_t count = (size_t)1 << bits;
    uint32_t *slots = ptrail_slots_allocate(count + PTRAIL_LONG_RUN_PROBES + count / 2);
    if (!slots)
        return false;
    free(long_runs->slots);
    long_runs->slots = slots;
    long_runs->seen = (uint16_t *)(slots + count + PTRAIL_LONG_RUN_PROBES);
    long_runs->shift = 64 - bits;
    for (size_t i = 0; i < long_runs->entries.count; i++)
        enter(long_runs, long_runs->entries.items[i]);
    return true;
}

bool ptrail_long_runs_prepare(struct ptrail_long_runs *long_runs) {
    if (long_runs->words.count >= MOST_WORDS)
        ptrail_long_runs_deinit(long_runs);
    if (long_runs->slots)
        return true;
    if (!PTRAIL_REACH(&long_runs->words, MOST_RUN_WORDS))
        return false;
    ((struct ptrail_long_run *)(long_runs->words.items + PTRAIL_LONG_RUN_RETURNS))->key = 1;
    return resize(long_runs, FIRST_SLOT_BITS);
}

/* There are about as many keys to remember as there are runs. */
bool ptrail_long_runs_miss(struct ptrail_long_runs *long_runs, uint64_t hash, size_t run_count,
                           bool *is_wanted) {
    unsigned bits = 64 - long_runs->shift;
    bool is_crowded = long_runs->entries.count * SLOTS_PER_RUN + run_count > slot_count(long_runs);
    if (is_crowded && bits < MOST_SLOT_BITS && !resize(long_runs, bits + (bits < 17 ? 3 : 1)))
        return false;
    uint16_t *seen = &long_runs->seen[hash >> long_runs->shift], tag = (uint16_t)(hash >> 32);
    *is_wanted = *seen == tag && long_runs->words.count < MOST_WORDS && free_slot(long_runs, hash);
    *seen = tag;
    return true;
}

bool ptrail_long_runs_add(struct ptrail_long_runs *long_runs, uint64_t hash,
                          const struct ptrail_long_run *run, const uint64_t *popped,
                          const uint64_t *pushed, const uint32_t *numbers) {
    size_t offset = long_runs->words.count + run->pops;
    uint64_t entry = (hash & ~(uint64_t)OFFSET_MASK) | (offset - PTRAIL_LONG_RUN_RETURNS);
    if (!PTRAIL_RESERVE(&long_runs->words, MOST_RUN_WORDS) ||
        !PTRAIL_PUSH(&long_runs->entries, entry))
        return false;
    uint64_t *head = long_runs->words.items + offset, *next = head + HEAD_WORDS;
    for (int i = 0; i < run->pops; i++)
        head[-1 - i] = popped[i];
    memcpy(head, run, sizeof *run);
    memcpy(next, pushed, PTRAIL_LONG_RUN_RETURNS * sizeof *pushed);
    memcpy(next + run->pushes, numbers, PTRAIL_LONG_RUN_RUNS * sizeof *numbers);
    long_runs->words.count = offset + HEAD_WORDS + run->pushes + (run->run_count + 1U) / 2;
    enter(long_runs, entry);
    return true;
}

size_t ptrail_long_runs_bytes(const struct ptrail_long_runs *long_runs) {
    return PTRAIL_BYTES(&long_runs->words) + PTRAIL_BYTES(&long_runs->entries) +
           slot_count(long_runs) * (sizeof *long_runs->slots + sizeof *long_runs->seen);
}

void ptrail_long_runs_deinit(struct ptrail_long_runs *long_runs) {
    free(long_runs->words.items);
    free(long_runs->entries.items);
    free(long_runs->slots);
    *long_runs = (struct ptrail_long_runs){0};
}
