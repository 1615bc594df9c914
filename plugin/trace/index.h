/* A thread's fragments in order, with their ids. This is all that is kept of its items. */
#ifndef PTRAIL_TRACE_INDEX_H
#define PTRAIL_TRACE_INDEX_H

#include "decode/pass/summary.h"
#include "trace/scan.h"
#include "trace/trace.h"

/* One window: some marks from the schedule, then at most one fragment. */
struct ptrail_index_entry {
    uint64_t first_id;
    const struct ptrail_stream *stream;
    const struct ptrail_chunk *chunk; /* null if there is no fragment */
    uint32_t cut;
    uint32_t first_schedule_mark, schedule_mark_count;
    uint32_t cpu_before;
    /* Fragments are decoded apart, so each repeats what the one before may have said already. */
    bool drops_first_tick, drops_first_gap;
};

struct ptrail_index {
    PTRAIL_ARRAY(struct ptrail_index_entry) entries;
    PTRAIL_ARRAY(struct ptrail_mark) schedule_marks; /* items that come from the schedule */
    PTRAIL_ARRAY(struct ptrail_anchor) readings; /* each fragment's first and last; time ascends */
    PTRAIL_ARRAY(struct ptrail_group) groups;
    PTRAIL_ARRAY(void **) batch_notes; /* by group; null where the group owns its note */
    struct ptrail_statistics statistics;
    struct ptrail_caveats caveats;
};

/* Where a group's note is kept. */
static inline void **ptrail_index_note(struct ptrail_index *index, size_t group) {
    void **note = index->batch_notes.items[group];
    return note ? note : &index->groups.items[group].note;
}

void ptrail_index_deinit(struct ptrail_index *index);

/* Appends to an empty index. Running out of memory is reported by the last call. */
struct ptrail_indexer {
    struct ptrail_index *index;
    struct ptrail_index_entry open; /* the entry that is gathering marks */
    uint32_t cpu;
    uint64_t last_tick_tsc, group_bytes;
    bool hides_time, has_ticked, is_in_gap, lacks_memory;
};

struct ptrail_indexer ptrail_indexer_start(struct ptrail_index *index,
                                           const struct ptrail_recording *recording);
/* The first two add nothing if they would tell nothing new. */
void ptrail_indexer_add_tick(struct ptrail_indexer *indexer, uint64_t tsc);
void ptrail_indexer_add_cpu(struct ptrail_indexer *indexer, uint32_t cpu);
void ptrail_indexer_add_error(struct ptrail_indexer *indexer, unsigned code, uint64_t value);
void ptrail_indexer_add_fragment(struct ptrail_indexer *indexer, const struct ptrail_stream *stream,
                                 const struct ptrail_summary *summary,
                                 const struct ptrail_fragment *fragment);
/* `batch_note` is null unless the group is one whole batch. */
void ptrail_indexer_end_group(struct ptrail_indexer *indexer, void **batch_note);
struct ptrail_error *ptrail_indexer_finish(struct ptrail_indexer *indexer);

#endif
