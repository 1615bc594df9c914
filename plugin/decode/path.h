/* What decoding yields: the blocks of code that ran, in order, with marks between them. */
#ifndef PTRAIL_DECODE_PATH_H
#define PTRAIL_DECODE_PATH_H

#include "recording/recording.h"

enum ptrail_branch {
    PTRAIL_BRANCH_NONE, /* goes on with the next instruction */
    PTRAIL_BRANCH_JUMP,
    PTRAIL_BRANCH_CALL,
    /* The trace decides where these go. */
    PTRAIL_BRANCH_CONDITIONAL,
    PTRAIL_BRANCH_RETURN,
    PTRAIL_BRANCH_INDIRECT_JUMP,
    PTRAIL_BRANCH_INDIRECT_CALL,
    PTRAIL_BRANCH_FAR_CALL, /* system calls and software interrupts too */
    PTRAIL_BRANCH_FAR_RETURN,
    PTRAIL_BRANCH_FAR_JUMP,
};

/* Instructions that packets other than branch packets can refer to. Each ends its block. */
enum ptrail_role {
    PTRAIL_ROLE_NONE,
    PTRAIL_ROLE_PTWRITE,
    PTRAIL_ROLE_SETS_CR3,
    PTRAIL_ROLE_SETS_VMCS,
    PTRAIL_ROLE_ENTERS_GUEST,
};

/* Instructions in a row, of which only the last can branch. Blocks may overlap: one begins wherever
 * control arrives, and one that an event cuts short is a block of its own. They never change, live
 * as long as their trace, and are shared by all its workers and processes. */
struct ptrail_block {
    uint64_t address;
    uint64_t target; /* of a direct jump, direct call or conditional branch */
    /* One of the spaces that have this code here. It may not be the one that the block ran in, so
     * it tells nothing about other addresses. */
    const struct ptrail_space *space;
    const uint8_t *bytes;
    uint32_t index;        /* dense and unique in the trace, for tables about blocks */
    uint8_t branch;        /* enum ptrail_branch, of the last instruction */
    uint8_t role;          /* enum ptrail_role, of the last instruction */
    uint8_t mode;          /* the execution mode: 16, 32 or 64 */
    bool may_have_changed; /* as its module says */
    uint8_t count;         /* of instructions; at least 1 */
    uint8_t offsets[];     /* of each instruction from `address`, then of the block's end */
};

/* This many more bytes may be read after `offsets`, so that they can be widened in batches. */
enum { PTRAIL_OFFSETS_SLACK = 7 };

static inline uint64_t ptrail_block_instruction(const struct ptrail_block *block, unsigned index) {
    return block->address + block->offsets[index];
}

static inline uint64_t ptrail_block_last(const struct ptrail_block *block) {
    return ptrail_block_instruction(block, block->count - 1U);
}

/* The address after the block, which is where a call that ends it returns to. */
static inline uint64_t ptrail_block_end(const struct ptrail_block *block) {
    return ptrail_block_instruction(block, block->count);
}

/* How many instructions of the block come before `address`; its count if none begins there. */
static inline unsigned ptrail_block_find(const struct ptrail_block *block, uint64_t address) {
    uint64_t offset = address - block->address;
    unsigned index = offset < block->offsets[block->count] ? 0 : block->count;
    while (index < block->count && block->offsets[index] != offset)
        index++;
    return index;
}

/* A call of the next instruction only fetches its address, and the CPU does not stack it. */
static inline bool ptrail_block_stacks_return(const struct ptrail_block *block) {
    return block->branch == PTRAIL_BRANCH_INDIRECT_CALL ||
           (block->branch == PTRAIL_BRANCH_CALL && block->target != ptrail_block_end(block));
}

/* Where control goes after a block whose last instruction does not use the trace. */
static inline uint64_t ptrail_block_successor(const struct ptrail_block *block) {
    return block->branch == PTRAIL_BRANCH_NONE ? ptrail_block_end(block) : block->target;
}

enum { PTRAIL_RUN_BLOCKS = 16 };

/* Blocks that ran in a row. A path names runs by number, and each worker has its own numbers. */
struct ptrail_run {
    const struct ptrail_block *const *blocks; /* PTRAIL_RUN_BLOCKS may be read */
    uint32_t instructions;
    uint32_t count; /* of blocks; from 1 to PTRAIL_RUN_BLOCKS */
};

enum ptrail_mark_kind {
    /* Below PTRAIL_EVENT_COUNT: an event item, with the value that ptrail.h gives it. */
    PTRAIL_MARK_ERROR = PTRAIL_EVENT_COUNT, /* an error item; instructions may be missing here */
    /* The rest are facts that are no items. */
    PTRAIL_MARK_DIVERTED, /* by an interrupt or an abort; value: the address that did not run */
    PTRAIL_MARK_TRANSACTION_BEGIN,
    PTRAIL_MARK_TRANSACTION_COMMIT,
    PTRAIL_MARK_TRANSACTION_ABORT,
    PTRAIL_MARK_PTWRITE, /* of the instruction before; value: the payload; code: its size */
    /* The blocks before end in a loop that leaves no packets, and it may have gone round more often
     * than they show. value: the instructions in a round; code: 1 if a round makes a call. */
    PTRAIL_MARK_UNCOUNTED_LOOP,
};

struct ptrail_mark {
    uint64_t id; /* its own if it is an item, else the next item's */
    uint64_t value;
    uint32_t block_index; /* how many blocks come before it, or runs where those are listed */
    uint8_t kind;         /* enum ptrail_event or enum ptrail_mark_kind */
    uint8_t code;         /* of an error: its enum ptrail_problem */
};

static inline bool ptrail_mark_is_item(const struct ptrail_mark *mark) {
    return mark->kind <= PTRAIL_MARK_ERROR;
}

/* The clock stood at `tsc` when item `id` began. */
struct ptrail_anchor {
    uint64_t id, tsc;
};

#define PTRAIL_NO_EXECUTION UINT32_MAX

/* Where the items of one continuous execution begin in a path. */
struct ptrail_cut {
    uint32_t execution; /* in the CPU's schedule; always 0 in a thread's own buffer */
    uint64_t offset;    /* in the buffer */
    uint64_t id;
    size_t run, mark, anchor;
    bool ends_changeable; /* since the cut before, code ran that may have changed */
};

enum ptrail_detail {
    PTRAIL_DETAIL_COUNTS, /* no runs, and anchors at clock ticks only */
    PTRAIL_DETAIL_RUNS,
    PTRAIL_DETAIL_TIMES, /* runs, and an anchor wherever a timing packet gives one */
};

/* One decoded chunk of a buffer. Its ids count from 0, and its last cut only marks its end. */
struct ptrail_path {
    enum ptrail_detail detail;
    uint64_t item_count;
    PTRAIL_ARRAY(uint32_t) runs;
    PTRAIL_ARRAY(struct ptrail_mark) marks;
    PTRAIL_ARRAY(struct ptrail_anchor) anchors;
    PTRAIL_ARRAY(struct ptrail_cut) cuts;
    uint64_t time_failures[PTRAIL_LIBIPT_KINDS];
    /* How it ends, so that a block that is joined to it does not say the same again. */
    uint64_t last_tick_tsc;
    bool has_ticked, ends_in_gap;
};

/* Empties the path and keeps its memory. */
void ptrail_path_clear(struct ptrail_path *path);
size_t ptrail_path_bytes(const struct ptrail_path *path);
void ptrail_path_deinit(struct ptrail_path *path);

#endif
