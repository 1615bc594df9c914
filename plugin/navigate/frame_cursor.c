#include "navigate/frame_cursor.h"

#include "stack/checkpoint.h"

#include <stdlib.h>

static struct ptrail_error *note_run(void *context, struct ptrail_walk *walk,
                                     const struct ptrail_block *const *blocks, size_t count) {
    struct ptrail_frame_cursor *cursor = context;
    const struct ptrail_frame *top = ptrail_walk_stack(walk)->top;
    const struct ptrail_known_block *known =
        ptrail_history_effects(cursor->history)->by_index.items;
    if (!PTRAIL_RESERVE(&cursor->blocks, count))
        return ptrail_out_of_memory();
    uint64_t id = walk->id;
    for (size_t i = 0; i < count; id += blocks[i++]->count) {
        bool is_early = top->entered_id != PTRAIL_NO_ID && id < top->entered_id;
        cursor->blocks.items[cursor->blocks.count++] = (struct ptrail_frame_item){
            .block = blocks[i],
            .id = id,
            .stack = walk->stack,
            .entered_id = top->entered_id,
            .depth = walk->depth,
            .follows_gap = cursor->after_error,
            .in_stub = is_early || known[blocks[i]->index].effect.is_stub,
            .in_handler = top->flags & PTRAIL_FRAME_INTERRUPTS,
        };
        cursor->after_error = false;
    }
    return NULL;
}

static struct ptrail_error *note_mark(void *context, struct ptrail_walk *walk,
                                      const struct ptrail_mark *mark) {
    (void)walk;
    ((struct ptrail_frame_cursor *)context)->after_error |= mark->kind == PTRAIL_MARK_ERROR;
    return NULL;
}

static struct ptrail_error *load(struct ptrail_frame_cursor *cursor,
                                 const struct ptrail_checkpoint *checkpoint) {
    cursor->blocks.count = 0;
    cursor->has_skipped_ahead = false;
    cursor->first_id = checkpoint->first_id;
    cursor->end_id = checkpoint->end_id;
    cursor->after_error = checkpoint->state.seen & PTRAIL_SAW_GAP;
    struct ptrail_walk_options options = {checkpoint->first_id, checkpoint->end_id};
    struct ptrail_visitor visitor = {cursor, .run = note_run, .mark = note_mark};
    PTRAIL_TRY(ptrail_walk_thread(cursor->history, cursor->thread, &options, &visitor));
    if (!cursor->end.block || cursor->end.id != cursor->end_id)
        return NULL;
    cursor->end.follows_gap = cursor->after_error;
    return PTRAIL_PUSH(&cursor->blocks, cursor->end) ? NULL : ptrail_out_of_memory();
}

void ptrail_frame_cursor_deinit(struct ptrail_frame_cursor *cursor) {
    free(cursor->blocks.items);
    free((void *)cursor->end.block);
}

/* Adds an item for the instruction that would have run next, and gives its id. */
static struct ptrail_error *add_end(struct ptrail_frame_cursor *cursor, uint64_t *id) {
    const struct ptrail_stack *stack;
    struct ptrail_statistics statistics;
    uint64_t address = ptrail_end_address(cursor->thread);
    PTRAIL_TRY(ptrail_stack_at_end(cursor->history, cursor->thread, &stack));
    if (!stack->top || !address)
        return ptrail_instruction_near(cursor->thread, PTRAIL_NO_ID, id);
    PTRAIL_TRY(ptrail_thread_statistics(cursor->thread, &statistics));
    *id = statistics.items;
    if (cursor->end.block)
        return NULL;
    struct ptrail_block *block = calloc(1, sizeof *block + 2);
    if (!block)
        return ptrail_out_of_memory();
    block->address = address;
    block->space = ptrail_last_space(cursor->thread);
    block->count = block->offsets[1] = 1;
    cursor->end = (struct ptrail_frame_item){
        block,        *id,
        stack->id,    stack->top->entered_id,
        stack->depth, .in_handler = stack->top->flags & PTRAIL_FRAME_INTERRUPTS};
    cursor->first_id = cursor->end_id = 0;
    return NULL;
}

struct ptrail_error *ptrail_frame_cursor_seek(struct ptrail_frame_cursor *cursor, uint64_t id) {
    if (id == PTRAIL_NO_ID)
        PTRAIL_TRY(add_end(cursor, &id));
    if (id < cursor->first_id || id >= cursor->end_id) {
        const struct ptrail_checkpoint *checkpoint;
        PTRAIL_TRY(ptrail_checkpoint_at(cursor->history, cursor->thread, id, &checkpoint));
        PTRAIL_TRY(load(cursor, checkpoint));
    }
    cursor->block_index =
        PTRAIL_COUNT_UP_TO(cursor->blocks.items, cursor->blocks.count, id, id) - 1;
    cursor->item = cursor->blocks.items[cursor->block_index];
    cursor->item.index = (uint8_t)(id - cursor->item.id);
    return NULL;
}

/* The checkpoint interval beyond the ids from `first_id` up to `end_id`, or null. */
static struct ptrail_error *beyond(const struct ptrail_frame_cursor *cursor, uint64_t first_id,
                                   uint64_t end_id, const struct ptrail_checkpoint **checkpoint) {
    *checkpoint = NULL;
    if (!cursor->forwards && first_id == 0)
        return NULL;
    PTRAIL_TRY(ptrail_checkpoint_at(cursor->history, cursor->thread,
                                    cursor->forwards ? end_id : first_id - 1, checkpoint));
    if (cursor->forwards && (*checkpoint)->end_id == end_id)
        *checkpoint = NULL;
    return NULL;
}

/* Moves to the near end of the next block. */
static struct ptrail_error *move_block(struct ptrail_frame_cursor *cursor, bool crosses_gap) {
    struct ptrail_frame_item from = cursor->item;
    from.index = cursor->forwards ? from.block->count - 1 : 0;
    cursor->block_index += cursor->forwards ? 1 : SIZE_MAX;
    while (cursor->block_index >= cursor->blocks.count) {
        const struct ptrail_checkpoint *checkpoint;
        PTRAIL_TRY(beyond(cursor, cursor->first_id, cursor->end_id, &checkpoint));
        if (!checkpoint) {
            cursor->limit = PTRAIL_LIMIT_EDGE;
            return ptrail_frame_cursor_seek(cursor, ptrail_frame_item_id(&from));
        }
        PTRAIL_TRY(load(cursor, checkpoint));
        cursor->block_index = cursor->forwards ? 0 : cursor->blocks.count - 1;
    }
    cursor->item = cursor->blocks.items[cursor->block_index];
    cursor->item.index = cursor->forwards ? 0 : cursor->item.block->count - 1;
    if (crosses_gap || !(cursor->forwards ? cursor->item : from).follows_gap)
        return NULL;
    cursor->limit = PTRAIL_LIMIT_GAP;
    return ptrail_frame_cursor_seek(cursor, ptrail_frame_item_id(&from));
}

struct ptrail_error *ptrail_frame_cursor_move(struct ptrail_frame_cursor *cursor,
                                              bool crosses_gap) {
    cursor->limit = PTRAIL_LIMIT_NONE;
    if (cursor->item.index == (cursor->forwards ? cursor->item.block->count - 1 : 0))
        return move_block(cursor, crosses_gap);
    cursor->item.index += cursor->forwards ? 1 : -1;
    return NULL;
}

static bool stays_away(const struct ptrail_checkpoint *checkpoint, uint64_t stack, int64_t depth) {
    return checkpoint && !checkpoint->loses_depth && !(checkpoint->state.seen & PTRAIL_SAW_GAP) &&
           (checkpoint->state.stack.id != stack || checkpoint->least_depth > depth);
}

static struct ptrail_error *go_to_far_block(struct ptrail_frame_cursor *cursor,
                                            const struct ptrail_checkpoint *checkpoint) {
    PTRAIL_TRY(load(cursor, checkpoint));
    cursor->block_index = cursor->forwards ? cursor->blocks.count - 1 : 0;
    cursor->item = cursor->blocks.items[cursor->block_index];
    return NULL;
}

/* At the far end of a checkpoint interval: goes to the far end of the last that follows and cannot
 * matter. */
static struct ptrail_error *skip_checkpoints(struct ptrail_frame_cursor *cursor, uint64_t stack,
                                             int64_t depth) {
    const struct ptrail_checkpoint *next, *last = NULL;
    PTRAIL_TRY(beyond(cursor, cursor->first_id, cursor->end_id, &next));
    while (stays_away(next, stack, depth)) {
        const struct ptrail_checkpoint *checkpoint = next;
        PTRAIL_TRY(beyond(cursor, checkpoint->first_id, checkpoint->end_id, &next));
        if (checkpoint->has_instructions)
            last = checkpoint;
    }
    if (!last || (!cursor->forwards && cursor->item.follows_gap))
        return NULL;
    return go_to_far_block(cursor, last);
}

struct ptrail_error *ptrail_frame_cursor_leave(struct ptrail_frame_cursor *cursor, uint64_t stack,
                                               int64_t depth) {
    while (!cursor->limit && (cursor->item.stack != stack || cursor->item.depth > depth)) {
        if (cursor->block_index == (cursor->forwards ? cursor->blocks.count - 1 : 0))
            PTRAIL_TRY(skip_checkpoints(cursor, stack, depth));
        PTRAIL_TRY(move_block(cursor, false));
    }
    return NULL;
}

struct ptrail_error *ptrail_frame_cursor_skip_ahead(struct ptrail_frame_cursor *cursor,
                                                    const struct ptrail_step_range *range) {
    if (cursor->has_skipped_ahead)
        return NULL;
    cursor->has_skipped_ahead = true;
    uint64_t stack = cursor->item.stack;
    int64_t depth = cursor->item.depth;
    const struct ptrail_checkpoint *checkpoint, *passed = NULL, *goal = NULL;
    PTRAIL_TRY(
        ptrail_checkpoint_at(cursor->history, cursor->thread, cursor->first_id, &checkpoint));
    for (bool holds = true; stays_away(checkpoint, stack, depth - 1);) {
        bool runs_frame = checkpoint->least_depth == depth && checkpoint->outer_end;
        if (runs_frame)
            PTRAIL_TRY(range->holds(range->context, checkpoint->outer_start, checkpoint->outer_end,
                                    &holds));
        if (!holds || (checkpoint->greatest_depth > depth && !range->passes_calls))
            break;
        goal = runs_frame ? passed : goal;
        passed = checkpoint->has_instructions ? checkpoint : passed;
        PTRAIL_TRY(beyond(cursor, checkpoint->first_id, checkpoint->end_id, &checkpoint));
    }
    if (!goal || goal->first_id == cursor->first_id)
        return NULL;
    PTRAIL_TRY(go_to_far_block(cursor, goal));
    return ptrail_frame_cursor_leave(cursor, stack, depth);
}
