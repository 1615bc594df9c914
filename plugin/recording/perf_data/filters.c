/* Address filters, as perf keeps them: "filter 0x1000/0x20@/bin/ls,stop 0xffffffff81000000/0x10".
 * By then it has turned symbols into offsets in the file, and its name into a real path. */
#include "recording/perf_data/perf_data.h"

#include <stdlib.h>

#define SEPARATORS ", "

static bool parse_number(const char *text, uint64_t *number) {
    char *end = NULL;
    *number = text ? strtoull(text, &end, 0) : 0;
    return end != text && !*end;
}

/* `action` is followed by " start/size" and, unless those are addresses, by "@file". */
static bool parse_filter(char *text, struct ptrail_filter *filter) {
    const char *action = strsep(&text, " ");
    char *size_text = strsep(&text, "@");
    const char *start_text = strsep(&size_text, "/");
    uint64_t size;
    filter->system_path = text;
    filter->is_stop = !strcmp(action, "stop") || !strcmp(action, "tracestop");
    if (!parse_number(start_text, &filter->start) || !parse_number(size_text, &size))
        return false;
    filter->end = filter->start + PTRAIL_MIN(size, UINT64_MAX - filter->start);
    return filter->is_stop || !strcmp(action, "filter");
}

/* Cuts off the first filter, and gives the rest or null. A file's name may have separators too. */
static char *cut_first(char *text) {
    static const char *const actions[] = {"filter 0x", "stop 0x", "tracestop 0x", "start 0x"};
    for (char *end = text; (end = strpbrk(end, SEPARATORS));) {
        char *next = end + strspn(end, SEPARATORS);
        for (size_t i = 0; i < PTRAIL_COUNT_OF(actions); i++)
            if (!strncmp(next, actions[i], strlen(actions[i]))) {
                *end = '\0';
                return next;
            }
        end = next;
    }
    return NULL;
}

struct ptrail_error *ptrail_perf_load_filters(struct ptrail_perf *perf) {
    struct ptrail_builder *builder = &perf->loader->builder;
    if (!perf->filters)
        return NULL;
    char *text = ptrail_arena_copy_string(&perf->loader->arena, perf->filters);
    if (!text)
        return ptrail_out_of_memory();
    for (char *next; text; text = next) {
        next = cut_first(text);
        struct ptrail_filter filter;
        if (!parse_filter(text, &filter))
            return ptrail_fail("its address filter is not \"filter start/size@file\" or \"stop "
                               "start/size@file\", so what it traced is unknown: %s",
                               perf->filters);
        PTRAIL_TRY(ptrail_builder_add_filter(builder, filter));
    }
    return NULL;
}
