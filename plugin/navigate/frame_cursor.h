/* Moving among a thread's instructions in both directions, knowing the frame of each. */
#ifndef PTRAIL_NAVIGATE_FRAME_CURSOR_H
#define PTRAIL_NAVIGATE_FRAME_CURSOR_H

#include "stack/walk.h"

/* An instruction, and the frame that it ran in. */
struct ptrail_frame_item {
    const struct ptrail_block *block;
    uint64_t id; /* of the block's first instruction */
    uint64_t stack, entered_id;
    int64_t depth;
    uint8_t index; /* in the block */
    bool follows_gap;
    bool in_stub, in_handler;
};

static inline uint64_t ptrail_frame_item_id(const struct ptrail_frame_item *item) {
    return item->id + item->index;
}

static inline uint64_t ptrail_frame_item_address(const struct ptrail_frame_item *item) {
    return ptrail_block_instruction(item->block, item->index);
}

enum ptrail_cursor_limit { PTRAIL_LIMIT_NONE, PTRAIL_LIMIT_GAP, PTRAIL_LIMIT_EDGE };

/* Fill in the first three members of a zeroed one. */
struct ptrail_frame_cursor {
    struct ptrail_history *history;
    struct ptrail_thread *thread;
    bool forwards;

    struct ptrail_frame_item item;
    enum ptrail_cursor_limit limit; /* why the last move stopped short, just before it */

    PTRAIL_ARRAY(struct ptrail_frame_item) blocks; /* of one checkpoint's items */
    struct ptrail_frame_item end;                  /* has a block once the cursor has been there */
    size_t block_index;
    uint64_t first_id, end_id;
    bool after_error;
    bool has_skipped_ahead; /* since those were loaded */
};

void ptrail_frame_cursor_deinit(struct ptrail_frame_cursor *cursor);

/* `id` is an instruction's, or PTRAIL_NO_ID for the end, as in ptrail_backtrace(). The end becomes
 * an item whose id is the thread's item count. */
struct ptrail_error *ptrail_frame_cursor_seek(struct ptrail_frame_cursor *cursor, uint64_t id);

/* Moves by one instruction. */
struct ptrail_error *ptrail_frame_cursor_move(struct ptrail_frame_cursor *cursor, bool crosses_gap);

/* Moves on until the item is on `stack`, at `depth` or further out. That may be at once. */
struct ptrail_error *ptrail_frame_cursor_leave(struct ptrail_frame_cursor *cursor, uint64_t stack,
                                               int64_t depth);

/* Code of the present frame in which a step cannot end. */
struct ptrail_step_range {
    struct ptrail_error *(*holds)(void *context, uint64_t start, uint64_t end, bool *holds);
    void *context;
    bool passes_calls;
};

/* Moves ahead in the present frame, if all the items of some checkpoints ran only the range's code
 * in it, as a long loop on one line does. It leaves the last of them to be walked. */
struct ptrail_error *ptrail_frame_cursor_skip_ahead(struct ptrail_frame_cursor *cursor,
                                                    const struct ptrail_step_range *range);

#endif
