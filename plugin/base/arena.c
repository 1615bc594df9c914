#include "base/arena.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 8, FIRST_SLAB_BYTES = 4 << 10, LARGEST_SLAB_BYTES = 1 << 20 };

struct ptrail_arena_slab {
    struct ptrail_arena_slab *older;
    char bytes[];
};

static bool add_slab(struct ptrail_arena *arena, size_t least_size) {
    size_t usual = PTRAIL_MIN(FIRST_SLAB_BYTES + arena->total_bytes, LARGEST_SLAB_BYTES);
    size_t size = PTRAIL_MAX(least_size, usual);
    struct ptrail_arena_slab *slab = calloc(1, sizeof *slab + size);
    if (!slab)
        return false;
    slab->older = arena->newest;
    *arena = (struct ptrail_arena){slab, slab->bytes, size, arena->total_bytes + size};
    return true;
}

void *ptrail_arena_allocate(struct ptrail_arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if ((!arena->next || size > arena->room) && !add_slab(arena, size))
        return NULL;
    void *object = arena->next;
    arena->next += size;
    arena->room -= size;
    return object;
}

char *ptrail_arena_copy_string(struct ptrail_arena *arena, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = ptrail_arena_allocate(arena, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void ptrail_arena_deinit(struct ptrail_arena *arena) {
    while (arena->newest) {
        struct ptrail_arena_slab *slab = arena->newest;
        arena->newest = slab->older;
        free(slab);
    }
    *arena = (struct ptrail_arena){0};
}
