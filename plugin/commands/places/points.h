/* The instructions of a trace that a name or a line stands for, in each module that
 * it fits, loaded or not. */
#ifndef PTRAIL_COMMANDS_PLACES_POINTS_H
#define PTRAIL_COMMANDS_PLACES_POINTS_H

#include "commands/framework/invocation.h"
#include "navigate/search.h"

struct ptrail_source_line {
    const char *file;
    uint32_t line, column; /* a column of 0 is any */
};

/* `text` is "file:line" or "file:line:column". */
struct ptrail_error *ptrail_parse_source_line(struct ptrail_arena *arena, const char *text,
                                              struct ptrail_source_line *line);

/* The points come in any order. A zeroed set is empty. */
struct ptrail_points {
    PTRAIL_ARRAY(struct ptrail_point) points;
};

void ptrail_points_deinit(struct ptrail_points *points);

/* These fail if the program has no such function or line. */
struct ptrail_error *ptrail_find_function(struct ptrail_invocation *invocation, const char *name,
                                          struct ptrail_points *points);
/* `pattern` is an extended regular expression. */
struct ptrail_error *ptrail_find_matching(struct ptrail_invocation *invocation, const char *pattern,
                                          struct ptrail_points *points);
struct ptrail_error *ptrail_find_line(struct ptrail_invocation *invocation, const char *text,
                                      struct ptrail_points *points);

#endif
