/* Which execution each fragment of one CPU belongs to.
 *
 * Where switch records are missing, the walker gives all packets to the first candidate. Only the
 * first spell of tracing after a recorded switch in, and the last before a recorded switch out, are
 * safe; the rest is nobody's. */
#ifndef PTRAIL_TRACE_ATTRIBUTION_H
#define PTRAIL_TRACE_ATTRIBUTION_H

#include "decode/pass/first_pass.h"

struct ptrail_attribution {
    const struct ptrail_summary *summary;
    uint32_t fragment;
    uint32_t execution; /* may be PTRAIL_NO_EXECUTION */
};

struct ptrail_attributions {
    PTRAIL_ARRAY(struct ptrail_attribution) attributions; /* in the buffer's order */
    uint64_t psb_blocks, unattributed_psb_blocks;
};

static inline const struct ptrail_fragment *
ptrail_attribution_fragment(const struct ptrail_attribution *attribution) {
    return &attribution->summary->fragments.items[attribution->fragment];
}

static inline uint64_t ptrail_attribution_block(const struct ptrail_attribution *attribution) {
    return attribution->summary->chunks.items[ptrail_attribution_fragment(attribution)->chunk]
        .block_begin;
}

/* Fills the zeroed `attributions`, whose array the caller frees. Gives false if memory runs out. */
bool ptrail_attribute_fragments(struct ptrail_attributions *attributions,
                                const struct ptrail_first_pass *first_pass,
                                const struct ptrail_schedule *schedule);

#endif
