/* Turns the blocks that ran into executions of source lines.
 *
 * A line executes when control comes to it from another line of its function, and again each time
 * a loop within it goes round, which is how gcov counts. The parts that a compiler cuts one
 * execution into count once. A zeroed tracker follows no function yet. */
#ifndef PTRAIL_ANALYSIS_LINES_LINE_TRACKER_H
#define PTRAIL_ANALYSIS_LINES_LINE_TRACKER_H

#include "analysis/sparse_walk.h"
#include "symbols/lines/line_table.h"

/* When something last happened in the innermost call. The tracker puts it back on a return. */
struct ptrail_line_stamp {
    uint64_t tick, value;
};

struct ptrail_line_successor {
    uint32_t line;
    uint64_t count;
    struct ptrail_line_successor *next; /* by line */
};

struct ptrail_tracked_line {
    struct ptrail_tracked_function *function;
    uint32_t number;
    bool is_counted; /* else its code is all merged into that of other statements */
    uint64_t count;
    struct ptrail_line_successor *successors;

    /* Private to the tracker. */
    bool is_for_loop;
    size_t counted_in; /* the latest addition that gave it a statement */
    uint32_t indent;   /* the first column with a statement mark, or 0 */
    uint32_t loop_end; /* the last line that has led back here, or 0 */
    struct ptrail_line_stamp seen;
    struct ptrail_line_stamp skipped, skipped_at; /* the line that control went to, and the id */
    struct ptrail_tracked_column *columns;
    struct ptrail_tracked_line *next_for_loop;
};

/* A function of the source, with all of its copies. */
struct ptrail_tracked_function {
    struct ptrail_source_function source; /* with the least exact style of any copy */

    struct ptrail_map lines;              /* by number; only those that have rows */
    struct ptrail_tracked_function *next; /* in the order added */

    /* Private to the tracker. */
    struct ptrail_line_stamp seen;
    struct ptrail_tracked_line *for_loops, *last_marked;
};

struct ptrail_line_tracker {
    struct ptrail_tracked_function *functions;
    /* If set, it is told of each execution and the id at which that begins. */
    struct ptrail_error *(*report)(void *context, const struct ptrail_tracked_line *line,
                                   uint64_t id);
    /* If set, it is told of each execution that follows another line of the same call. Some
     * show only later, so the ids need not rise. */
    struct ptrail_error *(*report_move)(void *context, const struct ptrail_tracked_line *from,
                                        const struct ptrail_tracked_line *to, uint64_t id);
    void *context;

    /* Private to the tracker. */
    PTRAIL_ARRAY(struct ptrail_tracked_row) rows;
    PTRAIL_ARRAY(struct ptrail_block_rows) blocks;
    PTRAIL_ARRAY(struct ptrail_tracked_call) calls;
    PTRAIL_ARRAY(struct ptrail_saved_stamp) saved;
    uint64_t tick, gap_tick;
    size_t additions;
    struct ptrail_pace pace;
    bool is_sorted;
    struct ptrail_arena arena;
};

void ptrail_line_tracker_deinit(struct ptrail_line_tracker *tracker);

/* Follows one function of a table, or all if `function` is null, in one load of the table's file.
 * Add each once, before the first walk. The table must outlive the tracker. */
struct ptrail_error *ptrail_line_tracker_add(struct ptrail_line_tracker *tracker,
                                             const struct ptrail_line_table *table,
                                             const struct ptrail_source_function *function,
                                             const struct ptrail_module *module);

/* Adds a whole thread to the counts. */
struct ptrail_error *ptrail_line_tracker_walk(struct ptrail_line_tracker *tracker,
                                              struct ptrail_history *history,
                                              struct ptrail_thread *thread);

/* What to begin a walk of calls with. Another visitor may pass some of its own callbacks on to it.
 */
struct ptrail_call_visitor ptrail_line_tracker_visitor(struct ptrail_line_tracker *tracker);

#endif
