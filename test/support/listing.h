/* A thread's instructions as ptrail lists them and as libipt does, for comparing. */
#ifndef PTRAIL_TEST_LISTING_H
#define PTRAIL_TEST_LISTING_H

#include "decode/decoder.h"
#include "support/random_trace.h"

struct listing {
    struct address_list instructions;
    uint64_t items, errors;
    uint64_t hash; /* of everything about every item, but for its time */
};

/* Both list the recording's first thread. Ours also checks it against the statistics. */
struct listing list_with_ptrail(struct ptrail_recording *recording, enum ptrail_route route,
                                unsigned workers);
/* By the instruction decoder, in one pass, up to its first error other than an overflow. */
struct listing list_with_libipt(const struct ptrail_recording *recording);
struct listing list_thread(struct ptrail_thread *thread);
void listing_deinit(struct listing *listing);

void assert_same_addresses(const struct address_list *found, const struct address_list *expected);

#endif
