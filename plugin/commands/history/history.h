/* What the commands that use the stack model share. */
#ifndef PTRAIL_COMMANDS_HISTORY_HISTORY_H
#define PTRAIL_COMMANDS_HISTORY_HISTORY_H

#include "base/json_writer.h"
#include "commands/framework/threads.h"
#include "commands/host/history.h"
#include "navigate/search.h"

/* That of the invocation's trace. It lives until the trace is replaced. */
struct ptrail_error *ptrail_invocation_history(struct ptrail_invocation *invocation,
                                               struct ptrail_history **history);

/* The position of a thread, or with `has_id` the instruction that stands for that item. */
struct ptrail_error *ptrail_invocation_position(struct ptrail_invocation *invocation,
                                                struct ptrail_thread *thread, bool has_id,
                                                uint64_t id, struct ptrail_position *position);

/* Asks the debugger once for each address. Set the first two members of a zeroed one. Places live
 * as long as the invocation, since the user may add symbols before the next. */
struct ptrail_describer {
    struct ptrail_invocation *invocation;
    bool for_stepping;
    struct ptrail_map places, module_names;
};

void ptrail_describer_deinit(struct ptrail_describer *describer);
struct ptrail_error *ptrail_describe(struct ptrail_describer *describer,
                                     const struct ptrail_space *space, uint64_t address,
                                     const struct ptrail_source_place **place);

/* Writes "main at main.c:2", with the address in place of a name that is not known. */
void ptrail_write_scope(struct ptrail_writer *out, const struct ptrail_scope *scope,
                        uint64_t address);
/* Writes "a.out`", if the place is in a module. */
void ptrail_write_module(struct ptrail_writer *out, const struct ptrail_source_place *place);
/* The keys `function`, `module`, `source`, `line`, `column` and, unless it is 0, `loadAddress`. */
void ptrail_json_scope(struct ptrail_json *json, const struct ptrail_source_place *place,
                       const struct ptrail_scope *scope, uint64_t address);
void ptrail_json_address(struct ptrail_json *json, const char *key, uint64_t address);

/* Instructions to look for, in any order. A point's tag is the index of its location. A zeroed set
 * is empty. */
struct ptrail_points {
    PTRAIL_ARRAY(struct ptrail_point) points;
    PTRAIL_ARRAY(struct ptrail_host_location) locations; /* without their files */
};

void ptrail_points_deinit(struct ptrail_points *points);

/* The first two fail if the program has no such function or line. */
struct ptrail_error *ptrail_find_function(struct ptrail_invocation *invocation, const char *name,
                                          struct ptrail_points *points);
/* `text` is "file:line" or "file:line:column". */
struct ptrail_error *ptrail_find_line(struct ptrail_invocation *invocation, const char *text,
                                      struct ptrail_points *points);
struct ptrail_error *ptrail_find_breakpoints(struct ptrail_invocation *invocation,
                                             uint32_t thread_index, struct ptrail_points *points);

#endif
