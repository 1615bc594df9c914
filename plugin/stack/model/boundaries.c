#include "stack/model/boundaries.h"

#include <stdlib.h>

enum { FEW = 256 }; /* these take about a quarter as much memory as a group's packets */

static struct ptrail_boundary *allocate(struct ptrail_frame_pool *pool) {
    struct ptrail_boundary *boundary = pool->unused_boundaries;
    if (!boundary)
        return ptrail_arena_allocate(&pool->arena, sizeof *boundary);
    pool->unused_boundaries = boundary->successor;
    return boundary;
}

struct ptrail_boundary *ptrail_boundaries_find(struct ptrail_boundaries *boundaries,
                                               struct ptrail_frame_pool *pool, uint64_t key,
                                               const struct ptrail_boundary *model) {
    struct ptrail_boundary *boundary = ptrail_map_get(&boundaries->by_key, key);
    if (!boundary &&
        !((boundary = allocate(pool)) && ptrail_map_put(&boundaries->by_key, key, boundary)))
        return NULL;
    if (!boundary->frame.references) {
        *boundary = *model;
        boundary->frame.references = 1;
        ptrail_frame_retain(boundary->frame.caller);
    }
    return boundary;
}

/* Of a row of successors, only the last tells anything. */
static void skip_successors(struct ptrail_boundary *boundary) {
    struct ptrail_boundary *last = boundary;
    while (last->successor)
        last = last->successor;
    for (struct ptrail_boundary *next; (next = boundary->successor); boundary = next) {
        next->frame.references--;
        last->frame.references++;
        boundary->successor = last;
    }
}

struct sweep {
    struct ptrail_frame_pool *pool;
    PTRAIL_ARRAY(struct ptrail_boundary *) unused; /* it has room for all */
};

/* Like ptrail_frame_release(), but the last reference to a boundary may go too. */
static void release(struct sweep *sweep, struct ptrail_frame *frame) {
    while (frame && frame->function && frame->references == 1) {
        struct ptrail_frame *caller = frame->caller;
        frame->caller = NULL;
        ptrail_frame_release(sweep->pool, frame);
        frame = caller;
    }
    if (frame && --frame->references == 0)
        sweep->unused.items[sweep->unused.count++] = ptrail_as_boundary(frame);
}

static struct ptrail_boundary *in_use(const struct ptrail_map_slot *slot) {
    struct ptrail_boundary *boundary = slot->value;
    return boundary && boundary->frame.references ? boundary : NULL;
}

/* Leaves no references to those that only the map leads to. */
static void release_unused(struct sweep *sweep, struct ptrail_boundaries *boundaries) {
    const struct ptrail_map *map = &boundaries->by_key;
    const struct ptrail_map_slot *slot, *end = map->slots + map->capacity;
    for (slot = map->slots; slot < end; slot++)
        if (in_use(slot))
            skip_successors(slot->value);
    for (slot = map->slots; slot < end; slot++)
        release(sweep, (struct ptrail_frame *)in_use(slot));
    boundaries->is_thinned |= sweep->unused.count > 0;
    while (sweep->unused.count) {
        const struct ptrail_boundary *boundary = sweep->unused.items[--sweep->unused.count];
        release(sweep, boundary->frame.caller);
        release(sweep, boundary->revealed);
        release(sweep, (struct ptrail_frame *)boundary->successor);
    }
    for (slot = map->slots; slot < end; slot++)
        ptrail_frame_retain((struct ptrail_frame *)in_use(slot));
}

static bool shrink(struct ptrail_map *map, struct ptrail_frame_pool *pool) {
    const struct ptrail_map_slot *slot, *end = map->slots + map->capacity;
    struct ptrail_map kept = {0};
    for (slot = map->slots; slot < end; slot++) {
        if (in_use(slot) && !ptrail_map_put(&kept, slot->key, slot->value)) {
            ptrail_map_deinit(&kept);
            return false;
        }
    }
    for (slot = map->slots; slot < end; slot++) {
        struct ptrail_boundary *boundary = slot->value;
        if (boundary && !in_use(slot)) {
            boundary->successor = pool->unused_boundaries;
            pool->unused_boundaries = boundary;
        }
    }
    ptrail_map_deinit(map);
    *map = kept;
    return true;
}

bool ptrail_boundaries_thin(struct ptrail_boundaries *boundaries, struct ptrail_frame_pool *pool) {
    struct sweep sweep = {pool};
    if (boundaries->by_key.count <= FEW)
        return true;
    if (!PTRAIL_RESERVE(&sweep.unused, boundaries->by_key.count))
        return false;
    release_unused(&sweep, boundaries);
    free(sweep.unused.items);
    return shrink(&boundaries->by_key, pool);
}
