/* Long runs: several runs in a row, for up to 48 outcomes and through returns. Most often one leads
 * all the way from one target to the next.
 *
 * A long run holds only while the return stack has the addresses that it returned to, so it keeps
 * them for checking. It is made the second time that its key is met, since many keys never come
 * again. This is a cache: any of it may be forgotten at any time. */
#ifndef PTRAIL_DECODE_CODE_LONG_RUNS_H
#define PTRAIL_DECODE_CODE_LONG_RUNS_H

#include "decode/code/runs.h"

enum {
    PTRAIL_LONG_RUN_RUNS = 16,
    PTRAIL_LONG_RUN_RETURNS = 4, /* that it may pop, and that it may push */
    PTRAIL_LONG_RUN_PROBES = 8,
    /* A slot holds a run's offset in `words`, and above it a part of its hash. */
    PTRAIL_LONG_RUN_OFFSET_BITS = 20,
};

enum ptrail_long_run_flag {
    PTRAIL_LONG_RUN_TO_TARGET = 1,
    PTRAIL_LONG_RUN_RETURNS_TO_TARGET = 2,
    PTRAIL_LONG_RUN_PARTIAL = 4,    /* it stops short of the end of its key */
    PTRAIL_LONG_RUN_CHANGEABLE = 8, /* some of its code may have changed */
};

/* In memory, the addresses that it pops lie before it, and those that it pushes after it, both with
 * the oldest first. Then come the numbers of its runs. The most that there can be of each may be
 * read, whatever the count. */
struct ptrail_long_run {
    uint64_t address, key;
    uint64_t next; /* 0 if it ends at a target */
    uint16_t instructions;
    uint8_t run_count, pops, pushes;
    uint8_t fall; /* from its deepest call to its end */
    uint8_t left_bits;
    uint8_t flags;
    uint64_t pushed[];
};

/* A zeroed one must be prepared before it is used. */
struct ptrail_long_runs {
    PTRAIL_ARRAY(uint64_t) words;
    PTRAIL_ARRAY(uint64_t) entries; /* each run's hash, with its offset in place of the low bits */
    uint32_t *slots;
    uint16_t *seen; /* a part of the hash of keys that were met once; as many as there are slots */
    unsigned shift; /* from a hash to a slot */
};

static inline uint64_t ptrail_long_run_hash(uint64_t address, uint64_t key) {
    return address * UINT64_C(0xd6e8feb86659fd93) + ptrail_hash(key);
}

/* The offset in a slot if the slot may be for `hash`, and else a number too large for one. */
static inline uint32_t ptrail_long_run_offset(uint32_t slot, uint64_t hash) {
    return slot ^ (uint32_t)(hash >> 32) << PTRAIL_LONG_RUN_OFFSET_BITS;
}

/* The one at offset 0 matches no key. */
static inline const struct ptrail_long_run *ptrail_long_run_at(const uint64_t *words,
                                                               uint32_t offset) {
    return (const struct ptrail_long_run *)(words + PTRAIL_LONG_RUN_RETURNS + offset);
}

/* Also empties a cache that is full, which voids all offsets. The functions that give a bool give
 * false if memory runs out. */
bool ptrail_long_runs_prepare(struct ptrail_long_runs *long_runs);
/* Notes a key that has no long run, and tells whether one is worth making. `run_count` is the
 * number of the runs that long ones are made of. */
bool ptrail_long_runs_miss(struct ptrail_long_runs *long_runs, uint64_t hash, size_t run_count,
                           bool *is_wanted);
/* `popped` has the newest first. It may move `words`. */
bool ptrail_long_runs_add(struct ptrail_long_runs *long_runs, uint64_t hash,
                          const struct ptrail_long_run *run, const uint64_t *popped,
                          const uint64_t *pushed, const uint32_t *numbers);
size_t ptrail_long_runs_bytes(const struct ptrail_long_runs *long_runs);
void ptrail_long_runs_deinit(struct ptrail_long_runs *long_runs);

#endif
