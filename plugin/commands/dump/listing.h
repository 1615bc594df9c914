/* Writes the items of `thread trace dump instructions`, in LLDB's text or JSON form. */
#ifndef PTRAIL_COMMANDS_DUMP_LISTING_H
#define PTRAIL_COMMANDS_DUMP_LISTING_H

#include "base/text/json_writer.h"
#include "commands/dump/sites.h"
#include "commands/framework/threads.h"

struct ptrail_listing {
    struct ptrail_writer *out;
    const struct ptrail_dump_instructions_options *options;
    struct ptrail_json json;
    struct ptrail_sites sites;
    const struct ptrail_site *context; /* whose place the last instruction was listed under */
    bool after_error;
};

void ptrail_listing_begin(struct ptrail_listing *listing, struct ptrail_invocation *invocation,
                          const struct ptrail_dump_instructions_options *options,
                          const struct ptrail_chosen_thread *thread);
/* Writes `item`, which `cursor` stands on. */
struct ptrail_error *ptrail_listing_add(struct ptrail_listing *listing,
                                        struct ptrail_cursor *cursor,
                                        const struct ptrail_item *item, bool ends_uncounted_loop);
/* Frees the listing too. */
void ptrail_listing_end(struct ptrail_listing *listing, bool is_exhausted);

/* Whether plain instructions may be written by ptrail_listing_add_addresses(). */
static inline bool ptrail_listing_is_bare(const struct ptrail_listing *listing) {
    return listing->options->raw && !listing->options->json && !listing->options->time;
}

/* Writes `count` instructions from `id` and `*address` on, stepping both by `stride`. */
void ptrail_listing_add_addresses(struct ptrail_listing *listing, uint64_t id,
                                  const uint64_t *address, int64_t stride, uint64_t count);

#endif
