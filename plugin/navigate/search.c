#include "navigate/search.h"

#include "stack/checkpoint.h"

#include <stdlib.h>

enum { MARKS_AFTER_BRANCH = 8 }; /* more than come between a branch and the news of its target */

static int compare_points(const void *one, const void *other) {
    const struct ptrail_point *a = one, *b = other;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->tag > b->tag) - (a->tag < b->tag);
}

void ptrail_sort_points(struct ptrail_point *points, size_t count) {
    if (count)
        qsort(points, count, sizeof *points, compare_points);
}

void ptrail_search_deinit(struct ptrail_search *search) {
    ptrail_point_search_deinit(&search->point_search);
    free(search->points.items);
    free(search->events.items);
}

static void put_nearest_last(const struct ptrail_search *search, struct ptrail_hits *hits) {
    for (size_t i = 0; search->query.forwards && i < hits->count / 2; i++) {
        struct ptrail_hit hit = hits->items[i];
        hits->items[i] = hits->items[hits->count - 1 - i];
        hits->items[hits->count - 1 - i] = hit;
    }
}

struct event_walk {
    struct ptrail_hits *hits;
    uint64_t first_id, end_id;
};

static struct ptrail_error *add_event(struct event_walk *walk, struct ptrail_hit hit) {
    struct ptrail_hits *hits = walk->hits;
    if (hit.id < walk->first_id || hit.id >= walk->end_id)
        return NULL;
    hits->count -= hits->count && hits->items[hits->count - 1].id == hit.id;
    return PTRAIL_PUSH(hits, hit) ? NULL : ptrail_out_of_memory();
}

static struct ptrail_error *visit_mark(void *context, struct ptrail_walk *walk,
                                       const struct ptrail_mark *mark) {
    (void)walk;
    if (mark->kind != PTRAIL_MARK_ERROR)
        return NULL;
    return add_event(context, (struct ptrail_hit){mark->id, .is_error = true});
}

static struct ptrail_error *visit_unusual(void *context, struct ptrail_walk *walk,
                                          const struct ptrail_unusual_event *unusual) {
    (void)walk;
    return add_event(context,
                     (struct ptrail_hit){unusual->id, unusual->space, .unusual = *unusual});
}

/* Finds the events of the next group. `*goes_on` tells whether there was one. */
static struct ptrail_error *search_group(struct ptrail_search *search, bool *goes_on) {
    const struct ptrail_query *query = &search->query;
    struct ptrail_thread_history *past = ptrail_thread_history(search->history, search->thread);
    struct event_walk walk = {&search->events,
                              query->first_id + (query->forwards ? search->passed_items : 0),
                              query->end_id - (query->forwards ? 0 : search->passed_items)};
    const struct ptrail_checkpoint *group = NULL, *next;
    if (walk.first_id < walk.end_id)
        PTRAIL_TRY(
            ptrail_checkpoint_at(past, query->forwards ? walk.first_id : walk.end_id - 1, &group));
    if (!(*goes_on = group && group->end_id > walk.first_id))
        return NULL;
    walk.first_id = PTRAIL_MAX(walk.first_id, group->first_id);
    walk.end_id = PTRAIL_MIN(walk.end_id, group->end_id);
    search->passed_items =
        query->forwards ? walk.end_id - query->first_id : query->end_id - walk.first_id;
    /* A branch to nowhere shows only in the marks after it, which may begin the next group. */
    PTRAIL_TRY(ptrail_checkpoint_at(past, group->end_id, &next));
    if (!(query->errors && group->summary.loses_depth) &&
        !(query->unusual_events && (group->summary.has_unusual || next->summary.has_unusual)))
        return NULL;
    struct ptrail_walk_options options = {group->first_id, next->end_id, .skips_calls = true};
    if (group->digest->is_abandoned)
        options.first_id = walk.first_id;
    if (group->digest->is_abandoned || next->digest->is_abandoned)
        options.end_id = walk.end_id + MARKS_AFTER_BRANCH;
    struct ptrail_visitor visitor = {&walk, .mark = query->errors ? visit_mark : NULL,
                                     .unusual = query->unusual_events ? visit_unusual : NULL};
    PTRAIL_TRY(ptrail_walk_thread(search->history, search->thread, &options, &visitor));
    put_nearest_last(search, &search->events);
    return NULL;
}

static const struct ptrail_hit *nearest(const struct ptrail_hits *hits) {
    return hits->count ? &hits->items[hits->count - 1] : NULL;
}

struct ptrail_error *ptrail_search_next(struct ptrail_search *search,
                                        const struct ptrail_hit **hit) {
    const struct ptrail_query *query = &search->query;
    for (bool goes_on = query->unusual_events || query->errors; goes_on && !search->events.count;)
        PTRAIL_TRY(search_group(search, &goes_on));
    const struct ptrail_hit *event = nearest(&search->events);
    if (query->point_count && !search->points.count) {
        uint64_t edge_id = query->forwards ? query->end_id - 1 : query->first_id;
        PTRAIL_TRY(ptrail_point_search_next(&search->point_search, search->history, search->thread,
                                            query, event ? event->id : edge_id, &search->points));
        put_nearest_last(search, &search->points);
    }
    const struct ptrail_hit *point = nearest(&search->points);
    bool takes_event =
        event && (!point || point->id == event->id || (event->id < point->id) == query->forwards);
    *hit = takes_event ? event : point;
    search->events.count -= takes_event;
    search->points.count -= point && point->id == (*hit)->id;
    return NULL;
}
