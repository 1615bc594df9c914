/* Address filters, as perf keeps them: "filter 0x1000/0x20@/bin/ls,stop 0xffffffff81000000/0x10".
 * By then it has turned symbols into offsets in the file, and the file's name into its real path.
 */
#include "recording/perf_data/perf_data.h"

#include <stdlib.h>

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

/* The comma that ends the first filter, or null. A file's name may have commas too. */
static char *find_separator(char *text) {
    static const char *const beginnings[] = {",filter ", ",stop ", ",tracestop ", ",start "};
    for (char *comma = text; (comma = strchr(comma, ',')); comma++)
        for (size_t i = 0; i < PTRAIL_COUNT_OF(beginnings); i++)
            if (!strncmp(comma, beginnings[i], strlen(beginnings[i])))
                return comma;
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
        if ((next = find_separator(text)))
            *next++ = '\0';
        struct ptrail_filter filter;
        if (!parse_filter(text, &filter))
            return ptrail_fail("its address filter is not \"filter start/size@file\" or \"stop "
                               "start/size@file\", so what it traced is unknown: %s",
                               perf->filters);
        PTRAIL_TRY(ptrail_builder_add_filter(builder, filter));
    }
    return NULL;
}
