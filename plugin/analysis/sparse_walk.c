#include "analysis/sparse_walk.h"

/* A call begins at its stub, and binding that lazily takes some thousand instructions. */
enum { LEAD_ITEMS = 1 << 17 };

static struct ptrail_error *find_next(struct ptrail_search search, uint64_t *id) {
    const struct ptrail_hit *hit = NULL;
    struct ptrail_error *error = ptrail_search_next(&search, &hit);
    *id = hit ? hit->id : PTRAIL_NO_ID;
    ptrail_search_deinit(&search);
    return error;
}

struct ptrail_error *ptrail_walk_sparsely(struct ptrail_history *history,
                                          struct ptrail_thread *thread,
                                          const struct ptrail_selection *selection,
                                          const struct ptrail_call_visitor *visitor,
                                          const struct ptrail_point *points, size_t count,
                                          struct ptrail_pace *pace) {
    struct ptrail_selection part = *selection;
    struct ptrail_query query = {points, count, .forwards = true,
                                 .end_id = part.walk.end_id ? part.walk.end_id : PTRAIL_NO_ID};
    for (;;) {
        *pace = (struct ptrail_pace){part.walk.first_id + PTRAIL_IDLE_ITEMS};
        struct ptrail_error *error = ptrail_walk_calls(history, thread, &part, visitor);
        uint64_t next_id = PTRAIL_NO_ID;
        query.first_id = pace->stopped_id;
        *pace = (struct ptrail_pace){0};
        if (!error && query.first_id)
            error = find_next((struct ptrail_search){history, thread, query}, &next_id);
        if (error || next_id == PTRAIL_NO_ID)
            return error;
        part.walk.first_id = next_id - PTRAIL_MIN(next_id - query.first_id, LEAD_ITEMS);
    }
}
