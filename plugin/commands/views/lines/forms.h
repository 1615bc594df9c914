/* The two forms of `thread trace dump lines`. */
#ifndef PTRAIL_COMMANDS_VIEWS_LINES_FORMS_H
#define PTRAIL_COMMANDS_VIEWS_LINES_FORMS_H

#include "commands/views/view.h"

/* Each checks its request, and then sends its page to `file`, unless that is null. */

/* With no `name`, shows the function at the position of the view's first thread. */
struct ptrail_error *ptrail_show_line_counts(struct ptrail_view *view, const char *name,
                                             const char *file);
struct ptrail_error *ptrail_show_line_path(struct ptrail_view *view, uint64_t id, const char *file);

#endif
