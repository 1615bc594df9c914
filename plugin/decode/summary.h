/* What the first pass keeps of a path: enough to number, count and time its items. */
#ifndef PTRAIL_DECODE_SUMMARY_H
#define PTRAIL_DECODE_SUMMARY_H

#include "decode/decoder.h"

/* A tally of this kind counts failures to work out a time, with libipt's code. */
enum { PTRAIL_TALLY_TIME_FAILURE = UINT8_MAX };

/* How often one kind of event or error occurs in a fragment. */
struct ptrail_tally {
    uint64_t first_id;
    uint32_t count;
    uint8_t kind, code;
};

/* The items between two cuts of a path. Its ids count from its own start. */
struct ptrail_fragment {
    uint64_t item_count, byte_count;
    uint32_t execution;
    uint32_t chunk; /* in its summary */
    uint32_t cut;   /* in the chunk's path */
    uint32_t first_tally;
    uint8_t tally_count;

    bool has_anchor, has_tick, has_flow; /* the last: an instruction, error or PSB */
    bool opens_in_gap; /* missing code comes before any instruction or other error */
    bool ends_in_gap, has_disable;
    bool ends_gap; /* it has an instruction or an error, so it decides `ends_in_gap` */
    uint64_t gap_id;
    struct ptrail_anchor first_anchor, last_anchor;
    struct ptrail_anchor first_tick; /* with the TSC that the item shows */
    uint64_t last_tick_tsc;
};

/* Some PSB blocks in a row. A zeroed summary is empty. */
struct ptrail_summary {
    PTRAIL_ARRAY(struct ptrail_chunk) chunks;
    PTRAIL_ARRAY(struct ptrail_fragment) fragments;
    PTRAIL_ARRAY(struct ptrail_tally) tallies;
};

/* Takes over the chunk's resume point, even on failure. */
struct ptrail_error *ptrail_summary_add(struct ptrail_summary *summary,
                                        const struct ptrail_chunk *chunk,
                                        const struct ptrail_path *path);
/* Forgets all but the first `chunk_count` chunks. */
void ptrail_summary_truncate(struct ptrail_summary *summary, size_t chunk_count);
size_t ptrail_summary_bytes(const struct ptrail_summary *summary);
void ptrail_summary_deinit(struct ptrail_summary *summary);

#endif
