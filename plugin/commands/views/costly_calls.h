/* `thread trace dump profile -n`. */
#ifndef PTRAIL_COMMANDS_VIEWS_COSTLY_CALLS_H
#define PTRAIL_COMMANDS_VIEWS_COSTLY_CALLS_H

#include "commands/views/view.h"

/* Searches the view's threads, and then sends its page to `file`, unless that is null. */
struct ptrail_error *ptrail_show_costly_calls(struct ptrail_view *view, const char *name,
                                              bool timed, const char *file);

#endif
