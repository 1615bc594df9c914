#include "base/progress.h"
#include "stack/checkpoint.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { LEAST_CHECKPOINT_ITEMS = 1 << 17, MOST_CHECKPOINTS = 4096 };

struct pass {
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

static struct ptrail_error *arrive(struct pass *pass, const struct ptrail_block *block) {
    struct ptrail_stack_model *model = &pass->model;
    struct ptrail_stack_model_state *state = &model->state;
    struct ptrail_arrival to = {block->address, block->space, block};
    PTRAIL_TRY(ptrail_block_facts(model->functions, block, &to.facts));
    bool is_plain = !state->pause && state->facts.action <= PTRAIL_ACTION_RETURN && state->previous;
    PTRAIL_TRY(is_plain ? ptrail_stack_model_follow(model, &to)
                        : ptrail_stack_model_resume(model, &to));
    state->facts = to.facts;
    return NULL;
}

/* Adds blocks of one function, which ran in the top frame. */
static void summarise(struct ptrail_checkpoint *checkpoint,
                      const struct ptrail_stack_model_state *state,
                      const struct ptrail_block *const *blocks, size_t count) {
    int64_t depth = state->stack.depth;
    checkpoint->greatest_depth = PTRAIL_MAX(checkpoint->greatest_depth, depth);
    if (depth > checkpoint->least_depth) {
        ptrail_checkpoint_add(checkpoint, state->facts.function);
        return;
    }
    bool is_first = depth < checkpoint->least_depth || !checkpoint->outer_function;
    if (checkpoint->outer_function &&
        (is_first || state->facts.function != checkpoint->outer_function))
        ptrail_checkpoint_add(checkpoint,
                              is_first ? checkpoint->outer_function : state->facts.function);
    if (is_first)
        checkpoint->outer_function = state->facts.function;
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
static struct ptrail_error *take_blocks(struct pass *pass, size_t end) {
    struct ptrail_stack_model *model = &pass->model;
    struct ptrail_stack_model_state *state = &model->state;
    const struct ptrail_block *const *blocks = model->place.window->blocks;
    while (model->place.block_index < end && !model->walk.stop) {
        size_t first = model->place.block_index, block_index = first;
        PTRAIL_TRY(arrive(pass, blocks[block_index]));
        const struct ptrail_block_facts *table = model->functions->blocks.items;
        size_t known = model->functions->blocks.count;
        const struct ptrail_block_facts *facts = &table[blocks[block_index]->index];
        const struct ptrail_function *function = facts->function;
        uint64_t id = model->walk.id + blocks[block_index]->count;
        while (++block_index < end && facts->action == PTRAIL_ACTION_NONE) {
            const struct ptrail_block *block = blocks[block_index];
            if (block->index >= known || table[block->index].function != function)
                break;
            facts = &table[block->index];
            id += block->count;
        }
        state->previous = blocks[block_index - 1];
        state->previous_id = id - 1;
        state->facts = *facts;
        model->place.block_index = block_index;
        if (!pass->checkpoint->end_id)
            summarise(pass->checkpoint, state, blocks + first, block_index - first);
        PTRAIL_TRY(tell_run(model, blocks + first, block_index - first, id));
    }
    return NULL;
}

static struct ptrail_error *begin_visit(struct pass *pass) {
    pass->model.visitor = *pass->waiting_visitor;
    pass->waiting_visitor = NULL;
    return ptrail_stack_model_announce(&pass->model, NULL);
}

/* The first step up to `end` that holds `id` or comes after it. */
static size_t block_holding(const struct ptrail_stack_model *model, size_t end, uint64_t id) {
    const struct ptrail_window *window = model->place.window;
    if (window->end_id <= id)
        return end;
    size_t block_index = model->place.block_index;
    for (uint64_t next_id = model->walk.id; block_index < end; block_index++)
        if ((next_id += window->blocks[block_index]->count) > id)
            break;
    return block_index;
}

static struct ptrail_error *take_blocks_in_range(struct pass *pass, size_t end) {
    struct ptrail_stack_model *model = &pass->model;
    if (pass->waiting_visitor) {
        PTRAIL_TRY(take_blocks(pass, block_holding(model, end, pass->first_id)));
        if (model->walk.id < pass->first_id && model->place.block_index == end)
            return NULL;
        if (model->walk.id < model->place.window->end_id)
            PTRAIL_TRY(begin_visit(pass));
    }
    if (model->walk.id < pass->end_id) {
        size_t last = block_holding(model, end, pass->end_id - 1);
        PTRAIL_TRY(take_blocks(pass, PTRAIL_MIN(last + 1, end)));
    }
    model->walk.stop |= model->walk.id >= pass->end_id;
    return NULL;
}

static struct ptrail_error *take_window(struct pass *pass) {
    struct ptrail_stack_model *model = &pass->model;
    const struct ptrail_window *window = model->walk.window;
    const struct ptrail_visitor *visitor = &model->visitor;
    model->place = (struct ptrail_window_place){.window = window};
    for (; model->place.mark < window->mark_count; model->place.mark++) {
        const struct ptrail_mark *mark = &window->marks[model->place.mark];
        PTRAIL_TRY(take_blocks_in_range(pass, mark->block_index));
        if (model->walk.stop)
            return NULL;
        PTRAIL_TRY(ptrail_stack_model_mark(model, mark));
        if (visitor->mark)
            PTRAIL_TRY(visitor->mark(visitor->context, ptrail_stack_model_walk(model), mark));
        model->walk.id += ptrail_mark_is_item(mark);
    }
    return take_blocks_in_range(pass, window->block_count);
}

static struct ptrail_error *add_checkpoint(struct pass *pass, size_t window_index) {
    struct ptrail_stack_model *model = &pass->model;
    struct ptrail_checkpoint *checkpoint =
        ptrail_arena_allocate(&model->pool->arena, sizeof *checkpoint);
    if (!checkpoint || !PTRAIL_RESERVE(&pass->past->checkpoints, 1) ||
        !ptrail_stack_model_state_copy(&model->state, &checkpoint->state))
        return ptrail_out_of_memory();
    checkpoint->first_id = model->walk.id;
    checkpoint->instructions = model->walk.instructions;
    checkpoint->window_index = window_index;
    checkpoint->least_depth = checkpoint->greatest_depth = model->state.stack.depth;
    pass->past->checkpoints.items[pass->past->checkpoints.count++] = checkpoint;
    return NULL;
}

static void open_checkpoint(struct pass *pass, size_t index) {
    pass->checkpoint_index = index;
    pass->checkpoint = pass->past->checkpoints.items[index];
    pass->model.saw_unusual = pass->model.lost_depth = false;
}

static void close_checkpoint(struct pass *pass) {
    struct ptrail_checkpoint *checkpoint = pass->checkpoint;
    checkpoint->end_id = pass->model.walk.id;
    checkpoint->has_instructions = pass->model.walk.instructions > checkpoint->instructions;
    checkpoint->has_unusual = pass->model.saw_unusual;
    checkpoint->loses_depth = pass->model.lost_depth;
    pass->model.walk.stop |= checkpoint->end_id > pass->summary_id;
}

/* Begins the next checkpoint interval, if one is due before this window. */
static struct ptrail_error *pass_checkpoint(struct pass *pass, size_t window_index) {
    const struct ptrail_stack_model *model = &pass->model;
    uint64_t items = ptrail_window_item_count(model->walk.window);
    /* Each checkpoint has its own list of suspended stacks, so many of those call for fewer. */
    uint64_t length = PTRAIL_MAX(items / MOST_CHECKPOINTS * (1 + model->state.suspended.count / 32),
                                 LEAST_CHECKPOINT_ITEMS);
    if (model->walk.id - pass->checkpoint->first_id < length)
        return NULL;
    if (pass->checkpoint_index + 1 == pass->past->checkpoints.count)
        PTRAIL_TRY(add_checkpoint(pass, window_index));
    close_checkpoint(pass);
    open_checkpoint(pass, pass->checkpoint_index + 1);
    return NULL;
}

static struct ptrail_error *take_windows(struct pass *pass) {
    struct ptrail_stack_model *model = &pass->model;
    struct ptrail_window *window = model->walk.window;
    const struct ptrail_progress *progress =
        ptrail_trace_progress(ptrail_thread_trace(model->thread));
    uint64_t items = ptrail_window_item_count(window);
    for (size_t index = pass->checkpoint->window_index;
         index < ptrail_window_count(window) && !model->walk.stop; index++) {
        PTRAIL_TRY(pass_checkpoint(pass, index));
        if (model->walk.stop)
            break;
        PTRAIL_TRY(ptrail_progress_report(progress, "Following calls", model->walk.id, items));
        PTRAIL_TRY(ptrail_window_load(window, index));
        PTRAIL_TRY(take_window(pass));
    }
    if (model->walk.id == items) {
        close_checkpoint(pass);
        pass->past->is_complete = true;
    }
    return ptrail_stack_model_dismiss(model, PTRAIL_EXIT_OPEN);
}

static struct ptrail_error *walk_from_checkpoint(struct pass *pass) {
    struct ptrail_stack_model *model = &pass->model;
    if (!ptrail_window_item_count(model->walk.window)) {
        pass->past->is_complete = true;
        return NULL;
    }
    if (!pass->past->checkpoints.count)
        PTRAIL_TRY(add_checkpoint(pass, 0));
    open_checkpoint(pass, ptrail_checkpoint_index(pass->past, pass->first_id));
    if (!ptrail_stack_model_state_copy(&pass->checkpoint->state, &model->state))
        return ptrail_out_of_memory();
    model->walk.id = pass->checkpoint->first_id;
    model->walk.instructions = pass->checkpoint->instructions;
    return take_windows(pass);
}

static struct ptrail_error *walk(struct ptrail_history *history, struct ptrail_thread *thread,
                                 const struct ptrail_walk_options *options,
                                 const struct ptrail_visitor *visitor, uint64_t summary_id) {
    struct ptrail_thread_history *past = ptrail_thread_history(history, thread);
    struct pass pass = {
        .model = {.hindsight = options->hindsight,
                  .functions = ptrail_history_functions(history),
                  .pool = &past->pool,
                  .origins = &past->origins,
                  .thread = thread},
        .past = past,
        .first_id = options->first_id,
        .end_id = options->end_id ? options->end_id : PTRAIL_NO_ID,
        .waiting_visitor = visitor,
        .summary_id = summary_id,
    };
    struct ptrail_stack_model *model = &pass.model;
    PTRAIL_TRY(ptrail_window_create(thread, options->timed, &model->walk.window));
    struct ptrail_error *error = walk_from_checkpoint(&pass);
    ptrail_stack_model_state_deinit(&model->state, model->pool);
    free(model->scratch.items);
    ptrail_window_destroy(model->spare);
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
        PTRAIL_TRY(walk(history, thread, &(struct ptrail_walk_options){.first_id = PTRAIL_NO_ID},
                        &(struct ptrail_visitor){0}, id));
    *checkpoint = summarised(past, id);
    return NULL;
}

struct ptrail_error *ptrail_walk_thread(struct ptrail_history *history,
                                        struct ptrail_thread *thread,
                                        const struct ptrail_walk_options *options,
                                        const struct ptrail_visitor *visitor) {
    const struct ptrail_checkpoint *last;
    if (options->hindsight)
        PTRAIL_TRY(ptrail_checkpoint_at(history, thread, PTRAIL_NO_ID, &last));
    return walk(history, thread, options, visitor, PTRAIL_NO_ID);
}
