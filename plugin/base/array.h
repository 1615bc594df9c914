/* Growable arrays. A zeroed one is empty, and free(array.items) ends it. */
#ifndef PTRAIL_BASE_ARRAY_H
#define PTRAIL_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PTRAIL_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PTRAIL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PTRAIL_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, as qsort() wants. */
#define PTRAIL_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses */
#define PTRAIL_ARRAY(type)                                                                         \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Both give false, and change nothing, if memory runs out. They evaluate `array` several times. */
#define PTRAIL_RESERVE(array, extra)                                                               \
    (((array)->items && (array)->capacity - (array)->count >= (extra)) ||                          \
     ptrail_array_grow(&(array)->items, &(array)->capacity, (array)->count, (extra),               \
                       sizeof *(array)->items))
#define PTRAIL_PUSH(array, ...)                                                                    \
    (PTRAIL_RESERVE(array, 1) && ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* For tables by index: adds zeroed items until `index` is valid.
 * Gives false if memory runs out. */
#define PTRAIL_REACH(array, index)                                                                 \
    ((index) < (array)->count ||                                                                   \
     (PTRAIL_RESERVE(array, (index) + (size_t)1 - (array)->count) &&                               \
      (memset((array)->items + (array)->count, 0,                                                  \
              ((index) + (size_t)1 - (array)->count) * sizeof *(array)->items),                    \
       (array)->count = (index) + (size_t)1)))

#define PTRAIL_BYTES(array) ((array)->capacity * sizeof *(array)->items)

bool ptrail_array_grow(void *items_field, size_t *capacity, size_t count, size_t extra,
                       size_t item_size);

/* How many leading items have a uint64_t `field` of at most `key`. The items are sorted by it. */
#define PTRAIL_COUNT_UP_TO(items, count, field, key)                                               \
    ((count) ? ptrail_count_up_to(&(items)->field, (count), sizeof *(items), (key)) : 0)

size_t ptrail_count_up_to(const uint64_t *first_field, size_t count, size_t item_size,
                          uint64_t key);

#endif
