/* What the layers above need of a trace beyond the public API.
 *
 * A trace is a recording decoded under one pair of thresholds, so its items never change. Other
 * thresholds, or a later stop of a live process, make a new trace. */
#ifndef PTRAIL_TRACE_TRACE_H
#define PTRAIL_TRACE_TRACE_H

#include "decode/path.h"

/* Retains `recording`. Where `previous`, which may be null, has decoded the same bytes of a live
 * stream against the same code (equal mappings of the same data objects), that work is kept. */
struct ptrail_error *ptrail_trace_create(struct ptrail_recording *recording,
                                         const struct ptrail_thresholds *thresholds,
                                         struct ptrail_trace *previous,
                                         struct ptrail_trace **created);
struct ptrail_trace *ptrail_trace_retain(struct ptrail_trace *trace);

struct ptrail_recording *ptrail_trace_recording(const struct ptrail_trace *trace);
const struct ptrail_progress *ptrail_trace_progress(const struct ptrail_trace *trace);

struct ptrail_trace *ptrail_thread_trace(const struct ptrail_thread *thread);
/* The same in the trace's threads and in the recording's. */
size_t ptrail_thread_index(const struct ptrail_thread *thread);

/* The address of the thread's newest instruction, or 0 if it has none. A thread with a buffer of
 * its own is not decoded for this, but for its last PSB blocks. */
struct ptrail_error *ptrail_thread_last_address(struct ptrail_thread *thread, uint64_t *address);

/* Why a thread's instructions may not be quite what ran, though they hold no error. */
struct ptrail_caveats {
    uint64_t uncounted_loops; /* its marks of kind PTRAIL_MARK_UNCOUNTED_LOOP */
    bool ran_changeable_code; /* in a module that may have changed */
};

/* These three decode the thread if need be. */
struct ptrail_error *ptrail_thread_caveats(struct ptrail_thread *thread,
                                           struct ptrail_caveats *caveats);
/* The last clock reading at or before an item, whether times are shown or not; 0 if there is none.
 * Where threads took turns, it puts their items in the exact order. */
struct ptrail_error *ptrail_thread_last_tsc(struct ptrail_thread *thread, uint64_t id,
                                            uint64_t *tsc);
/* How many items have a last clock reading of at most `tsc`. */
struct ptrail_error *ptrail_thread_items_until(struct ptrail_thread *thread, uint64_t tsc,
                                               uint64_t *count);

/* The block of the instruction last read from `cursor`, and its space. */
const struct ptrail_block *ptrail_cursor_block(const struct ptrail_cursor *cursor);
const struct ptrail_space *ptrail_cursor_space(const struct ptrail_cursor *cursor);

#endif
