/* Symbols for an address, as of the address space that it ran in.
 *
 * Each answer costs calls into the debugger, so ask once for each distinct address. Answers live as
 * long as the call: the user may add symbols before the next. */
#ifndef PTRAIL_COMMANDS_PLACES_SYMBOLS_H
#define PTRAIL_COMMANDS_PLACES_SYMBOLS_H

#include "commands/framework/invocation.h"
#include "commands/host/symbols.h"
#include "recording/recording.h"

/* The form in which hosts take addresses. */
struct ptrail_code_address ptrail_locate(const struct ptrail_invocation *invocation,
                                         const struct ptrail_space *space, uint64_t address);

struct ptrail_error *ptrail_find_place(struct ptrail_invocation *invocation,
                                       const struct ptrail_space *space, uint64_t address,
                                       struct ptrail_place *place);

/* Writes "a.out`main + 4 at main.c:2:3", "a.out`(none)" or "(none)". `place` is the address's. */
struct ptrail_error *ptrail_write_stop_context(struct ptrail_invocation *invocation,
                                               struct ptrail_writer *out,
                                               const struct ptrail_space *space, uint64_t address,
                                               const struct ptrail_place *place);

#endif
