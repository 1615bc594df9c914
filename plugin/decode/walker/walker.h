/* The walker: follows the code as a block's tokens direct, and writes a path. Private to decode/.
 *
 *   walker.c     takes one block of code or one token at a time, and can handle anything
 *   fast path.c     speeds through plain branches and timing packets with the cache of runs
 *   events.c     finds where an event happened, and applies it
 *   recovery.c   skips code that is missing, and finds the way back
 *   anomaly.c    stops walks that would never end
 *   ownership.c  knows whose code is running
 *   epochs.c     knows which code the owner had at the time
 *   emit.c       writes the path */
#ifndef PTRAIL_DECODE_WALKER_WALKER_H
#define PTRAIL_DECODE_WALKER_WALKER_H

#include "decode/decoder.h"
#include "decode/packets/token_reader.h"
#include "decode/problem.h"

/* The CPU compresses returns only to its 64 newest calls, so the older half is scratch space. */
enum { PTRAIL_RETURN_SLOTS = 128 };

/* How far ahead the next timing packet is looked for. */
enum { PTRAIL_LOOK_AHEAD_BYTES = 64 << 10 };

struct ptrail_owner {
    uint32_t execution;
    const struct ptrail_process *process; /* null if its code is not followed */
    const struct ptrail_space *space;
    /* Later epochs that may have begun already. Code that they replace is not known. */
    size_t first_doubtful_epoch, doubtful_epochs;
    uint64_t until_tsc; /* when the execution or the space ends */
};

/* The next time that the packets tell. */
struct ptrail_next_time {
    uint64_t offset, tsc;
    uint64_t last_disable_offset; /* before it, or 0 */
    bool is_enabled;              /* when it comes */
};

/* What the walker carries from one chunk of a block to the next. It points to nothing of a
 * worker's, and holds nothing of a path's. */
struct ptrail_flow {
    uint64_t address; /* of the next instruction */
    enum pt_exec_mode mode;
    bool is_enabled;
    uint64_t bits; /* unused outcomes, below a leading 1 */

    /* The Intel manual has every near return pop this stack. libipt pops it only for compressed
     * ones, and so goes astray after a retpoline or a longjmp. */
    uint64_t returns[PTRAIL_RETURN_SLOTS];
    uint64_t depth;

    bool is_skipping;          /* the trace goes on, but its code cannot be followed */
    bool has_skipped;          /* so the CPU may know returns that we do not */
    bool is_in_gap;            /* no instruction since the last missing code */
    bool has_deferred;         /* the CPU has put a target after later outcomes */
    bool last_tnt_full;        /* so a target after it may be a deferred one */
    uint64_t expected_address; /* where the code is due to go on, if it has not yet; else 0 */
    uint32_t expected_address_thread;

    struct ptrail_owner owner;
    struct ptrail_next_time next_time;
    uint64_t stamps_at_disable;
    bool has_ticked;
    uint64_t last_tick_tsc;
};

struct ptrail_resume_point {
    struct ptrail_token_reader_state position;
    struct ptrail_flow flow;
};

/* The instructions since the trace was last used. */
struct ptrail_packetless {
    uint64_t start_address, length;
    uint64_t head_start; /* 1 after a branch, which counts as the packetless code's instruction 0 */
    uint64_t next_check;
};

/* A resumption that is taken back if the packets right after it do not fit the code. */
struct ptrail_trial {
    uint64_t until_offset; /* 0 if there is none */
    uint64_t item_count;
    size_t blocks, anchors;
};

struct ptrail_walker {
    struct ptrail_decoder *decoder;
    const struct ptrail_stream *stream;
    const struct ptrail_chunk *chunk;
    const struct ptrail_progress *progress;
    struct ptrail_path *path;
    struct ptrail_token_reader reader;
    struct ptrail_flow flow;
    struct ptrail_code *code; /* of the flow's space and mode; null until it is needed */

    struct ptrail_token next, event; /* the event waits for the walk to reach its place */
    bool has_next, has_event;
    struct ptrail_packetless packetless;
    struct ptrail_trial trial;
    uint64_t anchored_tsc;

    bool is_over;
    enum ptrail_outcome outcome;
    struct ptrail_error *failure; /* which also ends the walk */
};

static inline bool ptrail_is_kernel_address(uint64_t address) {
    return address >> 63;
}

/* walker.c */
void ptrail_walker_start(struct ptrail_walker *walker);
void ptrail_walker_run(struct ptrail_walker *walker);
const struct ptrail_token *ptrail_walker_peek(struct ptrail_walker *walker);
/* Null if there is no code there, or the walk has failed. */
const struct ptrail_block *ptrail_walker_block(struct ptrail_walker *walker, uint64_t address);
/* Adds the first `count` instructions of a block, which used no trace. False if the walk ended. */
bool ptrail_walker_add_packetless(struct ptrail_walker *walker, const struct ptrail_block *block,
                                  unsigned count);
/* Adds a whole block whose last instruction used the trace. False if the walk ended. */
bool ptrail_walker_add_decided(struct ptrail_walker *walker, const struct ptrail_block *block);
void ptrail_walker_jump(struct ptrail_walker *walker, uint64_t address, bool after_branch);

/* fast path.c */
void ptrail_fast_path_run(struct ptrail_walker *walker);

/* events.c */
bool ptrail_event_is_due(struct ptrail_walker *walker);
/* Walks the block, or a part of it, if the waiting event belongs there. */
bool ptrail_event_falls_in(struct ptrail_walker *walker, const struct ptrail_block *block);
void ptrail_event_apply(struct ptrail_walker *walker);
void ptrail_event_after_branch(struct ptrail_walker *walker);

/* recovery.c */
void ptrail_recovery_begin(struct ptrail_walker *walker);
void ptrail_recovery_advance(struct ptrail_walker *walker);
void ptrail_recovery_try(struct ptrail_walker *walker, uint64_t address);
/* The code and the packets disagree at `address`, or at no instruction if it is 0. */
void ptrail_recovery_fail(struct ptrail_walker *walker, unsigned code, uint64_t address);

/* anomaly.c: ends the walk if the next `count` instructions of packetless code are too many. */
bool ptrail_anomaly_check(struct ptrail_walker *walker, const struct ptrail_block *block,
                          unsigned count);

/* ownership.c */
void ptrail_owner_at_start(struct ptrail_walker *walker, const struct ptrail_moment *time);
void ptrail_owner_at_event(struct ptrail_walker *walker, const struct ptrail_token *event);
void ptrail_owner_at_branch(struct ptrail_walker *walker, const struct ptrail_moment *time);
void ptrail_owner_at_end(struct ptrail_walker *walker);
uint32_t ptrail_owner_thread(const struct ptrail_walker *walker);

/* Looks on from an enable that the walk has just read. */
const struct ptrail_next_time *ptrail_look_ahead(struct ptrail_walker *walker);

/* epochs.c. The first also lowers the owner's `until_tsc` to the epoch's end. */
void ptrail_epoch_enter(struct ptrail_walker *walker, uint64_t tsc);
/* For an enable with no time of its own, so that `tsc` is only a lower bound. */
void ptrail_epoch_enter_after(struct ptrail_walker *walker, uint64_t tsc, uint64_t address);
bool ptrail_epoch_has_code(const struct ptrail_walker *walker, uint64_t address);

/* emit.c. Running out of memory ends the walk. */
bool ptrail_walker_check(struct ptrail_walker *walker, struct ptrail_error *error);
void ptrail_emit_block(struct ptrail_walker *walker, const struct ptrail_block *block,
                       unsigned count);
void ptrail_emit_mark(struct ptrail_walker *walker, unsigned kind, unsigned code, uint64_t value);
void ptrail_emit_tick(struct ptrail_walker *walker, uint64_t tsc, const struct ptrail_moment *time);
void ptrail_emit_anchor(struct ptrail_walker *walker, uint64_t id, uint64_t tsc);
void ptrail_emit_cut(struct ptrail_walker *walker, uint32_t execution);
/* Adds an error item and ends the walk. */
void ptrail_emit_last_error(struct ptrail_walker *walker, unsigned code, uint64_t value);

#endif
