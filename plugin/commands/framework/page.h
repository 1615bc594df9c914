/* The part of a view's rows that one run of its command shows. Enter shows the next. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_PAGE_H
#define PTRAIL_COMMANDS_FRAMEWORK_PAGE_H

#include "commands/framework/invocation.h"

enum ptrail_paged_view {
    PTRAIL_PAGED_CALLS,
    PTRAIL_PAGED_PROFILE,
    PTRAIL_PAGED_LINES,
    PTRAIL_PAGED_VIEWS
};

struct ptrail_page_request {
    enum ptrail_paged_view view;
    uint64_t count;
    bool has_count; /* if not, a file gets every row */
    bool continued, json;
    const char *file;
};

/* From a command's options, which all name these alike. */
#define PTRAIL_PAGE_REQUEST(view, options)                                                         \
    ((struct ptrail_page_request){view, (options)->count, (options)->has_count,                    \
                                  (options)->continued, (options)->json, (options)->file})

struct ptrail_page {
    struct ptrail_page_request request;
    uint64_t first, end;
    uint64_t rows; /* offered so far */
    uint64_t *bookmark;
    bool is_past_end; /* this has been said, and the command has nothing to do */
};

struct ptrail_error *ptrail_page_begin(struct ptrail_page *page,
                                       struct ptrail_invocation *invocation,
                                       struct ptrail_page_request request);

/* Offers the next row, and tells whether to show it. */
static inline bool ptrail_page_takes_row(struct ptrail_page *page) {
    return page->rows++ >= page->first && page->rows <= page->end;
}

/* Whether a row has been offered that belongs to a later page. */
static inline bool ptrail_page_has_more(const struct ptrail_page *page) {
    return page->rows > page->end;
}

/* Says how to get the rest, if there is any. `advice` is added to that, and may be empty. */
void ptrail_page_end(struct ptrail_page *page, struct ptrail_invocation *invocation,
                     const char *advice);

#endif
