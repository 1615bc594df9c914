/* One call's way through the source, stepping over its callees. */
#ifndef PTRAIL_ANALYSIS_LINES_LINE_PATH_H
#define PTRAIL_ANALYSIS_LINES_LINE_PATH_H

#include "analysis/lines/line_tracker.h"

/* A line that executes, a callee, or with neither a gap. */
struct ptrail_line_path_entry {
    uint64_t id;
    const struct ptrail_tracked_line *line;
    const struct ptrail_function *callee;
    uint8_t manner; /* enum ptrail_entry, of the callee */
};

struct ptrail_line_path_sink {
    struct ptrail_error *(*take)(void *context, const struct ptrail_line_path_entry *entry,
                                 bool *stop);
    void *context;
};

/* `tracker` says which lines count. */
struct ptrail_error *ptrail_walk_line_path(struct ptrail_history *history,
                                           struct ptrail_thread *thread,
                                           const struct ptrail_call_span *call,
                                           struct ptrail_line_tracker *tracker,
                                           struct ptrail_line_path_sink sink);

/* Which call of its function it is, from 1; 0 if its entry was not seen. */
struct ptrail_error *ptrail_call_number(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_call_span *call, uint64_t *number);

#endif
