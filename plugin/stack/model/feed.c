#include "stack/model/feed.h"

static void summarise(struct ptrail_stack_summary *summary,
                      const struct ptrail_stack_model_state *state, bool has_calls) {
    int64_t depth = state->stack.depth;
    summary->greatest_depth = PTRAIL_MAX(summary->greatest_depth, depth + has_calls);
    if (depth > summary->least_depth)
        return;
    if (depth < summary->least_depth || !summary->outer_function) {
        summary->least_depth = depth;
        summary->outer_function = state->previous.function;
        summary->has_more_outer_functions = false;
    }
    summary->has_more_outer_functions |= summary->outer_function != state->previous.function;
}

/* Takes the blocks up to `end`, among which is no mark. Most blocks stay in their function and end
 * in no call or return, and the inner loop only counts those. */
static struct ptrail_error *take_blocks(struct ptrail_feed *feed, size_t end) {
    struct ptrail_stack_model *model = &feed->model;
    struct ptrail_stack_model_state *state = &model->state;
    struct ptrail_walk_place *place = &model->future.place;
    const struct ptrail_visitor *visitor = &model->visitor;
    const struct ptrail_block *const *blocks = place->window->blocks;
    while (place->index < end && !model->walk.stop) {
        size_t first = place->index, next = first + 1;
        struct ptrail_leg leg;
        PTRAIL_TRY(ptrail_leg_of_block(model->effects, blocks[first], &leg));
        PTRAIL_TRY(ptrail_stack_model_arrive(model, &leg));
        const struct ptrail_known_block *table = model->effects->by_index.items;
        size_t known = model->effects->by_index.count;
        const struct ptrail_effect *effect = &table[blocks[first]->index].effect;
        uint64_t count = blocks[first]->count;
        for (; next < end && effect->kind == PTRAIL_EFFECT_NONE && !effect->loads_stack; next++) {
            const struct ptrail_block *block = blocks[next];
            if (block->index >= known || table[block->index].function != leg.function)
                break;
            effect = &table[block->index].effect;
            count += block->count;
        }
        const struct ptrail_block *last = blocks[next - 1];
        state->previous = (struct ptrail_leg){
            leg.address, ptrail_block_last(last), ptrail_block_end(last), last->space, leg.function,
            *effect};
        state->previous_id = model->walk.id + count - 1;
        place->index = next;
        if (feed->summary)
            summarise(feed->summary, state, false);
        if (visitor->run)
            PTRAIL_TRY(visitor->run(visitor->context, ptrail_stack_model_walk(model),
                                    blocks + first, next - first));
        model->walk.instructions += count;
        model->walk.id += count;
    }
    return NULL;
}

static struct ptrail_error *begin_visit(struct ptrail_feed *feed) {
    feed->model.visitor = *feed->waiting_visitor;
    feed->waiting_visitor = NULL;
    return ptrail_stack_model_announce(&feed->model, NULL);
}

/* The first block up to `end` that holds `id` or comes after it. */
static size_t block_holding(const struct ptrail_stack_model *model, size_t end, uint64_t id) {
    const struct ptrail_window *window = model->future.place.window;
    if (window->end_id <= id)
        return end;
    size_t index = model->future.place.index;
    for (uint64_t next_id = model->walk.id; index < end; index++)
        if ((next_id += window->blocks[index]->count) > id)
            break;
    return index;
}

static struct ptrail_error *take_blocks_in_range(struct ptrail_feed *feed, size_t end) {
    struct ptrail_stack_model *model = &feed->model;
    if (feed->waiting_visitor) {
        PTRAIL_TRY(take_blocks(feed, block_holding(model, end, feed->first_id)));
        if (model->walk.id < feed->first_id && model->future.place.index == end)
            return NULL;
        if (model->walk.id < model->future.place.window->end_id)
            PTRAIL_TRY(begin_visit(feed));
    }
    if (model->walk.id < feed->end_id) {
        size_t last = block_holding(model, end, feed->end_id - 1);
        PTRAIL_TRY(take_blocks(feed, PTRAIL_MIN(last + 1, end)));
    }
    model->walk.stop |= model->walk.id >= feed->end_id;
    return NULL;
}

static struct ptrail_error *take_mark(struct ptrail_stack_model *model,
                                      const struct ptrail_mark *mark) {
    const struct ptrail_visitor *visitor = &model->visitor;
    PTRAIL_TRY(ptrail_stack_model_mark(model, mark));
    if (visitor->mark)
        PTRAIL_TRY(visitor->mark(visitor->context, ptrail_stack_model_walk(model), mark));
    model->walk.id += ptrail_mark_is_item(mark);
    return NULL;
}

struct ptrail_error *ptrail_feed_window(struct ptrail_feed *feed, size_t index) {
    struct ptrail_stack_model *model = &feed->model;
    struct ptrail_walk_place *place = &model->future.place;
    const struct ptrail_window *window = model->walk.window;
    PTRAIL_TRY(ptrail_window_load(model->walk.window, index));
    *place = (struct ptrail_walk_place){.window = window, .end_window = index + 1};
    for (; place->mark < window->mark_count; place->mark++) {
        PTRAIL_TRY(take_blocks_in_range(feed, window->marks[place->mark].block_index));
        if (model->walk.stop)
            return NULL;
        PTRAIL_TRY(take_mark(model, &window->marks[place->mark]));
    }
    return take_blocks_in_range(feed, window->block_count);
}

static struct ptrail_error *take_leg(struct ptrail_feed *feed,
                                     const struct ptrail_digest_entry *entry,
                                     struct ptrail_skip skip) {
    struct ptrail_stack_model *model = &feed->model;
    const struct ptrail_visitor *visitor = &model->visitor;
    struct ptrail_leg leg;
    PTRAIL_TRY(ptrail_digest_leg(entry, model->effects, &leg));
    PTRAIL_TRY(ptrail_stack_model_arrive(model, &leg));
    model->state.previous = leg;
    model->state.previous_id = skip.group_id + entry->last_id;
    if (feed->summary)
        summarise(feed->summary, &model->state, entry->has_calls);
    if (entry->has_calls && visitor->skip)
        PTRAIL_TRY(visitor->skip(visitor->context, ptrail_stack_model_walk(model), skip));
    model->walk.instructions += entry->instructions;
    model->walk.id = model->state.previous_id + 1;
    return NULL;
}

struct ptrail_error *ptrail_feed_digest(struct ptrail_feed *feed,
                                        const struct ptrail_digest *digest, size_t end_window) {
    struct ptrail_stack_model *model = &feed->model;
    struct ptrail_walk_place *place = &model->future.place;
    struct ptrail_skip skip = {model->walk.id};
    *place = (struct ptrail_walk_place){.digest = digest, skip.group_id, .end_window = end_window};
    if (feed->waiting_visitor)
        PTRAIL_TRY(begin_visit(feed));
    for (; place->index < digest->entry_count; place->index++) {
        if (model->walk.stop)
            return NULL;
        const struct ptrail_digest_entry *entry = &digest->entries[place->index];
        struct ptrail_mark mark = ptrail_digest_mark(entry, skip.group_id);
        model->walk.id = skip.group_id + entry->id;
        skip.first = skip.end;
        skip.end += entry->instructions;
        PTRAIL_TRY(entry->instructions ? take_leg(feed, entry, skip) : take_mark(model, &mark));
    }
    model->walk.id = skip.group_id + digest->items;
    return NULL;
}
