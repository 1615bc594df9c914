#include "analysis/inline_ranges.h"
#include "base/array.h"

#include <stdlib.h>

struct builder {
    struct ptrail_inline_ranges ranges;
    struct ptrail_segment_sink sink;
    PTRAIL_ARRAY(struct ptrail_tree_level) levels;
    PTRAIL_ARRAY(size_t) call_levels; /* where each open call is in `levels` */
    struct ptrail_segment_bookmark *bookmark;
    uint64_t first_id; /* at which the bookmark stood */
    size_t tail_calls; /* how many of the open calls were entered by one */
    size_t gaps;
    size_t floor, kept; /* in `levels`: the present tree's root, and as in a segment */

    struct ptrail_call_segment segment;
    bool is_open, is_in_gap, is_stopped;
    struct ptrail_cost start;
};

static struct ptrail_error *end_segment(struct builder *builder, struct ptrail_calls *calls) {
    if (!builder->is_open || builder->is_stopped)
        return NULL;
    builder->is_open = false;
    builder->segment.cost = ptrail_cost_less(calls->now, builder->start);
    builder->start = calls->now;
    if (builder->segment.first_id < builder->first_id)
        return NULL;
    PTRAIL_TRY(builder->sink.take(builder->sink.context, &builder->segment, &builder->is_stopped));
    calls->walk->stop |= builder->is_stopped;
    return NULL;
}

/* A walk that begins here would not see the calls that have left by tail calls. */
static void move_bookmark(struct builder *builder) {
    struct ptrail_segment_bookmark *bookmark = builder->bookmark;
    if (builder->tail_calls || builder->is_stopped ||
        builder->segment.first_id <= builder->first_id)
        return;
    bookmark->id = builder->segment.first_id;
    bookmark->gaps = builder->gaps;
    bookmark->floor = builder->floor;
    bookmark->kept = builder->kept;
    builder->segment.is_bookmarked = true;
}

static void begin_segment(struct builder *builder, uint64_t id) {
    if (id && id == builder->first_id) {
        builder->floor = builder->bookmark->floor;
        builder->kept = builder->bookmark->kept;
    } else if (builder->is_in_gap || builder->kept <= builder->floor) {
        size_t gaps = builder->gaps;
        size_t root = gaps < builder->bookmark->fewest_calls.count
                          ? builder->bookmark->fewest_calls.items[gaps]
                          : 1;
        builder->kept = builder->floor = builder->call_levels.items[root - 1];
    }
    builder->segment =
        (struct ptrail_call_segment){.first_id = id,
                                     .levels = builder->levels.items + builder->floor,
                                     .depth = builder->levels.count - builder->floor,
                                     .kept = builder->kept - builder->floor};
    move_bookmark(builder);
    builder->kept = builder->levels.count;
    builder->is_open = true;
    builder->is_in_gap = false;
}

static void drop_levels(struct builder *builder, size_t count) {
    builder->levels.count = count;
    builder->kept = PTRAIL_MIN(builder->kept, count);
}

/* Begins a segment with `range`, in the inlined calls that hold it. */
static struct ptrail_error *move_to(struct builder *builder, struct ptrail_calls *calls,
                                    struct ptrail_inline_range *range, uint64_t id) {
    PTRAIL_TRY(end_segment(builder, calls));
    if (!PTRAIL_RESERVE(&builder->levels, range->inlined_count))
        return ptrail_out_of_memory();
    struct ptrail_tree_level *levels = builder->levels.items;
    size_t first = builder->call_levels.items[builder->call_levels.count - 1] + 1, same = 0;
    while (same < range->inlined_count && first + same < builder->levels.count &&
           levels[first + same].inlined->key == range->inlined[same].key)
        same++;
    drop_levels(builder, first + same);
    for (size_t i = same; i < range->inlined_count; i++)
        levels[builder->levels.count++] =
            (struct ptrail_tree_level){range->function, &range->inlined[i]};
    begin_segment(builder, id);
    builder->segment.first = range;
    return NULL;
}

static void extend_segment(struct builder *builder, uint64_t id,
                           const struct ptrail_block *const *blocks, size_t count) {
    for (size_t i = 0; i < count; i++)
        id += blocks[i]->count;
    builder->segment.last_id = id - 1;
}

static struct ptrail_error *run_each_range(struct builder *builder, struct ptrail_calls *calls,
                                           uint64_t id, const struct ptrail_block *const *blocks,
                                           size_t count) {
    struct ptrail_call_segment *segment = &builder->segment;

    for (size_t i = 0; i < count && !builder->is_stopped; i++) {
        struct ptrail_inline_range *range = NULL;
        PTRAIL_TRY(ptrail_inline_ranges_of(&builder->ranges, blocks[i], &range));
        for (; range; range = range->next) {
            const struct ptrail_inline_range *last = builder->is_open ? segment->last : NULL;
            if (!last || last->key != range->key || last->function != range->function)
                PTRAIL_TRY(move_to(builder, calls, range, id));
            id += range->instructions;
            segment->last = range;
            segment->last_id = id - 1;
        }
    }
    return NULL;
}

/* In a function with no inlined calls, only the two ends of a run matter. */
static struct ptrail_error *run_ranges(void *context, struct ptrail_calls *calls,
                                       const struct ptrail_block *const *blocks, size_t count) {
    struct builder *builder = context;
    PTRAIL_TRY(run_each_range(builder, calls, calls->walk->id, blocks, 1));
    struct ptrail_call_segment *segment = &builder->segment;
    struct ptrail_inline_range *last = NULL;
    if (count == 1 || builder->is_stopped)
        return NULL;
    if (!segment->last->has_source)
        PTRAIL_TRY(ptrail_inline_ranges_of(&builder->ranges, blocks[count - 1], &last));
    if (!last || last->function != segment->last->function)
        return run_each_range(builder, calls, segment->last_id + 1, blocks + 1, count - 1);
    segment->last = last;
    extend_segment(builder, segment->last_id + 1, blocks + 1, count - 1);
    return NULL;
}

static struct ptrail_error *run_blocks(void *context, struct ptrail_calls *calls,
                                       const struct ptrail_block *const *blocks, size_t count) {
    struct builder *builder = context;
    if (builder->is_in_gap)
        PTRAIL_TRY(end_segment(builder, calls));
    if (!builder->is_open)
        begin_segment(builder, calls->walk->id);
    extend_segment(builder, calls->walk->id, blocks, count);
    return NULL;
}

static struct ptrail_error *enter(void *context, struct ptrail_calls *calls) {
    struct builder *builder = context;
    const struct ptrail_open_call *call = ptrail_calls_top(calls);
    PTRAIL_TRY(end_segment(builder, calls));
    builder->start = calls->now;
    builder->tail_calls += call->entry == PTRAIL_ENTRY_TAIL_CALL;
    if (!PTRAIL_PUSH(&builder->call_levels, builder->levels.count) ||
        !PTRAIL_PUSH(&builder->levels,
                     (struct ptrail_tree_level){call->function, NULL, call->entry}))
        return ptrail_out_of_memory();
    return NULL;
}

static struct ptrail_error *leave(void *context, struct ptrail_calls *calls,
                                  enum ptrail_exit exit) {
    (void)exit;
    struct builder *builder = context;
    PTRAIL_TRY(end_segment(builder, calls));
    builder->tail_calls -= ptrail_calls_top(calls)->entry == PTRAIL_ENTRY_TAIL_CALL;
    drop_levels(builder, builder->call_levels.items[--builder->call_levels.count]);
    return NULL;
}

static struct ptrail_error *note_error(void *context, struct ptrail_calls *calls,
                                       const struct ptrail_mark *mark) {
    struct builder *builder = context;
    if (mark->kind != PTRAIL_MARK_ERROR || mark->id < builder->first_id)
        return NULL;
    if (!builder->is_in_gap || !builder->is_open) {
        PTRAIL_TRY(end_segment(builder, calls));
        builder->segment = (struct ptrail_call_segment){.first_id = mark->id};
    }
    builder->gaps++;
    builder->is_open = builder->is_in_gap = true;
    builder->segment.last_id = mark->id;
    return NULL;
}

static struct ptrail_error *note_depth(void *context, struct ptrail_calls *calls,
                                       const struct ptrail_block *const *blocks, size_t count) {
    (void)blocks, (void)count;
    struct builder *builder = context;
    if (!PTRAIL_REACH(&builder->bookmark->fewest_calls, builder->gaps))
        return ptrail_out_of_memory();
    size_t *fewest = &builder->bookmark->fewest_calls.items[builder->gaps];
    if (!*fewest || calls->open.count < *fewest)
        *fewest = calls->open.count;
    return NULL;
}

static struct ptrail_error *count_gap(void *context, struct ptrail_calls *calls,
                                      const struct ptrail_mark *mark) {
    (void)calls;
    ((struct builder *)context)->gaps += mark->kind == PTRAIL_MARK_ERROR;
    return NULL;
}

static struct ptrail_error *build(struct builder *builder, struct ptrail_history *history,
                                  struct ptrail_thread *thread,
                                  const struct ptrail_selection *selection) {
    uint64_t errors = 0;
    PTRAIL_TRY(ptrail_count_errors(thread, &errors));
    struct ptrail_call_visitor depths = {builder, .run = note_depth, .pause = count_gap};
    if (errors && !builder->first_id)
        PTRAIL_TRY(ptrail_walk_calls(history, thread, selection, &depths));
    builder->gaps = builder->bookmark->gaps;
    struct ptrail_selection rest = *selection;
    rest.walk.first_id = PTRAIL_MAX(rest.walk.first_id, builder->first_id);
    struct ptrail_call_visitor visitor = {
        builder, enter, leave, builder->ranges.source ? run_ranges : run_blocks, note_error};
    PTRAIL_TRY(ptrail_walk_calls(history, thread, &rest, &visitor));
    if (!builder->is_open || builder->is_stopped)
        return NULL;
    /* Errors, with no call around them. */
    return builder->sink.take(builder->sink.context, &builder->segment, &builder->is_stopped);
}

struct ptrail_error *ptrail_walk_segments(struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection,
                                          const struct ptrail_source_reader *source,
                                          struct ptrail_segment_bookmark *bookmark,
                                          struct ptrail_segment_sink sink) {
    struct builder builder = {{ptrail_history_effects(history), source},
                              sink,
                              .bookmark = bookmark,
                              .first_id = bookmark->id};
    struct ptrail_error *error = build(&builder, history, thread, selection);
    ptrail_inline_ranges_deinit(&builder.ranges);
    free(builder.levels.items);
    free(builder.call_levels.items);
    return error;
}
