#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool ptrail_array_grow(void *items_field, size_t *capacity, size_t count, size_t extra,
                       size_t item_size) {
    if (extra > SIZE_MAX / 2 - count)
        return false;
    size_t wanted = PTRAIL_MAX(count + extra, PTRAIL_MAX(*capacity * 2, 4));
    void *items;
    memcpy(&items, items_field, sizeof items);
    items = reallocarray(items, wanted, item_size);
    if (!items)
        return false;
    memcpy(items_field, &items, sizeof items);
    *capacity = wanted;
    return true;
}

size_t ptrail_count_up_to(const uint64_t *first_field, size_t count, size_t item_size,
                          uint64_t key) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)first_field + middle * item_size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
