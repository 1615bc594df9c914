#include "commands/views/calls/segment_pages.h"

#include <stdlib.h>

struct kept_place {
    struct ptrail_question question;
    struct ptrail_segment_bookmark bookmark;
    uint64_t rows, trees; /* that come before the bookmark */
};

struct pager {
    struct ptrail_view *view;
    struct kept_place *kept;
    const uint64_t *trees;
    struct ptrail_segment_printer printer;
};

static void deinit_kept(void *state) {
    struct kept_place *kept = state;
    ptrail_question_deinit(&kept->question);
    free(kept->bookmark.fewest_calls.items);
}

static struct ptrail_error *take(void *context, const struct ptrail_call_segment *segment,
                                 bool *stop) {
    const struct pager *pager = context;
    struct ptrail_view *view = pager->view;
    if (segment->is_bookmarked) {
        pager->kept->rows = view->page.rows;
        pager->kept->trees = *pager->trees;
    }
    PTRAIL_TRY(pager->printer.take(pager->printer.context, segment));
    *stop = ptrail_page_has_more(&view->page) || view->invocation->out.error;
    return NULL;
}

struct ptrail_error *ptrail_walk_segment_page(struct ptrail_view *view,
                                              const struct ptrail_selection *selection,
                                              uint64_t *trees,
                                              struct ptrail_segment_printer printer) {
    static const struct ptrail_state_kind kind = {sizeof(struct kept_place), deinit_kept};
    static const struct ptrail_selection everything;
    struct kept_place *kept = ptrail_states_get(view->invocation->trace_states, &kind);
    if (!kept)
        return ptrail_out_of_memory();
    const struct ptrail_selection *chosen = selection ? selection : &everything;
    ptrail_question_add(&kept->question, view->page.request.json);
    /* A walk of one call always begins at its entry. */
    if (ptrail_view_asks_anew(view, &kept->question, chosen) || kept->rows > view->page.first ||
        !view->page.request.continued || chosen->root) {
        free(kept->bookmark.fewest_calls.items);
        *kept = (struct kept_place){kept->question};
    }
    view->page.rows = kept->rows;
    *trees = kept->trees;
    struct ptrail_source_reader source = ptrail_describer_reader(&view->describer);
    struct ptrail_error *error = ptrail_walk_segments(
        view->history, view->threads.items->traced, chosen, selection ? NULL : &source,
        &kept->bookmark,
        (struct ptrail_segment_sink){take, &(struct pager){view, kept, trees, printer}});
    kept->question.is_answered = !error;
    return error;
}
