/* Which functions `thread trace dump lines` counts. */
#ifndef PTRAIL_COMMANDS_VIEWS_LINES_SUBJECT_H
#define PTRAIL_COMMANDS_VIEWS_LINES_SUBJECT_H

#include "commands/places/followed_lines.h"
#include "commands/views/view.h"

/* Both fail if they find no function that has lines. */

struct ptrail_error *ptrail_follow_named(struct ptrail_followed_lines *lines,
                                         struct ptrail_view *view, const char *name);

/* The function at the current thread's position or, if that has no source to show, the nearest
 * caller that has. After `up` it is the selected frame's.
 * `scope` tells its name, and the line that it stands at. */
struct ptrail_error *ptrail_follow_position(struct ptrail_followed_lines *lines,
                                            struct ptrail_view *view, struct ptrail_scope *scope);

#endif
