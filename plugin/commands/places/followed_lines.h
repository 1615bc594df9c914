/* A line tracker, with the debug information of the functions that it follows. */
#ifndef PTRAIL_COMMANDS_PLACES_FOLLOWED_LINES_H
#define PTRAIL_COMMANDS_PLACES_FOLLOWED_LINES_H

#include "analysis/lines/line_tracker.h"
#include "commands/places/describer.h"
#include "commands/places/points.h"

/* A zeroed one follows nothing. It may outlive the invocation that filled it. */
struct ptrail_followed_lines {
    struct ptrail_line_tracker tracker;
    struct ptrail_file_lines *files;
    struct ptrail_arena arena;
};

/* Leaves it zeroed. */
void ptrail_followed_lines_deinit(struct ptrail_followed_lines *lines);

/* Says which function of `table` a point stands for, or null for none. `address` is the point's in
 * the table, which serves every load of its file. */
struct ptrail_function_chooser {
    const struct ptrail_source_function *(*choose)(void *context,
                                                   const struct ptrail_line_table *table,
                                                   const struct ptrail_point *point,
                                                   uint64_t address);
    void *context;
    bool takes_whole_unit; /* then all functions of a chosen one's table are followed */
};

/* Chooses the function that covers `line`, which it borrows. */
struct ptrail_function_chooser ptrail_choose_by_line(struct ptrail_source_line *line);

/* Follows the function of each point that has line information. Call it once. */
struct ptrail_error *ptrail_follow_lines(struct ptrail_followed_lines *lines,
                                         struct ptrail_describer *describer,
                                         const struct ptrail_point *points, size_t count,
                                         struct ptrail_function_chooser chooser);

/* A whole path, where the debug information allows; null if memory runs out. */
const char *ptrail_source_path(struct ptrail_arena *arena,
                               const struct ptrail_source_function *function);

#endif
