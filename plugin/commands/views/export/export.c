#include "commands/views/export/export.h"

#include "base/numbers.h"

#include <inttypes.h>

static struct ptrail_error *choose_threads(struct ptrail_view *view, const char *word) {
    struct ptrail_invocation *invocation = view->invocation;
    if (!word)
        return ptrail_view_choose_threads(view, invocation->arguments);
    if (invocation->arguments.count)
        return ptrail_fail("name the threads either with -t or as arguments");
    size_t count = invocation->host->thread_count(invocation->context);
    uint32_t last = count ? invocation->host->thread_at(invocation->context, count - 1).index : 0;
    uint64_t index;
    if (ptrail_parse_number(word, &index) && (!index || index > last))
        return ptrail_fail("Thread index %" PRIu64 " is out of range (valid values are 1 - %" PRIu32
                           ").",
                           index, last);
    return ptrail_view_choose_threads(view, (struct ptrail_texts){&word, 1});
}

struct ptrail_error *ptrail_export_prepare(struct ptrail_view *view,
                                           struct ptrail_export_request request,
                                           struct ptrail_selection *selection) {
    if (!request.file)
        return ptrail_fail("a file to write is required: -f <path>");
    if (request.has_last_id && request.last_id < request.first_id)
        return ptrail_fail("--last-id comes before --first-id");
    PTRAIL_TRY(choose_threads(view, request.thread));
    if (view->threads.count > 1 && (request.first_id || request.has_last_id))
        return ptrail_fail("each thread has ids of its own, so a range of ids needs one thread");
    struct ptrail_statistics statistics;
    PTRAIL_TRY(ptrail_thread_statistics(view->threads.items->traced, &statistics));
    if (request.first_id && request.first_id >= statistics.items)
        return ptrail_fail("invalid instruction id");
    *selection = (struct ptrail_selection){
        {request.first_id, request.has_last_id ? request.last_id + 1 : 0, .hindsight = true}};
    return NULL;
}

struct ptrail_error *ptrail_export_open(struct ptrail_view *view, const char *path) {
    struct ptrail_error *error = ptrail_invocation_redirect(view->invocation, path);
    return error ? ptrail_error_prefix(error, "unable to open destination file: %s: ", path) : NULL;
}

struct ptrail_error *ptrail_export_close(struct ptrail_view *view, const char *path, uint64_t count,
                                         const char *things) {
    struct ptrail_writer *out = &view->invocation->out;
    PTRAIL_TRY(ptrail_invocation_redirect(view->invocation, NULL));
    ptrail_write_format(out, "Wrote %" PRIu64 " %s%s to ", count, things, count == 1 ? "" : "s");
    ptrail_write_name(out, path);
    ptrail_write_char(out, '\n');
    return NULL;
}
