#include "trace/item_times.h"

#include <math.h>
#include <stdlib.h>

struct builder {
    struct ptrail_item_times *item_times;
    const struct ptrail_window *window;
    const struct ptrail_clock *clock;
    uint64_t origin_ns;
    double ns_per_tick;
    size_t next_mark, next_anchor;
};

/* A switch can be recorded before the first PSB; such times show as 0. */
double ptrail_ns_since(const struct ptrail_clock *clock, uint64_t origin_ns, uint64_t tsc) {
    int64_t elapsed = (int64_t)(ptrail_clock_to_ns(clock, tsc) - origin_ns);
    return elapsed > 0 ? (double)elapsed : 0;
}

/* The id after the last stop among the items from `first` up to `end`: `end` if none of them is an
 * instruction, and 0 if tracing ran throughout. */
static uint64_t find_restart(struct builder *builder, uint64_t first, uint64_t end) {
    const struct ptrail_window *window = builder->window;
    uint64_t restart = 0, events = 0;
    for (; builder->next_mark < window->mark_count; builder->next_mark++) {
        const struct ptrail_mark *mark = &window->marks[builder->next_mark];
        if (mark->id >= end)
            break;
        if (mark->id < first || !ptrail_mark_is_item(mark))
            continue;
        events++;
        if (mark->kind != PTRAIL_EVENT_CLOCK_TICK && mark->kind != PTRAIL_EVENT_SYNC_POINT)
            restart = mark->id + 1;
    }
    return events == end - first ? end : restart;
}

static bool is_local(const struct ptrail_window *window, struct ptrail_anchor from,
                     struct ptrail_anchor to) {
    return from.id >= window->first_id && to.id <= window->end_id;
}

/* The TSC of `to` is UINT64_MAX at the end of the thread. */
static bool add_range(struct builder *builder, struct ptrail_anchor from, struct ptrail_anchor to) {
    struct ptrail_item_times *item_times = builder->item_times;
    double start = ptrail_ns_since(builder->clock, builder->origin_ns, from.tsc);
    double end = to.tsc == UINT64_MAX
                     ? INFINITY
                     : fmax(ptrail_ns_since(builder->clock, builder->origin_ns, to.tsc), start);
    double even = (end - start) / (double)(to.id - from.id);
    /* Other windows see only their part of a longer range, and all must agree on it. */
    uint64_t restart = is_local(builder->window, from, to) && to.tsc != UINT64_MAX
                           ? find_restart(builder, from.id, to.id)
                           : to.id;
    struct ptrail_time_range range = {
        from.id, {start, start, end}, restart ? fmin(even, builder->ns_per_tick) : even};
    if (!PTRAIL_PUSH(&item_times->ranges, range))
        return false;
    if (!restart || restart == to.id)
        return true;
    range.first_id = restart;
    range.time.ns = fmax(end - (double)(to.id - restart) * range.ns_per_item, start);
    return PTRAIL_PUSH(&item_times->ranges, range);
}

/* The window's finer anchors divide the range between two of the thread's readings. */
static bool add_ranges(struct builder *builder, struct ptrail_anchor from,
                       struct ptrail_anchor to) {
    const struct ptrail_item_times *item_times = builder->item_times;
    bool uses_anchors = is_local(builder->window, from, to);
    for (; builder->next_anchor < item_times->anchors.count; builder->next_anchor++) {
        struct ptrail_anchor anchor = item_times->anchors.items[builder->next_anchor];
        if (anchor.id >= to.id)
            break;
        if (!uses_anchors || anchor.id <= from.id || anchor.tsc <= from.tsc || anchor.tsc > to.tsc)
            continue;
        if (!add_range(builder, from, anchor))
            return false;
        from = anchor;
    }
    return add_range(builder, from, to);
}

struct ptrail_error *ptrail_item_times_build(struct ptrail_item_times *item_times,
                                             const struct ptrail_window *window,
                                             const struct ptrail_index *index,
                                             const struct ptrail_clock *clock,
                                             uint64_t origin_tsc) {
    struct builder builder = {item_times, window, clock, ptrail_clock_to_ns(clock, origin_tsc),
                              ldexp(clock->time_mult, -clock->time_shift)};
    const struct ptrail_anchor *readings = index->readings.items;
    const struct ptrail_anchor end = {index->statistics.items, UINT64_MAX};
    size_t count = index->readings.count;
    size_t begun = PTRAIL_COUNT_UP_TO(readings, count, id, window->first_id);
    item_times->ranges.count = item_times->last_used = 0;
    for (size_t i = begun ? begun - 1 : 0; i < count && readings[i].id < window->end_id; i++)
        if (!add_ranges(&builder, readings[i], i + 1 < count ? readings[i + 1] : end))
            return ptrail_out_of_memory();
    return NULL;
}

bool ptrail_item_times_time(struct ptrail_item_times *item_times, uint64_t id,
                            struct ptrail_time *time) {
    enum { NEARBY = 8 };
    const struct ptrail_time_range *ranges = item_times->ranges.items;
    size_t count = item_times->ranges.count, index = item_times->last_used;
    if (!count || id < ranges[0].first_id)
        return false;
    if (id < ranges[index].first_id ||
        (index + NEARBY < count && ranges[index + NEARBY].first_id <= id))
        index = PTRAIL_COUNT_UP_TO(ranges, count, first_id, id) - 1;
    while (index + 1 < count && ranges[index + 1].first_id <= id)
        index++;
    item_times->last_used = index;
    *time = ranges[index].time;
    time->ns += (double)(id - ranges[index].first_id) * ranges[index].ns_per_item;
    time->ns = PTRAIL_MIN(time->ns, time->latest_ns);
    return true;
}

void ptrail_item_times_deinit(struct ptrail_item_times *item_times) {
    free(item_times->anchors.items);
    free(item_times->ranges.items);
    *item_times = (struct ptrail_item_times){0};
}
