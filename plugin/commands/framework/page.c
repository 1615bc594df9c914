#include "commands/framework/page.h"

#include "base/array.h"

static const uint64_t NO_MORE = UINT64_MAX;
static const struct ptrail_state_kind bookmarks_kind = {sizeof(uint64_t[PTRAIL_PAGED_VIEWS]), NULL};

struct ptrail_error *ptrail_page_begin(struct ptrail_page *page,
                                       struct ptrail_invocation *invocation,
                                       struct ptrail_page_request request) {
    uint64_t *bookmarks = ptrail_states_get(invocation->trace_states, &bookmarks_kind);
    if (!bookmarks)
        return ptrail_out_of_memory();
    uint64_t first = request.continued ? bookmarks[request.view] : 0;
    uint64_t count = request.file && !request.has_count ? UINT64_MAX : request.count;
    *page = (struct ptrail_page){.request = request,
                                 .first = first,
                                 .end = first + PTRAIL_MIN(count, UINT64_MAX - 1 - first),
                                 .bookmark = &bookmarks[request.view],
                                 .is_past_end = first == NO_MORE};
    *page->bookmark = request.continued ? first : 0;
    /* Not to the file, which a stray Enter would then empty. */
    if (page->is_past_end)
        ptrail_write_text(&invocation->out,
                          request.json && !request.file ? "[]\n" : "no more data\n");
    return NULL;
}

void ptrail_page_end(struct ptrail_page *page, struct ptrail_invocation *invocation,
                     const char *advice) {
    static const char more[] = "Press Enter for more; -a or -F <file> gives everything";
    *page->bookmark = ptrail_page_has_more(page) ? page->end : NO_MORE;
    if (!ptrail_page_has_more(page))
        return;
    if (!page->request.json)
        ptrail_write_format(&invocation->out, "... %s%s.\n", more, advice);
    else if (!page->request.has_count)
        ptrail_invocation_warn(invocation, "the JSON is cut short. %s%s.", more, advice);
}
