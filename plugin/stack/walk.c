#include "base/progress.h"
#include "stack/checkpoint.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { LEAST_CHECKPOINT_ITEMS = 1 << 17, MOST_CHECKPOINTS = 4096 };

struct walk {
    struct ptrail_stack_model model;
    struct ptrail_thread_history *past;
    size_t checkpoint_index;
    struct ptrail_checkpoint *checkpoint;
    uint64_t first_id, end_id;
    const struct ptrail_visitor *waiting_visitor; /* until `first_id` is reached */
    uint64_t summary_id; /* stop when the checkpoint interval that holds this id has its summary */
};

static struct ptrail_error *tell_run(struct ptrail_stack_model *model,
                                     const struct ptrail_block *const *blocks, size_t count,
                                     uint64_t end_id) {
    const struct ptrail_visitor *visitor = &model->visitor;
    if (count && visitor->run)
        PTRAIL_TRY(visitor->run(visitor->context, ptrail_stack_model_walk(model), blocks, count));
    model->walk.instructions += end_id - model->walk.id;
    model->walk.id = end_id;
    return NULL;
}

/* Adds blocks of one function, which ran in the top frame. */
static void summarise(struct ptrail_checkpoint *checkpoint,
                      const struct ptrail_stack_model_state *state,
                      const struct ptrail_block *const *blocks, size_t count) {
    int64_t depth = state->stack.depth;
    checkpoint->greatest_depth = PTRAIL_MAX(checkpoint->greatest_depth, depth);
    if (depth > checkpoint->least_depth) {
        ptrail_checkpoint_add(checkpoint, state->previous.function);
        return;
    }
    bool is_first = depth < checkpoint->least_depth || !checkpoint->outer_function;
    if (checkpoint->outer_function &&
        (is_first || state->previous.function != checkpoint->outer_function))
        ptrail_checkpoint_add(checkpoint,
                              is_first ? checkpoint->outer_function : state->previous.function);
    if (is_first)
        checkpoint->outer_function = state->previous.function;
    uint64_t start = is_first ? UINT64_MAX : checkpoint->outer_start;
    uint64_t end = is_first ? 0 : checkpoint->outer_end;
    for (size_t i = 0; i < count; i++) {
        start = PTRAIL_MIN(start, blocks[i]->address);
        end = PTRAIL_MAX(end, ptrail_block_end(blocks[i]));
    }
    checkpoint->least_depth = depth;
    checkpoint->outer_start = start;
    checkpoint->outer_end = end;
}

/* Takes the blocks up to `end`, among which is no mark. Most blocks stay in their function and end
 * in no call or return, and the inner loop only counts those. */
static struct ptrail_error *take_blocks(struct walk *walk, size_t end) {
    struct ptrail_stack_model *model = &walk->model;
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_block *const *blocks = model->future.place.window->blocks;
    while (model->future.place.block_index < end && !model->walk.stop) {
        size_t first = model->future.place.block_index, block_index = first;
        struct ptrail_leg leg;
        PTRAIL_TRY(ptrail_leg_of_block(model->effects, blocks[block_index], &leg));
        PTRAIL_TRY(ptrail_stack_model_arrive(model, &leg));
        const struct ptrail_known_block *table = model->effects->by_index.items;
        size_t known = model->effects->by_index.count;
        const struct ptrail_effect *effect = &table[blocks[block_index]->index].effect;
        uint64_t id = model->walk.id + blocks[block_index]->count;
        while (++block_index < end && effect->kind == PTRAIL_EFFECT_NONE &&
               !effect->switches_stack) {
            const struct ptrail_block *block = blocks[block_index];
            if (block->index >= known || table[block->index].function != leg.function)
                break;
            effect = &table[block->index].effect;
            id += block->count;
        }
        const struct ptrail_block *last = blocks[block_index - 1];
        state->previous = (struct ptrail_leg){
            leg.address, ptrail_block_last(last), ptrail_block_end(last), last->space, leg.function,
            *effect};
        state->previous_id = id - 1;
        model->future.place.block_index = block_index;
        if (!walk->checkpoint->end_id)
            summarise(walk->checkpoint, state, blocks + first, block_index - first);
        PTRAIL_TRY(tell_run(model, blocks + first, block_index - first, id));
    }
    return NULL;
}

static struct ptrail_error *begin_visit(struct walk *walk) {
    walk->model.visitor = *walk->waiting_visitor;
    walk->waiting_visitor = NULL;
    return ptrail_stack_model_announce(&walk->model, NULL);
}

/* The first block up to `end` that holds `id` or comes after it. */
static size_t block_holding(const struct ptrail_stack_model *model, size_t end, uint64_t id) {
    const struct ptrail_window *window = model->future.place.window;
    if (window->end_id <= id)
        return end;
    size_t block_index = model->future.place.block_index;
    for (uint64_t next_id = model->walk.id; block_index < end; block_index++)
        if ((next_id += window->blocks[block_index]->count) > id)
            break;
    return block_index;
}

static struct ptrail_error *take_blocks_in_range(struct walk *walk, size_t end) {
    struct ptrail_stack_model *model = &walk->model;
    if (walk->waiting_visitor) {
        PTRAIL_TRY(take_blocks(walk, block_holding(model, end, walk->first_id)));
        if (model->walk.id < walk->first_id && model->future.place.block_index == end)
            return NULL;
        if (model->walk.id < model->future.place.window->end_id)
            PTRAIL_TRY(begin_visit(walk));
    }
    if (model->walk.id < walk->end_id) {
        size_t last = block_holding(model, end, walk->end_id - 1);
        PTRAIL_TRY(take_blocks(walk, PTRAIL_MIN(last + 1, end)));
    }
    model->walk.stop |= model->walk.id >= walk->end_id;
    return NULL;
}

static struct ptrail_error *take_window(struct walk *walk) {
    struct ptrail_stack_model *model = &walk->model;
    const struct ptrail_window *window = model->walk.window;
    const struct ptrail_visitor *visitor = &model->visitor;
    model->future.place = (struct ptrail_walk_place){.window = window};
    for (; model->future.place.mark < window->mark_count; model->future.place.mark++) {
        const struct ptrail_mark *mark = &window->marks[model->future.place.mark];
        PTRAIL_TRY(take_blocks_in_range(walk, mark->block_index));
        if (model->walk.stop)
            return NULL;
        PTRAIL_TRY(ptrail_stack_model_mark(model, mark));
        if (visitor->mark)
            PTRAIL_TRY(visitor->mark(visitor->context, ptrail_stack_model_walk(model), mark));
        model->walk.id += ptrail_mark_is_item(mark);
    }
    return take_blocks_in_range(walk, window->block_count);
}

static struct ptrail_error *add_checkpoint(struct walk *walk, size_t window_index) {
    struct ptrail_stack_model *model = &walk->model;
    struct ptrail_checkpoint *checkpoint =
        ptrail_arena_allocate(&model->pool->arena, sizeof *checkpoint);
    if (!checkpoint || !PTRAIL_RESERVE(&walk->past->checkpoints, 1) ||
        !ptrail_stack_model_state_copy(&model->state, &checkpoint->state))
        return ptrail_out_of_memory();
    checkpoint->first_id = model->walk.id;
    checkpoint->instructions = model->walk.instructions;
    checkpoint->window_index = window_index;
    checkpoint->least_depth = checkpoint->greatest_depth = model->state.stack.depth;
    walk->past->checkpoints.items[walk->past->checkpoints.count++] = checkpoint;
    return NULL;
}

static void open_checkpoint(struct walk *walk, size_t index) {
    walk->checkpoint_index = index;
    walk->checkpoint = walk->past->checkpoints.items[index];
    walk->model.saw_unusual = walk->model.lost_depth = false;
}

static void close_checkpoint(struct walk *walk) {
    struct ptrail_checkpoint *checkpoint = walk->checkpoint;
    checkpoint->end_id = walk->model.walk.id;
    checkpoint->has_instructions = walk->model.walk.instructions > checkpoint->instructions;
    checkpoint->has_unusual = walk->model.saw_unusual;
    checkpoint->loses_depth = walk->model.lost_depth;
    walk->model.walk.stop |= checkpoint->end_id > walk->summary_id;
}

/* Begins the next checkpoint interval, if one is due before this window. */
static struct ptrail_error *pass_checkpoint(struct walk *walk, size_t window_index) {
    const struct ptrail_stack_model *model = &walk->model;
    uint64_t items = ptrail_window_item_count(model->walk.window);
    /* Each checkpoint has its own list of suspended stacks, so many of those call for fewer. */
    uint64_t length = PTRAIL_MAX(items / MOST_CHECKPOINTS * (1 + model->state.suspended.count / 32),
                                 LEAST_CHECKPOINT_ITEMS);
    if (model->walk.id - walk->checkpoint->first_id < length)
        return NULL;
    if (walk->checkpoint_index + 1 == walk->past->checkpoints.count)
        PTRAIL_TRY(add_checkpoint(walk, window_index));
    close_checkpoint(walk);
    open_checkpoint(walk, walk->checkpoint_index + 1);
    return NULL;
}

/* Lets the last branch take effect on a copy of the model, which no visitor sees. */
static struct ptrail_error *note_end(struct walk *walk) {
    uint64_t address = ptrail_recorded_thread_of(walk->model.future.thread)->ending.address;
    walk->past->is_complete = true;
    if (!address || !walk->model.state.previous.end)
        return NULL;
    struct ptrail_stack_model copy = walk->model;
    copy.visitor = (struct ptrail_visitor){0};
    if (!ptrail_stack_model_state_copy(&walk->model.state, &copy.state))
        return ptrail_out_of_memory();
    struct ptrail_error *error = ptrail_stack_model_stop_at(&copy, address);
    if (!error) {
        walk->past->end = copy.state.stack;
        ptrail_frame_retain(copy.state.stack.top);
    }
    ptrail_stack_model_state_deinit(&copy.state, copy.pool);
    return error;
}

static struct ptrail_error *take_windows(struct walk *walk) {
    struct ptrail_stack_model *model = &walk->model;
    struct ptrail_window *window = model->walk.window;
    const struct ptrail_progress *progress =
        ptrail_trace_progress(ptrail_thread_trace(model->future.thread));
    uint64_t items = ptrail_window_item_count(window);
    for (size_t index = walk->checkpoint->window_index;
         index < ptrail_window_count(window) && !model->walk.stop; index++) {
        PTRAIL_TRY(pass_checkpoint(walk, index));
        if (model->walk.stop)
            break;
        PTRAIL_TRY(ptrail_progress_report(progress, PTRAIL_FOLLOWING_CALLS, model->walk.id, items));
        PTRAIL_TRY(ptrail_window_load(window, index));
        PTRAIL_TRY(take_window(walk));
    }
    if (model->walk.id == items) {
        close_checkpoint(walk);
        if (!walk->past->is_complete)
            PTRAIL_TRY(note_end(walk));
    }
    return ptrail_stack_model_dismiss(model, PTRAIL_EXIT_OPEN);
}

/* Another thread of the process may have suspended coroutines that this one resumes. */
static bool has_sibling(const struct ptrail_thread *thread) {
    const struct ptrail_recording *recording = ptrail_trace_recording(ptrail_thread_trace(thread));
    const struct ptrail_recorded_thread *own = ptrail_recorded_thread_of(thread);
    for (size_t i = 0; i < recording->threads.count; i++)
        if (&recording->threads.items[i] != own &&
            recording->threads.items[i].process_index == own->process_index)
            return true;
    return false;
}

static struct ptrail_error *walk_from_checkpoint(struct walk *walk) {
    struct ptrail_stack_model *model = &walk->model;
    if (!ptrail_window_item_count(model->walk.window)) {
        walk->past->is_complete = true;
        return NULL;
    }
    if (!walk->past->checkpoints.count) {
        model->state.may_lack_stacks = has_sibling(model->future.thread);
        PTRAIL_TRY(add_checkpoint(walk, 0));
    }
    open_checkpoint(walk, ptrail_checkpoint_index(walk->past, walk->first_id));
    if (!ptrail_stack_model_state_copy(&walk->checkpoint->state, &model->state))
        return ptrail_out_of_memory();
    model->walk.id = walk->checkpoint->first_id;
    model->walk.instructions = walk->checkpoint->instructions;
    return take_windows(walk);
}

static struct ptrail_error *run_walk(struct ptrail_history *history, struct ptrail_thread *thread,
                                     const struct ptrail_walk_options *options,
                                     const struct ptrail_visitor *visitor, uint64_t summary_id) {
    struct ptrail_thread_history *past = ptrail_thread_history(history, thread);
    struct walk walk = {
        .model = {.effects = ptrail_history_effects(history),
                  .pool = &past->pool,
                  .origins = &past->origins,
                  .last_space = ptrail_last_space(thread),
                  .future = {thread, ptrail_history_effects(history), &walk.model.walk}},
        .past = past,
        .first_id = options->first_id,
        .end_id = options->end_id ? options->end_id : PTRAIL_NO_ID,
        .waiting_visitor = visitor,
        .summary_id = summary_id,
    };
    struct ptrail_stack_model *model = &walk.model;
    PTRAIL_TRY(ptrail_window_create(thread, options->timed, &model->walk.window));
    struct ptrail_error *error = walk_from_checkpoint(&walk);
    ptrail_stack_model_state_deinit(&model->state, model->pool);
    free(model->scratch.items);
    ptrail_window_destroy(model->future.spare);
    ptrail_window_destroy(model->walk.window);
    return error;
}

static const struct ptrail_checkpoint *summarised(const struct ptrail_thread_history *past,
                                                  uint64_t id) {
    if (!past->checkpoints.count)
        return NULL;
    const struct ptrail_checkpoint *checkpoint =
        past->checkpoints.items[ptrail_checkpoint_index(past, id)];
    return checkpoint->end_id ? checkpoint : NULL;
}

struct ptrail_error *ptrail_checkpoint_at(struct ptrail_history *history,
                                          struct ptrail_thread *thread, uint64_t id,
                                          const struct ptrail_checkpoint **checkpoint) {
    const struct ptrail_thread_history *past = ptrail_thread_history(history, thread);
    if (!summarised(past, id))
        PTRAIL_TRY(run_walk(history, thread,
                            &(struct ptrail_walk_options){.first_id = PTRAIL_NO_ID},
                            &(struct ptrail_visitor){0}, id));
    *checkpoint = summarised(past, id);
    return NULL;
}

struct ptrail_error *ptrail_stack_at_end(struct ptrail_history *history,
                                         struct ptrail_thread *thread,
                                         const struct ptrail_stack **stack) {
    const struct ptrail_checkpoint *last;
    *stack = &ptrail_thread_history(history, thread)->end;
    return ptrail_checkpoint_at(history, thread, PTRAIL_NO_ID, &last);
}

struct ptrail_error *ptrail_walk_thread(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_walk_options *options,
                                        const struct ptrail_visitor *visitor) {
    const struct ptrail_checkpoint *last;
    if (visitor->enter || visitor->leave)
        PTRAIL_TRY(ptrail_checkpoint_at(history, thread, PTRAIL_NO_ID, &last));
    return run_walk(history, thread, options, visitor, PTRAIL_NO_ID);
}
