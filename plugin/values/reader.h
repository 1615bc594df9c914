/* What a reader of values is made of. Private to this folder. */
#ifndef PTRAIL_VALUES_READER_H
#define PTRAIL_VALUES_READER_H

#include "trace/window.h"
#include "values/index.h"
#include "values/values.h"

enum { PTRAIL_KEPT_CHUNKS = 8, PTRAIL_KEPT_LINES = 1024 };

/* A line of memory as it was where a chunk ends. */
struct ptrail_kept_line {
    uint64_t next_chunk; /* 0 in an unused one */
    uint64_t line, asked, known;
    uint8_t bytes[PTRAIL_LINE_SIZE];
};

/* The next PSB after an item, or the thread's end. */
struct ptrail_next_psb {
    uint64_t id, offset;
    uint64_t distance; /* in instructions */
    bool is_past_gap;
};

struct ptrail_values {
    struct ptrail_trace *trace;
    struct ptrail_value_log *log;     /* null if there are no values */
    struct ptrail_value_index *index; /* null until ptrail_values_lock() */

    struct ptrail_thread *window_thread;
    struct ptrail_window *window;
    /* The boundary after the end of a window, which saves loading the next one for each item. */
    uint64_t onward_id;
    struct ptrail_next_psb onward;

    struct ptrail_value_chunk chunks[PTRAIL_KEPT_CHUNKS];
    uint64_t chunk_uses[PTRAIL_KEPT_CHUNKS], use_count;
    struct ptrail_kept_line lines[PTRAIL_KEPT_LINES];
    /* Operations name cells with 16 bits, and their sizes with 8. */
    _Alignas(8) uint8_t cells[PTRAIL_VALUE_CELLS + UINT8_MAX];
};

/* For a reader that has a log. The first gives it the index, which is its alone until the second,
 * and holds nothing if it fails. The second passes `error` on. */
struct ptrail_error *ptrail_values_lock(struct ptrail_values *values);
struct ptrail_error *ptrail_values_unlock(struct ptrail_values *values, struct ptrail_error *error);

const struct ptrail_progress *ptrail_values_progress(const struct ptrail_values *values);
/* The chunk stays valid until the next call. */
struct ptrail_error *ptrail_values_chunk(struct ptrail_values *values, uint64_t number,
                                         struct ptrail_value_chunk **chunk);

/* The rank (see index.h) of the instruction that a thread runs at `log_point`, or runs next. */
struct ptrail_error *ptrail_values_rank(struct ptrail_values *values, uint64_t tid,
                                        uint64_t log_point, uint64_t *rank);
/* The item with that rank. `*found` is null if the trace does not have it. */
struct ptrail_error *ptrail_values_find_item(struct ptrail_values *values, uint64_t tid,
                                             uint64_t rank, struct ptrail_thread **found,
                                             uint64_t *id);

#endif
