/* One chunk of a value log, checked and laid out for look-ups. */
#ifndef PTRAIL_VALUES_CHUNK_H
#define PTRAIL_VALUES_CHUNK_H

#include "recording/value_log.h"

/* A log point is a record's offset in the log, then the index of an instruction in its block. */
enum { PTRAIL_LOG_POINT_SHIFT = 8 };

static inline uint64_t ptrail_log_point(uint64_t chunk, uint32_t offset, unsigned instruction) {
    return (chunk * PTRAIL_VALUE_CHUNK_SIZE + offset) << PTRAIL_LOG_POINT_SHIFT | instruction;
}

static inline uint64_t ptrail_log_point_chunk(uint64_t log_point) {
    return (log_point >> PTRAIL_LOG_POINT_SHIFT) / PTRAIL_VALUE_CHUNK_SIZE;
}

static inline unsigned ptrail_log_point_instruction(uint64_t log_point) {
    return log_point & ((1U << PTRAIL_LOG_POINT_SHIFT) - 1);
}

/* One run of a block. */
struct ptrail_value_record {
    uint64_t log_point;
    uint64_t before; /* instructions that the chunk's earlier records completed */
    const struct ptrail_value_layout *layout;
    uint32_t started;
};

/* The records that follow one note of state. */
struct ptrail_value_turn {
    uint64_t log_point, first_record, before;
    uint64_t tid;
    uint32_t completed; /* instructions that the packets have too */
    uint32_t state_offset, state_size;
    bool is_recorded;
};

/* A store, or a note about memory. */
struct ptrail_value_change {
    uint64_t log_point, address, length;
    uint32_t bytes; /* where the chunk holds the old ones, or else the bytes of the note */
    uint8_t kind;   /* enum ptrail_value_note_kind */
    bool is_note;
};

struct ptrail_value_psb {
    uint64_t log_point, tid, offset;
    uint64_t before; /* as for a record */
};

struct ptrail_value_layouts {
    uint8_t *bytes;
    size_t size;
};

/* A zeroed one is empty, and one that was loaded can be loaded again. Arrays ascend by log point.
 */
struct ptrail_value_chunk {
    bool is_loaded;
    uint64_t number;
    uint8_t *bytes;
    uint64_t completed;
    PTRAIL_ARRAY(struct ptrail_value_record) records;
    PTRAIL_ARRAY(struct ptrail_value_turn) turns;
    PTRAIL_ARRAY(struct ptrail_value_change) changes;
    PTRAIL_ARRAY(struct ptrail_value_psb) psbs;
    /* The state at every so many records, as far as registers.c has come. */
    PTRAIL_ARRAY(struct ptrail_value_state) states;
};

struct ptrail_error *ptrail_value_chunk_load(struct ptrail_value_chunk *chunk,
                                             const struct ptrail_value_log *log,
                                             const struct ptrail_value_layouts *layouts,
                                             uint64_t number);

/* Takes the chunk's present changes. Gives false if memory runs out. */
struct ptrail_change_sink {
    bool (*take)(void *context, const struct ptrail_value_chunk *chunk);
    void *context;
};

/* A load that keeps only turns and PSBs. Changes go to the sink a few at a time, and so never leave
 * the processor's nearest cache. */
struct ptrail_error *ptrail_value_chunk_skim(struct ptrail_value_chunk *chunk,
                                             const struct ptrail_value_log *log,
                                             const struct ptrail_value_layouts *layouts,
                                             uint64_t number,
                                             const struct ptrail_change_sink *sink);
void ptrail_value_chunk_deinit(struct ptrail_value_chunk *chunk);

struct ptrail_error *ptrail_value_chunk_fail(const struct ptrail_value_chunk *chunk);

static inline const uint8_t *ptrail_value_chunk_at(const struct ptrail_value_chunk *chunk,
                                                   uint64_t log_point) {
    return chunk->bytes + (log_point >> PTRAIL_LOG_POINT_SHIFT) % PTRAIL_VALUE_CHUNK_SIZE;
}

/* The note that a change came from. For a store, only the cause is set. */
struct ptrail_value_note ptrail_value_chunk_note(const struct ptrail_value_chunk *chunk,
                                                 const struct ptrail_value_change *change);
/* The index of the first change at or after `log_point`. */
size_t ptrail_value_chunk_first_change(const struct ptrail_value_chunk *chunk, uint64_t log_point);
/* The turn in which `log_point` lies, or null if it comes before the chunk's first. */
const struct ptrail_value_turn *ptrail_value_chunk_turn(const struct ptrail_value_chunk *chunk,
                                                        uint64_t log_point);
/* How many instructions a thread completed in this chunk before `log_point`. */
uint64_t ptrail_value_chunk_count(const struct ptrail_value_chunk *chunk, uint64_t tid,
                                  uint64_t log_point);
/* The same for a PSB and its thread. A skimmed chunk will do. */
uint64_t ptrail_value_chunk_count_at_psb(const struct ptrail_value_chunk *chunk,
                                         const struct ptrail_value_psb *psb);
/* Where a thread that has completed `count` instructions of this chunk begins the next, if that is
 * at `address`. */
bool ptrail_value_chunk_find(const struct ptrail_value_chunk *chunk, uint64_t tid, uint64_t count,
                             uint64_t address, uint64_t *log_point);

const struct ptrail_value_operation *
ptrail_value_layout_operations(const struct ptrail_value_layout *layout);

#endif
