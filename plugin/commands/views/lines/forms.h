/* The two forms of `thread trace dump lines`. */
#ifndef PTRAIL_COMMANDS_VIEWS_LINES_FORMS_H
#define PTRAIL_COMMANDS_VIEWS_LINES_FORMS_H

#include "commands/views/lines/line_view.h"

/* Each checks its request, and then sends its output to `file`, unless that is null. */
struct ptrail_error *ptrail_show_line_counts(struct ptrail_line_view *lines, const char *name,
                                             const char *file);
struct ptrail_error *ptrail_show_line_path(struct ptrail_line_view *lines, uint64_t id,
                                           const char *file);

#endif
