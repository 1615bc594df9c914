/* What `thread trace dump lines` asks of the debugger. */
#ifndef PTRAIL_COMMANDS_HOST_LINES_H
#define PTRAIL_COMMANDS_HOST_LINES_H

#include "commands/host/symbols.h"

struct ptrail_lines_host {
    /* The separate file with the debug information of the module that holds `address`, which the
     * user may have supplied; null if there is none. */
    struct ptrail_error *(*find_debug_file)(struct ptrail_context *context,
                                            const struct ptrail_code_address *address,
                                            struct ptrail_arena *arena, const char **path);
    /* Fills `texts` with `count` lines of a source file, found through the user's source map. Those
     * that cannot be read are left alone. */
    struct ptrail_error *(*read_source)(struct ptrail_context *context, const char *path,
                                        uint32_t first_line, uint32_t count,
                                        struct ptrail_arena *arena, const char **texts);
    /* If the user has gone up to a caller that has a line, gives an address in its call and fills
     * in `scope`. Otherwise it leaves both alone. */
    struct ptrail_error *(*find_selected_caller)(struct ptrail_context *context,
                                                 struct ptrail_arena *arena, uint64_t *address,
                                                 struct ptrail_scope *scope);
};

#endif
