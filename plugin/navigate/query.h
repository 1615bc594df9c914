/* What a search looks for, and what it finds. */
#ifndef PTRAIL_NAVIGATE_QUERY_H
#define PTRAIL_NAVIGATE_QUERY_H

#include "stack/walk.h"

/* An instruction to look for. */
struct ptrail_point {
    uint64_t address;
    const struct ptrail_module *module; /* null for whatever is there */
    bool is_entry;                      /* of a function: a loop back to it does not count */
    uint32_t tag;                       /* the caller's */
};

struct ptrail_query {
    const struct ptrail_point *points; /* sorted by address */
    size_t point_count;
    bool unusual_events, errors;
    bool forwards;
    uint64_t first_id, end_id; /* no hit lies outside */
};

struct ptrail_hit {
    uint64_t id;
    const struct ptrail_space *space;
    const struct ptrail_point *point; /* null for an unusual event or an error */
    bool is_error;
    struct ptrail_unusual_event unusual;
};

struct ptrail_hits {
    struct ptrail_hit *items;
    size_t count, capacity;
};

#endif
