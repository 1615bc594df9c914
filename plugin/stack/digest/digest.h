/* A digest is what the stack model needs to see of some windows in a row.
 *
 * Nearly every call returns to its caller with nothing unusual in between, and so leaves the stack
 * as it was. A digest leaves those calls out. What remains of millions of instructions is a few
 * dozen legs: returns from older calls, calls that are still open, and whatever was unusual. It
 * does not depend on the stack that the windows begin with, so workers make digests side by side.
 *
 * It holds addresses and no pointers, and so serves the later stops of a live process too. */
#ifndef PTRAIL_STACK_DIGEST_DIGEST_H
#define PTRAIL_STACK_DIGEST_DIGEST_H

#include "stack/effects.h"

/* A leg, or a mark that may change the stack. Its ids count from the digest's start. */
struct ptrail_digest_entry {
    uint64_t address; /* or a mark's value */
    uint64_t last;
    uint32_t id, last_id;
    uint32_t instructions; /* with those of the calls that are left out; 0 for a mark */
    uint32_t space_index;
    struct ptrail_effect effect;
    uint8_t last_size;
    bool has_calls;
    uint8_t mark_kind, mark_code;
};

/* It is one block of memory. */
struct ptrail_digest {
    uint64_t items;
    /* It would have been larger than the packets. It has no entries, and the windows must serve. */
    bool is_abandoned;
    uint32_t entry_count, function_count;
    struct ptrail_digest_entry entries[]; /* then a bit for each function, by index */
};

/* `function` is of the history that made the digest. */
static inline bool ptrail_digest_ran(const struct ptrail_digest *digest,
                                     const struct ptrail_function *function) {
    const uint8_t *bits = (const uint8_t *)(digest->entries + digest->entry_count);
    return function->index < digest->function_count &&
           bits[function->index / 8] >> function->index % 8 & 1;
}

static inline struct ptrail_mark ptrail_digest_mark(const struct ptrail_digest_entry *entry,
                                                    uint64_t first_id) {
    return (struct ptrail_mark){.id = first_id + entry->id,
                                .value = entry->address,
                                .kind = entry->mark_kind,
                                .code = entry->mark_code};
}

static inline struct ptrail_error *ptrail_digest_leg(const struct ptrail_digest_entry *entry,
                                                     const struct ptrail_effects *effects,
                                                     struct ptrail_leg *leg) {
    *leg = (struct ptrail_leg){entry->address, entry->last, entry->last + entry->last_size,
                               effects->recording->spaces.items[entry->space_index],
                               .effect = entry->effect};
    return ptrail_function_at(effects->functions, leg->space, leg->last, &leg->function);
}

#endif
