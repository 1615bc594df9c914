/* Long runs: several runs in a row, for up to 48 outcomes and through returns. Most often one leads
 * all the way from one target to the next.
 *
 * A long run holds only while the return stack has the addresses that it returned to, so it keeps
 * them for checking. It is made the second time that its key is met, since many keys never come
 * again. This is a cache: any of it may be forgotten at any time. */
#ifndef PTRAIL_DECODE_CODE_LONG_RUNS_H
#define PTRAIL_DECODE_CODE_LONG_RUNS_H

#include "base/array.h"
#include "base/map.h"

enum {
    PTRAIL_LONG_RUN_BITS = 48,
    PTRAIL_LONG_RUN_RUNS = 16,
    PTRAIL_LONG_RUN_RETURNS = 4,
    PTRAIL_LONG_RUN_INDEX_BITS = 18, /* of a slot; the rest is a part of the hash */
    PTRAIL_LONG_RUN_PROBES = 8,
};

#define PTRAIL_LONG_KEY_THEN_TARGET (UINT64_C(1) << 63)

struct ptrail_long_run {
    uint64_t address, key; /* the key has outcomes below a leading 1, and the flag above */
    uint64_t next;
    uint32_t first_number; /* of its runs, in `numbers` */
    uint32_t instructions;
    uint8_t run_count, left_bits, exit; /* the exit is direct, or to a target */
    bool may_have_changed;
    uint8_t pops, pushes;
    uint8_t fall;                             /* from its deepest call to its end */
    uint64_t popped[PTRAIL_LONG_RUN_RETURNS]; /* newest first */
    uint64_t pushed[PTRAIL_LONG_RUN_RETURNS]; /* oldest first */
};

/* A zeroed one must be emptied before it is used. */
struct ptrail_long_runs {
    PTRAIL_ARRAY(struct ptrail_long_run) runs; /* the first matches no key */
    PTRAIL_ARRAY(uint32_t) numbers;            /* PTRAIL_LONG_RUN_RUNS may be read at any run's */
    PTRAIL_ARRAY(uint64_t) hashes;             /* by run */
    uint32_t *slots;
    uint16_t *seen; /* a part of the hash of keys that were met once; as many as there are slots */
    unsigned shift; /* from a hash to a slot */
    size_t misses;  /* since the slots were last doubled */
};

static inline uint64_t ptrail_long_run_hash(uint64_t address, uint64_t key) {
    return address * UINT64_C(0xd6e8feb86659fd93) + ptrail_hash(key ^ key >> 32);
}

static inline uint32_t ptrail_long_run_tag(uint64_t hash) {
    return (uint32_t)(hash >> 8) >> PTRAIL_LONG_RUN_INDEX_BITS << PTRAIL_LONG_RUN_INDEX_BITS;
}

/* All three give false if memory runs out. */
bool ptrail_long_runs_empty(struct ptrail_long_runs *long_runs);
/* Notes a key that has no run, and tells whether it is worth making one. */
bool ptrail_long_runs_miss(struct ptrail_long_runs *long_runs, uint64_t hash, bool *is_wanted);
bool ptrail_long_runs_add(struct ptrail_long_runs *long_runs, uint64_t hash,
                          const struct ptrail_long_run *run,
                          const uint32_t numbers[PTRAIL_LONG_RUN_RUNS]);
size_t ptrail_long_runs_bytes(const struct ptrail_long_runs *long_runs);
void ptrail_long_runs_deinit(struct ptrail_long_runs *long_runs);

#endif
