/* Where a thread came to one line straight from another line of the same call. These are the moves
 * that the line tracker counts as successors. */
#ifndef PTRAIL_ANALYSIS_LINES_LINE_MOVES_H
#define PTRAIL_ANALYSIS_LINES_LINE_MOVES_H

#include "analysis/lines/line_tracker.h"

struct ptrail_move_query {
    struct ptrail_line_tracker *tracker; /* follows just the function that has both lines */
    struct ptrail_history *history;
    uint32_t from_line, to_line;
    bool forwards;
};

/* Those that the last walk of one thread found. A zeroed one has none. */
struct ptrail_line_moves {
    PTRAIL_ARRAY(uint64_t) ids;
    uint64_t first_id, end_id; /* `ids` has all the moves between these */
};

/* The first or, going backwards, the last move from `first_id` up to `end_id`; else PTRAIL_NO_ID.
 * One walk finds a million of them. */
struct ptrail_error *ptrail_line_moves_find(struct ptrail_line_moves *moves,
                                            const struct ptrail_move_query *query,
                                            struct ptrail_thread *thread, uint64_t first_id,
                                            uint64_t end_id, uint64_t *id);

#endif
