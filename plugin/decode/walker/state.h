/* The state of the walker, which follows the code as a chunk's tokens direct and writes a path.
 * Its files each use only those above them:
 *
 *   state.c      reads tokens and blocks, and writes the path
 *   epochs.c     knows which code a process had at the time
 *   owner.c      knows whose code is running
 *   recovery.c   skips what cannot be followed, and finds the way back
 *   loops.c      adds instructions that used no trace, and knows when they go round
 *   events.c     finds where an event happened, and applies it
 *   take_runs.c  follows a row of outcomes with the run cache
 *   fast_path.c  speeds through plain branches and timing packets, many rows at a time
 *   walker.c     takes one block or one token at a time, and can handle anything
 *   decoder.c    runs a walker over a chunk */
#ifndef PTRAIL_DECODE_WALKER_STATE_H
#define PTRAIL_DECODE_WALKER_STATE_H

#include "decode/packets/token_reader.h"
#include "decode/problem.h"
#include "decode/walker/decoder.h"
#include "decode/walker/return_stack.h"

#include <intel-pt.h>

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

/* Where a thread is due to go on after a system call or an interrupt. */
struct ptrail_expectation {
    uint64_t address; /* 0 if there is none */
    uint32_t thread;
};

/* What the walker carries from one chunk of a PSB block to the next. It points to nothing of a
 * worker's, and holds nothing of a path's. */
struct ptrail_flow {
    uint64_t address; /* of the next instruction */
    uint64_t bits;    /* unused outcomes, below a leading 1 */
    uint8_t mode;
    bool is_enabled;

    bool is_skipping; /* the trace goes on, but its code is not followed */
    bool is_in_gap;   /* no instruction since the last error that began a skip */
    /* The path shows tracing as off, though packets go on: in a guest, or in a kernel whose code is
     * missing. */
    bool is_hidden;
    bool may_be_disabled; /* after an overflow or a header, until an instruction runs */
    bool has_deferred;    /* the CPU has put a target after later outcomes */
    bool last_tnt_full;   /* so a target after it may be a deferred one */
    struct ptrail_expectation expected; /* only until an instruction runs */

    struct ptrail_owner owner;
    struct ptrail_next_time next_time;
    uint64_t stamps_at_disable;
    bool has_ticked;
    uint64_t last_tick_tsc;

    struct ptrail_return_stack returns;
    /* As user code left them for the kernel, whose code may not be what really ran. */
    struct ptrail_expectation user_expected;
    struct ptrail_return_stack user_returns;
};

struct ptrail_resume_point {
    struct ptrail_bookmark position;
    struct ptrail_flow flow;
};

/* The instructions since the trace was last used. */
struct ptrail_packetless {
    uint64_t start_address, length;
    uint64_t head_start; /* 1 after a branch, which counts as their instruction 0 */
    uint64_t next_check;
    uint64_t backward_branches;
};

/* A resumption that is taken back if the packets right after it do not fit the code. */
struct ptrail_tentative {
    uint64_t until_offset; /* 0 if there is none */
    uint64_t item_count;
    size_t runs, anchors;
    bool follows_error;
};

/* Set the first five members and zero the rest. */
struct ptrail_walker {
    struct ptrail_decoder *decoder;
    const struct ptrail_stream *stream;
    const struct ptrail_chunk *chunk;
    const struct ptrail_progress *progress;
    struct ptrail_path *path;

    struct ptrail_token_reader reader;
    struct ptrail_token next, event; /* the event waits for the walk to reach its place */
    bool has_next, has_event;
    struct ptrail_packetless packetless;
    struct ptrail_tentative tentative;
    uint64_t anchored_tsc;
    bool ran_changeable_code; /* since the last cut */
    uint64_t repeated_blocks; /* in the rounds of counted loops */

    bool is_over, is_paused;      /* the second, if the PSB block goes on in another chunk */
    struct ptrail_error *failure; /* which also ends the walk */
    struct ptrail_flow flow;
};

static inline bool ptrail_is_kernel_address(uint64_t address) {
    return address >> 63;
}

static inline uint64_t ptrail_walker_offset(const struct ptrail_walker *walker) {
    return walker->reader.position.packets.offset;
}

static inline struct ptrail_code ptrail_walker_code(const struct ptrail_walker *walker) {
    return (struct ptrail_code){walker->flow.owner.space, walker->flow.mode};
}

/* Whether outcomes that are left at an indirect branch at `address` can be a deferral. */
static inline bool ptrail_walker_may_defer(const struct ptrail_walker *walker, uint64_t address) {
    return !ptrail_is_kernel_address(address) || walker->stream->errata.may_defer_targets;
}

/* Gives false, and ends the walk, if there is an error. */
bool ptrail_walker_check(struct ptrail_walker *walker, struct ptrail_error *error);
const struct ptrail_token *ptrail_walker_peek(struct ptrail_walker *walker);
/* Null if there is no code there, or the walk has failed. */
const struct ptrail_block *ptrail_walker_block(struct ptrail_walker *walker, uint64_t address);
/* Goes on at `address`, with the trace just used. */
void ptrail_walker_jump(struct ptrail_walker *walker, uint64_t address, bool after_branch);
/* Stops following the code until a packet gives an address. */
void ptrail_walker_skip(struct ptrail_walker *walker);
/* Looks on from an enable that the walk has just read. */
const struct ptrail_next_time *ptrail_walker_look_ahead(struct ptrail_walker *walker);
/* Null in a thread's own buffer, and past the last execution. */
const struct ptrail_execution *ptrail_walker_execution(const struct ptrail_walker *walker,
                                                       size_t index);
uint32_t ptrail_walker_thread(const struct ptrail_walker *walker);
/* Notes that instructions have run. */
static inline void ptrail_walker_advance(struct ptrail_walker *walker, uint64_t instructions) {
    walker->path->item_count += instructions;
    walker->flow.is_in_gap = walker->flow.may_be_disabled = false;
    walker->flow.expected.address = 0;
}

/* Writing the path. Running out of memory ends the walk. */
void ptrail_emit_block(struct ptrail_walker *walker, const struct ptrail_block *block,
                       unsigned count);
void ptrail_emit_mark(struct ptrail_walker *walker, unsigned kind, unsigned code, uint64_t value);
void ptrail_emit_tick(struct ptrail_walker *walker, const struct ptrail_clock_reading *time);
void ptrail_emit_anchor(struct ptrail_walker *walker, uint64_t id, uint64_t tsc);
/* An anchor, if the path is to have times and this one is new. */
void ptrail_emit_time(struct ptrail_walker *walker, uint64_t id,
                      const struct ptrail_clock_reading *time);
void ptrail_emit_cut(struct ptrail_walker *walker, uint32_t execution);
/* Adds an error item and ends the walk. */
void ptrail_emit_last_error(struct ptrail_walker *walker, unsigned code, uint64_t value);

#endif
