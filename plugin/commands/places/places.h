/* What the debugger knows of an address, as of the address space that it ran in.
 *
 * Each answer costs calls into the debugger, so ask once for each distinct address; describer.h
 * does that. Answers live as long as the invocation: the user may add symbols before the next. */
#ifndef PTRAIL_COMMANDS_PLACES_PLACES_H
#define PTRAIL_COMMANDS_PLACES_PLACES_H

#include "base/text/json_writer.h"
#include "commands/framework/invocation.h"
#include "commands/host/symbols.h"
#include "recording/recording.h"

/* The target's. */
const struct ptrail_process *ptrail_current_process(const struct ptrail_invocation *invocation);
/* Its code when the recording ended. */
const struct ptrail_space *ptrail_current_space(const struct ptrail_invocation *invocation);
/* The latest space in which it had `module` at `address`, or null. */
const struct ptrail_space *ptrail_space_of(const struct ptrail_invocation *invocation,
                                           const struct ptrail_module *module, uint64_t address);

/* The form in which hosts take addresses. `module` may be null. */
struct ptrail_code_address ptrail_locate_in(const struct ptrail_invocation *invocation,
                                            const struct ptrail_module *module, uint64_t address);
struct ptrail_code_address ptrail_locate(const struct ptrail_invocation *invocation,
                                         const struct ptrail_space *space, uint64_t address);

/* The file with the debug information of `module`, which holds `address`: its own or a separate
 * one. Null if it has neither. */
struct ptrail_error *ptrail_find_debug_path(struct ptrail_invocation *invocation,
                                            const struct ptrail_module *module, uint64_t address,
                                            const char **path);

struct ptrail_error *ptrail_find_place(struct ptrail_invocation *invocation,
                                       const struct ptrail_space *space, uint64_t address,
                                       enum ptrail_place_detail detail, struct ptrail_place *place);

/* Writes "a.out`main + 4 at main.c:2:3", "a.out`(none)" or "(none)". `place` is the address's. */
struct ptrail_error *ptrail_write_stop_context(struct ptrail_invocation *invocation,
                                               struct ptrail_writer *out,
                                               const struct ptrail_space *space, uint64_t address,
                                               const struct ptrail_place *place);

/* Writes "main at main.c:2", with the address in place of a name that is not known. */
void ptrail_write_scope(struct ptrail_writer *out, const struct ptrail_scope *scope,
                        uint64_t address);
/* Writes "a.out`", if the place is in a module. */
void ptrail_write_module(struct ptrail_writer *out, const struct ptrail_place *place);
/* The keys `function`, `module`, `source`, `line`, `column` and, unless it is 0, `loadAddress`. */
void ptrail_json_scope(struct ptrail_json *json, const struct ptrail_place *place,
                       const struct ptrail_scope *scope, uint64_t address);
void ptrail_json_address(struct ptrail_json *json, const char *key, uint64_t address);

#endif
