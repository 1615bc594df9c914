/* Pages of a call tree in LLDB's form. Each goes on near where the one before stopped. */
#ifndef PTRAIL_COMMANDS_VIEWS_CALLS_SEGMENT_PAGES_H
#define PTRAIL_COMMANDS_VIEWS_CALLS_SEGMENT_PAGES_H

#include "analysis/segments.h"
#include "commands/views/view.h"

struct ptrail_segment_printer {
    struct ptrail_error *(*take)(void *context, const struct ptrail_call_segment *segment);
    void *context;
};

/* Walks the segments of the view's thread, with inlined calls if `selection` is null. It sets the
 * rows of the view's page, and `*trees`, to the numbers that come before the first of them; the
 * printer keeps both up. */
struct ptrail_error *ptrail_walk_segment_page(struct ptrail_view *view,
                                              const struct ptrail_selection *selection,
                                              uint64_t *trees,
                                              struct ptrail_segment_printer printer);

#endif
