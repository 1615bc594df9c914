#include "navigate/frame_cursor.h"

#include "base/progress.h"
#include "stack/checkpoint.h"
#include "trace/trace.h"

#include <stdlib.h>

static struct ptrail_thread_history *past_of(const struct ptrail_frame_cursor *cursor) {
    return ptrail_thread_history(cursor->history, cursor->thread);
}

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
    PTRAIL_TRY(ptrail_stack_at_end(past_of(cursor), &stack));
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
        PTRAIL_TRY(ptrail_checkpoint_near(past_of(cursor), id, &checkpoint));
        PTRAIL_TRY(load(cursor, checkpoint));
    }
    cursor->block_index =
        PTRAIL_COUNT_UP_TO(cursor->blocks.items, cursor->blocks.count, id, id) - 1;
    cursor->item = cursor->blocks.items[cursor->block_index];
    cursor->item.index = (uint8_t)(id - cursor->item.id);
    return NULL;
}

/* The group or, with `is_part`, the part that lies beyond the ids from `first_id` up to `end_id`.
 * It is null at the edge of the trace, and for a group that overlaps them. */
static struct ptrail_error *beyond(const struct ptrail_frame_cursor *cursor, uint64_t first_id,
                                   uint64_t end_id, bool is_part,
                                   const struct ptrail_checkpoint **checkpoint) {
    *checkpoint = NULL;
    if (!cursor->forwards && first_id == 0)
        return NULL;
    uint64_t id = cursor->forwards ? end_id : first_id - 1;
    PTRAIL_TRY(is_part ? ptrail_checkpoint_near(past_of(cursor), id, checkpoint)
                       : ptrail_checkpoint_at(past_of(cursor), id, checkpoint));
    if (cursor->forwards ? (*checkpoint)->first_id != end_id : (*checkpoint)->end_id != first_id)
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
        PTRAIL_TRY(beyond(cursor, cursor->first_id, cursor->end_id, true, &checkpoint));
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

/* Says whether a move can pass over all items of a checkpoint. */
struct passing {
    struct ptrail_error *(*passes)(struct passing *passing,
                                   const struct ptrail_checkpoint *checkpoint, bool *passes);
    struct ptrail_frame_cursor *cursor;
    uint64_t stack;
    int64_t depth;
    const struct ptrail_step_range *range;
    const struct ptrail_function *function; /* that the range is in */
    struct ptrail_window *window;
    PTRAIL_ARRAY(bool) is_in_range; /* by run, for those that are known to be */
};

/* The longest checkpoint beyond those ids that can be passed, or null. */
static struct ptrail_error *pass_next(struct passing *passing, uint64_t first_id, uint64_t end_id,
                                      const struct ptrail_checkpoint **next) {
    bool passes = false;
    for (unsigned is_part = 0; is_part < 2 && !passes; is_part++) {
        PTRAIL_TRY(beyond(passing->cursor, first_id, end_id, is_part, next));
        if (*next)
            PTRAIL_TRY(passing->passes(passing, *next, &passes));
    }
    *next = passes ? *next : NULL;
    return NULL;
}

static bool stays_away(const struct ptrail_checkpoint *checkpoint, uint64_t stack, int64_t depth) {
    return !checkpoint->summary.loses_depth && !(checkpoint->state.seen & PTRAIL_SAW_GAP) &&
           (checkpoint->state.stack.id != stack || checkpoint->summary.least_depth > depth);
}

/* The checkpoint has instructions. */
static struct ptrail_error *go_to_far_block(struct ptrail_frame_cursor *cursor,
                                            const struct ptrail_checkpoint *checkpoint) {
    const struct ptrail_checkpoint *part;
    uint64_t id = cursor->forwards ? checkpoint->end_id - 1 : checkpoint->first_id;
    do {
        PTRAIL_TRY(ptrail_checkpoint_near(past_of(cursor), id, &part));
        id = cursor->forwards ? part->first_id - 1 : part->end_id;
    } while (!part->has_instructions);
    PTRAIL_TRY(load(cursor, part));
    cursor->block_index = cursor->forwards ? cursor->blocks.count - 1 : 0;
    cursor->item = cursor->blocks.items[cursor->block_index];
    return NULL;
}

static struct ptrail_error *is_deeper(struct passing *passing,
                                      const struct ptrail_checkpoint *checkpoint, bool *passes) {
    *passes = stays_away(checkpoint, passing->stack, passing->depth);
    return NULL;
}

/* At the far end of the loaded part: goes to the far end of all that follows and cannot matter. */
static struct ptrail_error *skip_checkpoints(struct ptrail_frame_cursor *cursor, uint64_t stack,
                                             int64_t depth) {
    struct passing passing = {is_deeper, cursor, stack, depth};
    const struct ptrail_checkpoint *next, *last = NULL;
    PTRAIL_TRY(pass_next(&passing, cursor->first_id, cursor->end_id, &next));
    while (next) {
        last = next->has_instructions ? next : last;
        PTRAIL_TRY(pass_next(&passing, next->first_id, next->end_id, &next));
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

static struct ptrail_error *check_run(struct passing *passing, uint32_t number, bool *holds) {
    struct ptrail_run run = ptrail_window_run(passing->window, number);
    struct ptrail_effects *effects = ptrail_history_effects(passing->cursor->history);
    for (size_t i = 0; i < run.count && *holds; i++) {
        const struct ptrail_known_block *known;
        PTRAIL_TRY(ptrail_effects_find(effects, run.blocks[i], &known));
        if (known->function == passing->function)
            PTRAIL_TRY(passing->range->holds(passing->range->context, run.blocks[i]->address,
                                             ptrail_block_end(run.blocks[i]), holds));
    }
    if (!PTRAIL_REACH(&passing->is_in_range, number))
        return ptrail_out_of_memory();
    passing->is_in_range.items[number] = *holds;
    return NULL;
}

/* Whether all of the function's code that ran, at any depth, is in the range. */
static struct ptrail_error *check_runs(struct passing *passing,
                                       const struct ptrail_checkpoint *checkpoint, bool *holds) {
    struct ptrail_thread *thread = passing->cursor->thread;
    PTRAIL_TRY(ptrail_progress_report(ptrail_trace_progress(ptrail_thread_trace(thread)),
                                      "Stepping", 0, 0));
    if (!passing->window)
        PTRAIL_TRY(ptrail_window_create_for_runs(thread, false, &passing->window));
    const struct ptrail_window *window = passing->window;
    for (size_t index = checkpoint->first_window; index < checkpoint->end_window && *holds;
         index++) {
        PTRAIL_TRY(ptrail_window_load(passing->window, index));
        for (size_t i = 0; i < window->run_count && *holds; i++) {
            uint32_t run = window->runs[i];
            if (run >= passing->is_in_range.count || !passing->is_in_range.items[run])
                PTRAIL_TRY(check_run(passing, run, holds));
        }
    }
    return NULL;
}

static bool runs_frame(const struct passing *passing, const struct ptrail_checkpoint *checkpoint) {
    return checkpoint->summary.least_depth == passing->depth && checkpoint->summary.outer_function;
}

static struct ptrail_error *
stays_in_range(struct passing *passing, const struct ptrail_checkpoint *checkpoint, bool *passes) {
    const struct ptrail_stack_summary *summary = &checkpoint->summary;
    *passes = stays_away(checkpoint, passing->stack, passing->depth - 1) &&
              (summary->greatest_depth <= passing->depth || passing->range->passes_calls);
    if (!*passes || !runs_frame(passing, checkpoint))
        return NULL;
    *passes = summary->outer_function == passing->function && !summary->has_more_outer_functions;
    return *passes ? check_runs(passing, checkpoint, passes) : NULL;
}

/* The checkpoint before the last one that stays in the range and runs the frame, or null. */
static struct ptrail_error *find_goal(struct passing *passing,
                                      const struct ptrail_checkpoint **goal) {
    struct ptrail_frame_cursor *cursor = passing->cursor;
    const struct ptrail_known_block *known;
    const struct ptrail_checkpoint *next, *passed = NULL;
    bool passes;
    PTRAIL_TRY(
        ptrail_effects_find(ptrail_history_effects(cursor->history), cursor->item.block, &known));
    passing->function = known->function;
    PTRAIL_TRY(ptrail_checkpoint_near(past_of(cursor), cursor->first_id, &next));
    PTRAIL_TRY(stays_in_range(passing, next, &passes));
    while (passes && next) {
        *goal = runs_frame(passing, next) ? passed : *goal;
        passed = next->has_instructions ? next : passed;
        PTRAIL_TRY(pass_next(passing, next->first_id, next->end_id, &next));
    }
    return NULL;
}

struct ptrail_error *ptrail_frame_cursor_skip_ahead(struct ptrail_frame_cursor *cursor,
                                                    const struct ptrail_step_range *range) {
    if (cursor->has_skipped_ahead || cursor->item.block == cursor->end.block)
        return NULL;
    cursor->has_skipped_ahead = true;
    struct passing passing = {stays_in_range, cursor, cursor->item.stack, cursor->item.depth,
                              range};
    const struct ptrail_checkpoint *goal = NULL;
    struct ptrail_error *error = find_goal(&passing, &goal);
    ptrail_window_destroy(passing.window);
    free(passing.is_in_range.items);
    if (error || !goal || goal->first_id == cursor->first_id)
        return error;
    PTRAIL_TRY(go_to_far_block(cursor, goal));
    return ptrail_frame_cursor_leave(cursor, passing.stack, passing.depth);
}
