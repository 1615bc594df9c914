#include "base/map.h"

#include <stdlib.h>

static bool grow(struct ptrail_map *map) {
    struct ptrail_map larger = {.count = map->count,
                                .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *ptrail_map_probe(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

bool ptrail_map_put(struct ptrail_map *map, uint64_t key, void *value) {
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct ptrail_map_slot *slot = ptrail_map_probe(map, key);
    map->count += !slot->value;
    *slot = (struct ptrail_map_slot){key, value};
    return true;
}

void ptrail_map_deinit(struct ptrail_map *map) {
    free(map->slots);
    *map = (struct ptrail_map){0};
}
