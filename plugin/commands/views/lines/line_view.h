/* What the two forms of `thread trace dump lines` share. */
#ifndef PTRAIL_COMMANDS_VIEWS_LINES_LINE_VIEW_H
#define PTRAIL_COMMANDS_VIEWS_LINES_LINE_VIEW_H

#include "analysis/lines/line_tracker.h"
#include "commands/views/view.h"

struct ptrail_line_view {
    struct ptrail_view *view;
    struct ptrail_map debug_infos; /* by module */
    struct ptrail_line_tracker tracker;
};

void ptrail_line_view_deinit(struct ptrail_line_view *lines);

/* The line table for an address in a module, or null if it has none. `module` may be null. */
struct ptrail_error *ptrail_line_view_table(struct ptrail_line_view *lines,
                                            const struct ptrail_module *module, uint64_t address,
                                            const struct ptrail_line_table **table);

/* A whole path, where the debug information allows; null if memory runs out. */
const char *ptrail_line_view_path(struct ptrail_line_view *lines,
                                  const struct ptrail_source_function *function);

#endif
