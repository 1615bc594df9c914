/* The option --filter. */
#include "commands/live/live.h"

#include <limits.h>
#include <stdlib.h>

struct found_code {
    struct ptrail_arena *arena;
    bool is_remote, lacks_memory;
    PTRAIL_ARRAY(struct ptrail_filter) ranges;
};

/* The kernel knows a file only by its real path. */
static void add(void *list, struct ptrail_file_range code) {
    struct found_code *found = list;
    char real[PATH_MAX];
    const char *path = !found->is_remote && realpath(code.path, real) ? real : code.path;
    struct ptrail_filter range = {ptrail_arena_copy_string(found->arena, path), code.offset,
                                  code.offset + code.size};
    found->lacks_memory |= !range.system_path || !PTRAIL_PUSH(&found->ranges, range);
}

static int compare(const void *first, const void *second) {
    const struct ptrail_filter *a = first, *b = second;
    int order = strcmp(a->system_path, b->system_path);
    return order ? order : PTRAIL_COMPARE(a->start, b->start);
}

/* A CPU has few ranges, so those that touch become one. */
static struct ptrail_error *merge(struct found_code *found,
                                  struct ptrail_capture_options *options) {
    struct ptrail_filter *merged =
        ptrail_arena_allocate(found->arena, found->ranges.count * sizeof *merged);
    if (!merged)
        return ptrail_out_of_memory();
    qsort(found->ranges.items, found->ranges.count, sizeof *merged, compare);
    size_t count = 0;
    for (size_t i = 0; i < found->ranges.count; i++) {
        struct ptrail_filter range = found->ranges.items[i],
                             *last = count ? &merged[count - 1] : NULL;
        if (last && !strcmp(last->system_path, range.system_path) && range.start <= last->end)
            last->end = PTRAIL_MAX(last->end, range.end);
        else
            merged[count++] = range;
    }
    options->filters = merged;
    options->filter_count = count;
    return NULL;
}

struct ptrail_error *ptrail_live_resolve_filters(struct ptrail_invocation *invocation,
                                                 struct ptrail_texts names,
                                                 struct ptrail_capture_options *options) {
    if (!names.count)
        return NULL;
    const struct ptrail_live_host *host = invocation->host->live;
    struct found_code found = {
        &invocation->arena, host->launch_facts(invocation->context, &invocation->arena).is_remote};
    struct ptrail_error *error = NULL;
    for (size_t i = 0; !error && i < names.count; i++) {
        size_t count = found.ranges.count;
        host->find_code(invocation->context, names.items[i], add, &found);
        if (found.lacks_memory)
            error = ptrail_out_of_memory();
        else if (found.ranges.count == count)
            error = ptrail_fail("--filter: no module, and no function with code of its own, is "
                                "named '%s'; give the path of a library that is not loaded yet",
                                names.items[i]);
    }
    if (!error)
        error = merge(&found, options);
    free(found.ranges.items);
    return error;
}
