/* A thread's call tree as LLDB lays it out: a row of segments, each an unbroken run of one call's
 * own instructions. A gap ends a tree, and so does a switch to another stack.
 *
 * Memory follows the depth of the stack and the size of the code, not the length of the trace. */
#ifndef PTRAIL_ANALYSIS_SEGMENTS_H
#define PTRAIL_ANALYSIS_SEGMENTS_H

#include "analysis/calls.h"
#include "symbols/place.h"

/* Instructions in a row of one block and one inlined call. */
struct ptrail_inline_range {
    const struct ptrail_function *function;
    const struct ptrail_space *space;
    uint64_t first_address, last_address;
    const struct ptrail_scope *inlined; /* outermost first */
    unsigned inlined_count, instructions;
    uint64_t key; /* of the innermost inlined call, or 0 */

    bool has_source;                  /* else nothing is inlined into its function */
    struct ptrail_inline_range *next; /* in its block */
    void *first_note, *last_note;     /* the sink's own; null at first */
};

struct ptrail_tree_level {
    const struct ptrail_function *function;
    const struct ptrail_scope *inlined; /* null unless it is an inlined call */
    uint8_t entry;                      /* enum ptrail_entry */
};

struct ptrail_call_segment {
    uint64_t first_id, last_id;
    /* The calls around it, outermost first. There are none if it is a row of errors. */
    const struct ptrail_tree_level *levels;
    size_t depth;
    size_t kept; /* how many of them were around the segment before; none if it begins a tree */
    struct ptrail_inline_range *first, *last; /* with a source reader only */
    bool is_bookmarked;                       /* the walk's bookmark has just been moved to it */
    struct ptrail_cost cost;                  /* without one only */
};

struct ptrail_segment_sink {
    struct ptrail_error *(*take)(void *context, const struct ptrail_call_segment *segment,
                                 bool *stop);
    void *context;
};

/* Where a later walk with the same arguments begins. A zeroed one is at the start. */
struct ptrail_segment_bookmark {
    uint64_t id;
    size_t gaps, floor, kept;
    /* For each part of the trace between gaps, the fewest calls that were open when something ran.
     * Its tree leaves out the callers that it never returns to. Free the items when done. */
    PTRAIL_ARRAY(size_t) fewest_calls;
};

/* With a `source` reader, inlined calls are levels too, and a stub is a segment of its own. */
struct ptrail_error *ptrail_walk_segments(struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection,
                                          const struct ptrail_source_reader *source,
                                          struct ptrail_segment_bookmark *bookmark,
                                          struct ptrail_segment_sink sink);

#endif
