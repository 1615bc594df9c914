#include "base/arena.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 8, FIRST_CHUNK_BYTES = 4 << 10, LARGEST_CHUNK_BYTES = 1 << 20 };

struct ptrail_arena_chunk {
    struct ptrail_arena_chunk *older;
    char bytes[];
};

static bool add_chunk(struct ptrail_arena *arena, size_t least_size) {
    size_t usual = PTRAIL_MIN(FIRST_CHUNK_BYTES + arena->total_bytes, LARGEST_CHUNK_BYTES);
    size_t size = PTRAIL_MAX(least_size, usual);
    struct ptrail_arena_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk)
        return false;
    chunk->older = arena->newest;
    *arena = (struct ptrail_arena){chunk, chunk->bytes, size, arena->total_bytes + size};
    return true;
}

void *ptrail_arena_allocate(struct ptrail_arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if ((!arena->next || size > arena->room) && !add_chunk(arena, size))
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
        struct ptrail_arena_chunk *chunk = arena->newest;
        arena->newest = chunk->older;
        free(chunk);
    }
    *arena = (struct ptrail_arena){0};
}
