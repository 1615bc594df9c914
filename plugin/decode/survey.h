/* The first pass: every PSB block of some buffers is decoded once, in parallel, and summarised.
 *
 * A buffer is cut into slices at fixed offsets, and each block belongs to the slice that it begins
 * in. So the search for PSBs is parallel too, and the result never depends on the workers. */
#ifndef PTRAIL_DECODE_SURVEY_H
#define PTRAIL_DECODE_SURVEY_H

#include "base/pool.h"
#include "decode/summary.h"

/* Read-only once surveyed. Later stops of a live process share the ones that are settled. */
struct ptrail_slice {
    struct ptrail_summary summary;
    uint64_t begin, end;
    bool is_settled; /* more data would not change it, and it points to no recording */
    atomic_size_t references;
};

/* A zeroed survey is empty. */
struct ptrail_survey {
    PTRAIL_ARRAY(struct ptrail_slice *) slices;
};

/* The decoders of all workers. A zeroed crew is new; the first decoder also serves cursors. */
struct ptrail_crew {
    struct ptrail_decoder first;
    struct ptrail_decoder *others[PTRAIL_MAX_WORKERS - 1];
    unsigned size; /* 0 for all cores */
};

size_t ptrail_crew_bytes(const struct ptrail_crew *crew);
void ptrail_crew_deinit(struct ptrail_crew *crew);

/* Surveys `count` streams. Each survey may hold slices of an earlier window on the same stream,
 * decoded against the same code; those that still fit are kept. On failure all are emptied. */
struct ptrail_error *ptrail_survey_streams(struct ptrail_crew *crew,
                                           const struct ptrail_stream *streams,
                                           struct ptrail_survey *surveys, size_t count,
                                           const struct ptrail_progress *progress);

/* Makes the empty `copy` share the slices of `survey`. */
struct ptrail_error *ptrail_survey_share(const struct ptrail_survey *survey,
                                         struct ptrail_survey *copy);
size_t ptrail_survey_bytes(const struct ptrail_survey *survey);
void ptrail_survey_deinit(struct ptrail_survey *survey);

#endif
