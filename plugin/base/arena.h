/* Memory for many small objects that never move and are freed together. A zeroed arena is empty. */
#ifndef PTRAIL_BASE_ARENA_H
#define PTRAIL_BASE_ARENA_H

#include <stddef.h>

struct ptrail_arena {
    struct ptrail_arena_slab *newest;
    char *next;
    size_t room, total_bytes;
};

/* Zeroed and aligned to 8 bytes. Both give null if memory runs out. */
void *ptrail_arena_allocate(struct ptrail_arena *arena, size_t size);
char *ptrail_arena_copy_string(struct ptrail_arena *arena, const char *text);
void ptrail_arena_deinit(struct ptrail_arena *arena);

#endif
