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
    free(search->hits.items);
    free(search->block_list.items);
    ptrail_map_deinit(&search->blocks);
}

/* Which of the block's instructions `point` is, or -1. */
static int instruction_at(const struct ptrail_block *block, const struct ptrail_point *point) {
    const struct ptrail_mapping *mapping = ptrail_space_find(block->space, point->address);
    if (point->module && (!mapping || mapping->module != point->module))
        return -1;
    unsigned index = ptrail_block_find(block, point->address);
    return index < block->count ? (int)index : -1;
}

static const struct ptrail_point *first_point_in(const struct ptrail_query *query,
                                                 const struct ptrail_block *block) {
    size_t i = PTRAIL_COUNT_UP_TO(query->points, query->point_count, address, block->address - 1);
    for (; i < query->point_count && query->points[i].address < ptrail_block_end(block); i++)
        if (instruction_at(block, &query->points[i]) >= 0)
            return &query->points[i];
    return NULL;
}

/* Every block of a checkpoint interval that has a summary is known, so those tell where to
 * look. */
static struct ptrail_error *check_new_blocks(struct ptrail_search *search) {
    const struct ptrail_effects *effects = ptrail_history_effects(search->history);
    for (; search->query.point_count && search->blocks_checked < effects->blocks.count;
         search->blocks_checked++) {
        const struct ptrail_block *block = effects->blocks.items[search->blocks_checked];
        const struct ptrail_point *point = first_point_in(&search->query, block);
        if (point && !(ptrail_map_put(&search->blocks, block->index, (void *)point) &&
                       PTRAIL_PUSH(&search->block_list, block)))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static bool may_hit(const struct ptrail_search *search,
                    const struct ptrail_checkpoint *checkpoint) {
    const struct ptrail_known_block *known =
        ptrail_history_effects(search->history)->by_index.items;
    for (size_t i = 0; i < search->block_list.count; i++) {
        const struct ptrail_block *block = search->block_list.items[i];
        if (ptrail_checkpoint_may_run(checkpoint, block, known[block->index].function))
            return true;
    }
    return (search->query.unusual_events && checkpoint->has_unusual) ||
           (search->query.errors && checkpoint->loses_depth);
}

static struct ptrail_error *add_hit(struct ptrail_search *search, struct ptrail_hit hit) {
    if (hit.id < search->query.first_id || hit.id >= search->query.end_id)
        return NULL;
    struct ptrail_hit *last =
        search->hits.count ? &search->hits.items[search->hits.count - 1] : NULL;
    if (!last || last->id != hit.id)
        return PTRAIL_PUSH(&search->hits, hit) ? NULL : ptrail_out_of_memory();
    if (!hit.point)
        *last = hit;
    return NULL;
}

static struct ptrail_error *add_points(struct ptrail_search *search, const struct ptrail_frame *top,
                                       const struct ptrail_block *block, uint64_t id,
                                       const struct ptrail_point *point) {
    const struct ptrail_point *end = search->query.points + search->query.point_count;
    for (; point < end && point->address < ptrail_block_end(block); point++) {
        int index = instruction_at(block, point);
        bool is_loop =
            point->is_entry && top->function->address == point->address && top->entered_id != id;
        if (index >= 0 && !is_loop)
            PTRAIL_TRY(
                add_hit(search, (struct ptrail_hit){id + (unsigned)index, block->space, point}));
    }
    return NULL;
}

static struct ptrail_error *visit_run(void *context, struct ptrail_walk *walk,
                                      const struct ptrail_block *const *blocks, size_t count) {
    struct ptrail_search *search = context;
    uint64_t id = walk->id;
    for (size_t i = 0; i < count; id += blocks[i++]->count) {
        const struct ptrail_point *point = ptrail_map_get(&search->blocks, blocks[i]->index);
        if (point)
            PTRAIL_TRY(add_points(search, ptrail_walk_stack(walk)->top, blocks[i], id, point));
    }
    return NULL;
}

static struct ptrail_error *visit_mark(void *context, struct ptrail_walk *walk,
                                       const struct ptrail_mark *mark) {
    (void)walk;
    if (mark->kind != PTRAIL_MARK_ERROR)
        return NULL;
    return add_hit(context, (struct ptrail_hit){mark->id, .is_error = true});
}

static struct ptrail_error *visit_unusual(void *context, struct ptrail_walk *walk,
                                          const struct ptrail_unusual_event *unusual) {
    (void)walk;
    return add_hit(context, (struct ptrail_hit){unusual->id, unusual->space, .unusual = *unusual});
}

/* Finds the hits of the next checkpoint interval, and takes that out of the query's range. */
static struct ptrail_error *search_checkpoint(struct ptrail_search *search) {
    struct ptrail_query *query = &search->query;
    const struct ptrail_checkpoint *checkpoint, *next;
    uint64_t id = query->forwards ? query->first_id : query->end_id - 1;
    PTRAIL_TRY(ptrail_checkpoint_at(search->history, search->thread, id, &checkpoint));
    search->hits.count = search->taken = 0;
    if (!checkpoint || checkpoint->end_id <= query->first_id) {
        query->end_id = query->first_id;
        return NULL;
    }
    /* A branch to nowhere shows only in the marks after it, which may begin the next checkpoint
     * interval. */
    next = checkpoint;
    if (query->unusual_events)
        PTRAIL_TRY(
            ptrail_checkpoint_at(search->history, search->thread, checkpoint->end_id, &next));
    PTRAIL_TRY(check_new_blocks(search));
    struct ptrail_query whole = *query;
    query->first_id = PTRAIL_MAX(query->first_id, checkpoint->first_id);
    query->end_id = PTRAIL_MIN(query->end_id, checkpoint->end_id);
    struct ptrail_walk_options options = {query->first_id, query->end_id + MARKS_AFTER_BRANCH};
    struct ptrail_visitor visitor = {search, .run = search->blocks.count ? visit_run : NULL,
                                     .mark = query->errors ? visit_mark : NULL,
                                     .unusual = query->unusual_events ? visit_unusual : NULL};
    if (may_hit(search, checkpoint) || (query->unusual_events && next->has_unusual))
        PTRAIL_TRY(ptrail_walk_thread(search->history, search->thread, &options, &visitor));
    if (query->forwards)
        whole.first_id = query->end_id;
    else
        whole.end_id = query->first_id;
    *query = whole;
    return NULL;
}

struct ptrail_error *ptrail_search_next(struct ptrail_search *search,
                                        const struct ptrail_hit **hit) {
    while (search->taken == search->hits.count && search->query.first_id < search->query.end_id)
        PTRAIL_TRY(search_checkpoint(search));
    *hit = NULL;
    if (search->taken < search->hits.count) {
        size_t taken = search->taken++;
        *hit = &search->hits.items[search->query.forwards ? taken : search->hits.count - 1 - taken];
    }
    return NULL;
}
