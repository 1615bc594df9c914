/* What the commands that use the stack model share. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_HISTORY_H
#define PTRAIL_COMMANDS_FRAMEWORK_HISTORY_H

#include "commands/framework/threads.h"
#include "stack/walk.h"

/* That of the invocation's trace. It lives until the trace is replaced. */
struct ptrail_error *ptrail_invocation_history(struct ptrail_invocation *invocation,
                                               struct ptrail_history **history);

/* Call this before anything else decodes threads that will be walked, so that one pass serves both.
 * They must all be traced. */
struct ptrail_error *ptrail_prepare_threads(struct ptrail_invocation *invocation,
                                            const struct ptrail_chosen_threads *threads);

/* The position of a thread, or with `has_id` the instruction that stands for that item. */
struct ptrail_error *ptrail_invocation_position(struct ptrail_invocation *invocation,
                                                struct ptrail_thread *thread, bool has_id,
                                                uint64_t id, struct ptrail_position *position);

#endif
