/* What the first pass keeps of a path: enough to number, count and time its items. */
#ifndef PTRAIL_DECODE_PASS_SUMMARY_H
#define PTRAIL_DECODE_PASS_SUMMARY_H

#include "decode/stream.h"

/* A count of this kind is of failures to work out a time, with libipt's code. */
enum { PTRAIL_COUNT_OF_TIME_FAILURES = UINT8_MAX };

/* How often one kind of event, error or uncounted loop occurs in a fragment. */
struct ptrail_mark_count {
    uint64_t first_id;
    uint32_t count;
    uint8_t kind, code;
};

/* The items between two cuts of a path. Its ids count from its own start. */
struct ptrail_fragment {
    uint64_t item_count, byte_count;
    uint32_t execution;
    uint32_t chunk;       /* in its summary */
    uint32_t cut;         /* in the chunk's path */
    uint32_t first_count; /* among the mark counts, where it has `kinds` in a row */
    uint8_t kinds;

    bool has_anchor, has_tick, has_flow; /* the last: an instruction, error or PSB */
    bool opens_in_gap; /* missing code comes before any instruction or other error */
    bool ends_in_gap, has_disable, ran_changeable_code;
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
    PTRAIL_ARRAY(struct ptrail_mark_count) mark_counts;
};

/* Takes over the chunk's resume point, even on failure. */
struct ptrail_error *ptrail_summary_add(struct ptrail_summary *summary,
                                        const struct ptrail_chunk *chunk,
                                        const struct ptrail_path *path);
size_t ptrail_summary_bytes(const struct ptrail_summary *summary);
void ptrail_summary_deinit(struct ptrail_summary *summary);

#endif
