/* The three forms of `thread trace dump function-calls`. Each shows the view's page of its thread.
 */
#ifndef PTRAIL_COMMANDS_VIEWS_CALLS_FORMS_H
#define PTRAIL_COMMANDS_VIEWS_CALLS_FORMS_H

#include "commands/views/view.h"

/* LLDB's text, with a line for each segment. */
struct ptrail_error *ptrail_write_segments(struct ptrail_view *view);

/* LLDB's JSON. With a `selection`, it has only those calls, and their costs. */
struct ptrail_error *ptrail_write_segments_json(struct ptrail_view *view,
                                                const struct ptrail_selection *selection);

/* A line for each call, with repeats folded. */
struct ptrail_error *ptrail_write_outline(struct ptrail_view *view,
                                          const struct ptrail_selection *selection);

#endif
