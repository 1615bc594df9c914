/* A thread's fragments in order, with their ids. This is all that is kept of its items. */
#ifndef PTRAIL_TRACE_INDEX_H
#define PTRAIL_TRACE_INDEX_H

#include "decode/summary.h"

/* One window: some notes, then at most one fragment. */
struct ptrail_index_entry {
    uint64_t first_id;
    const struct ptrail_stream *stream;
    const struct ptrail_chunk *chunk; /* null if there is no fragment */
    uint32_t cut;
    uint32_t first_note, note_count;
    uint32_t cpu_before;
    /* Fragments are decoded apart, so each repeats what the one before may have said already. */
    bool drops_first_tick, drops_first_gap;
};

struct ptrail_index {
    PTRAIL_ARRAY(struct ptrail_index_entry) entries;
    PTRAIL_ARRAY(struct ptrail_mark) notes;      /* items that come from the schedule */
    PTRAIL_ARRAY(struct ptrail_anchor) readings; /* each fragment's first and last; time ascends */
    struct ptrail_statistics statistics;
};

void ptrail_index_deinit(struct ptrail_index *index);

/* Appends to an empty index. Running out of memory is reported by the last call. */
struct ptrail_indexer {
    struct ptrail_index *index;
    struct ptrail_index_entry open; /* the entry that is gathering notes */
    uint32_t cpu;
    uint64_t last_tick_tsc;
    bool has_ticked, is_in_gap, lacks_memory;
};

struct ptrail_indexer ptrail_indexer_start(struct ptrail_index *index);
/* The first two add nothing if they would tell nothing new. */
void ptrail_indexer_add_tick(struct ptrail_indexer *indexer, uint64_t tsc);
void ptrail_indexer_add_cpu(struct ptrail_indexer *indexer, uint32_t cpu);
void ptrail_indexer_add_error(struct ptrail_indexer *indexer, unsigned code, uint64_t value);
void ptrail_indexer_add_fragment(struct ptrail_indexer *indexer, const struct ptrail_stream *stream,
                                 const struct ptrail_summary *summary,
                                 const struct ptrail_fragment *fragment);
struct ptrail_error *ptrail_indexer_finish(struct ptrail_indexer *indexer);

#endif
