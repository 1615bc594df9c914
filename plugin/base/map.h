/* A hash map from 64-bit keys to pointers that are not null. A zeroed one is empty. Entries are
 * never removed, and the map does not own what they point to. */
#ifndef PTRAIL_BASE_MAP_H
#define PTRAIL_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ptrail_map_slot {
    uint64_t key;
    void *value; /* null in a free slot */
};

struct ptrail_map {
    struct ptrail_map_slot *slots;
    size_t count, capacity;
};

/* Mixes all of a key's bits into the high bits of the result. */
static inline uint64_t ptrail_hash(uint64_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

static inline struct ptrail_map_slot *ptrail_map_probe(const struct ptrail_map *map, uint64_t key) {
    size_t index = ptrail_hash(key) >> (__builtin_clzll(map->capacity) + 1);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static inline void *ptrail_map_get(const struct ptrail_map *map, uint64_t key) {
    return map->capacity ? ptrail_map_probe(map, key)->value : NULL;
}

/* Adds or replaces an entry. Gives false if memory runs out. */
bool ptrail_map_put(struct ptrail_map *map, uint64_t key, void *value);
void ptrail_map_deinit(struct ptrail_map *map);

#endif
