/* What each chunk of a value log writes, and where each thread's instructions lie.
 *
 * The index grows from the newest chunk towards the oldest, on all cores and only as far as it is
 * asked to. So instructions are counted from the end: the last of a thread has rank 1. */
#ifndef PTRAIL_VALUES_INDEX_H
#define PTRAIL_VALUES_INDEX_H

#include "base/map.h"
#include "values/chunk.h"

enum { PTRAIL_LINE_SIZE = 64 };

/* The bits of a line's bytes that lie in a range. `line` is an address divided by the size. */
static inline uint64_t ptrail_line_mask(uint64_t line, uint64_t start, uint64_t last) {
    uint64_t from = line == start / PTRAIL_LINE_SIZE ? start % PTRAIL_LINE_SIZE : 0;
    uint64_t to = line == last / PTRAIL_LINE_SIZE ? last % PTRAIL_LINE_SIZE : PTRAIL_LINE_SIZE - 1;
    return UINT64_MAX << from & UINT64_MAX >> (PTRAIL_LINE_SIZE - 1 - to);
}

struct ptrail_written_line {
    uint64_t line, mask;
};

struct ptrail_value_summary {
    PTRAIL_ARRAY(struct ptrail_written_line) lines;  /* ascending */
    PTRAIL_ARRAY(struct ptrail_value_change) ranges; /* notes that are too long for `lines` */
};

/* A thread's instructions in one chunk have the ranks from `after` + `count` down to `after` + 1.
 */
struct ptrail_value_span {
    uint64_t after, count;
    uint64_t chunk;
};

/* `after` of the thread's instructions follow the PSB. */
struct ptrail_value_anchor {
    uint64_t after, offset;
};

/* Both arrays go from the newest to the oldest. */
struct ptrail_value_lane {
    uint64_t count; /* of instructions */
    PTRAIL_ARRAY(struct ptrail_value_span) spans;
    PTRAIL_ARRAY(struct ptrail_value_anchor) anchors;
    /* Once tracing is stopped and started, offsets begin anew. Older anchors mean nothing. */
    bool has_all_anchors;
};

struct ptrail_value_index {
    const struct ptrail_value_log *log;
    struct ptrail_value_layouts layouts;
    uint64_t chunk_count, first_chunk; /* the second is the oldest that is indexed */
    struct ptrail_value_summary *summaries;
    struct ptrail_map lanes; /* by tid */
    /* The notes that memory was unmapped or shared, from the newest to the oldest. */
    PTRAIL_ARRAY(struct ptrail_value_change) mappings;
};

/* The index lives as long as the log. */
struct ptrail_error *ptrail_value_index_of(struct ptrail_value_log *log,
                                           struct ptrail_value_index **index);
/* Takes in some more chunks. There must be some left. */
struct ptrail_error *ptrail_value_index_grow(struct ptrail_value_index *index,
                                             const struct ptrail_progress *progress);
struct ptrail_error *ptrail_value_index_reach(struct ptrail_value_index *index, uint64_t chunk,
                                              const struct ptrail_progress *progress);
/* The lane stays in place as the index grows. */
struct ptrail_error *ptrail_value_index_lane(struct ptrail_value_index *index, uint64_t tid,
                                             struct ptrail_value_lane **found);

/* Whether a chunk changes any byte from `start` to `last`. If `masks` is not null, it has one for
 * each line of the range, and only those bytes count. */
bool ptrail_value_summary_touches(const struct ptrail_value_summary *summary, uint64_t start,
                                  uint64_t last, const uint64_t *masks);

#endif
