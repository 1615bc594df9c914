/* A thread's instructions as ptrail lists them and as libipt does, for comparing. */
#ifndef PTRAIL_TEST_LISTING_H
#define PTRAIL_TEST_LISTING_H

#include "support/random_trace.h"

struct listing {
    struct address_list instructions;
    uint64_t items, errors;
    uint64_t hash; /* of everything about every item, but for its time */
};

/* Both list the recording's first thread. Ours also checks it against the statistics and the
 * last address. */
struct listing list_with_ptrail(struct ptrail_recording *recording, bool uses_fast_path,
                                unsigned workers);
/* By the instruction decoder, in one pass, up to its first error other than an overflow. */
struct listing list_with_libipt(const struct ptrail_recording *recording);
/* The errata that libipt would work around. */
struct pt_errata libipt_errata(const struct ptrail_recording *recording);
struct listing list_thread(struct ptrail_thread *thread);
void listing_deinit(struct listing *listing);

/* Calls `visit` with the cursor on each item in turn, oldest first. */
void for_each_item(struct ptrail_thread *thread,
                   void (*visit)(void *context, struct ptrail_cursor *cursor,
                                 const struct ptrail_item *item),
                   void *context);

void assert_same_addresses(const struct address_list *found, const struct address_list *expected);

#endif
