/* A thread's past as a row of checkpoints. Each holds the stack model's state at some item, and a
 * summary of the items up to the next one. So a walk starts near any item, and steps and searches
 * pass over what cannot matter.
 *
 * There is one for each group of windows, made from the group's digest. When someone looks into a
 * group, it is split into parts that have checkpoints too. */
#ifndef PTRAIL_STACK_CHECKPOINT_H
#define PTRAIL_STACK_CHECKPOINT_H

#include "stack/model/feed.h"
#include "stack/thread_history.h"

/* Gives every group its digest, on all cores. If the thread is not decoded yet, one pass does both.
 */
struct ptrail_error *ptrail_checkpoints_prepare(struct ptrail_thread_history *past);

/* That of the group which holds `id`, or of the last. The thread is prepared, and has items. */
struct ptrail_checkpoint *ptrail_checkpoint_of_group(const struct ptrail_thread_history *past,
                                                     uint64_t id);

/* The same with its state and its summary, or null for a thread with no items. */
struct ptrail_error *ptrail_checkpoint_at(struct ptrail_thread_history *past, uint64_t id,
                                          const struct ptrail_checkpoint **checkpoint);

/* The same, but of a part that is short enough to walk block by block. */
struct ptrail_error *ptrail_checkpoint_near(struct ptrail_thread_history *past, uint64_t id,
                                            const struct ptrail_checkpoint **checkpoint);

/* Where the thread stood when the recording ended. Its top is null if that is unknown. */
struct ptrail_error *ptrail_stack_at_end(struct ptrail_thread_history *past,
                                         const struct ptrail_stack **stack);

/* `feed` starts zeroed, and needs its deinit even after a failure. */
struct ptrail_error *ptrail_feed_init(struct ptrail_feed *feed, struct ptrail_thread_history *past,
                                      const struct ptrail_checkpoint *from, bool timed);
void ptrail_feed_deinit(struct ptrail_feed *feed);
/* Comes before the feed takes any item of the group. */
struct ptrail_error *ptrail_feed_enter(struct ptrail_feed *feed, struct ptrail_thread_history *past,
                                       struct ptrail_checkpoint *group);

#endif
