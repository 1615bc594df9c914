#include "commands/views/export/export.h"

#include "base/text/numbers.h"

#include <inttypes.h>

static struct ptrail_error *choose_threads(struct ptrail_view *view, const char *word) {
    struct ptrail_invocation *invocation = view->invocation;
    if (!word)
        return ptrail_view_choose_threads(view, invocation->arguments);
    if (invocation->arguments.count)
        return ptrail_fail("name the threads either with -t or as arguments");
    struct ptrail_chosen_threads all;
    PTRAIL_TRY(
        ptrail_choose_threads(invocation, (struct ptrail_texts){(const char *[]){"all"}, 1}, &all));
    uint32_t last = all.count ? all.items[all.count - 1].index : 0;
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
    PTRAIL_TRY(choose_threads(view, request.thread));
    *selection = (struct ptrail_selection){0};
    return ptrail_view_select_range(view, request.range, &selection->walk);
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
