/* Which execution each piece of one CPU belongs to.
 *
 * Where switch records are missing, the walker gives all packets to the first candidate. Only the
 * first stretch of code after a recorded switch in, and the last before a recorded switch out, are
 * safe; the rest is nobody's. */
#ifndef PTRAIL_TRACE_CLAIMS_H
#define PTRAIL_TRACE_CLAIMS_H

#include "decode/survey.h"

struct ptrail_claim {
    const struct ptrail_summary *summary;
    uint32_t piece;
    uint32_t execution; /* may be PTRAIL_NO_EXECUTION */
};

struct ptrail_claims {
    PTRAIL_ARRAY(struct ptrail_claim) claims; /* in the buffer's order */
    uint64_t psb_blocks, unattributed_psb_blocks;
};

static inline const struct ptrail_piece *ptrail_claim_piece(const struct ptrail_claim *claim) {
    return &claim->summary->pieces.items[claim->piece];
}

static inline uint64_t ptrail_claim_block(const struct ptrail_claim *claim) {
    return claim->summary->segments.items[ptrail_claim_piece(claim)->segment].block_begin;
}

/* Fills the zeroed `claims`, whose array the caller frees. Gives false if memory runs out. */
bool ptrail_claims_settle(struct ptrail_claims *claims, const struct ptrail_survey *survey,
                          const struct ptrail_schedule *schedule);

#endif
