/* Which code a process had at the time.
 *
 * Code is replaced in a system call, so the time of the enable after it tells which code runs. If
 * that enable has no time, and code was replaced before the next one, either may have run. */
#ifndef PTRAIL_DECODE_WALKER_EPOCHS_H
#define PTRAIL_DECODE_WALKER_EPOCHS_H

#include "decode/walker/state.h"

/* Also lowers the owner's `until_tsc` to the epoch's end. */
void ptrail_epoch_enter(struct ptrail_walker *walker, uint64_t tsc);
/* For an enable with no time of its own, so that `tsc` is only a lower bound. */
void ptrail_epoch_enter_after(struct ptrail_walker *walker, uint64_t tsc, uint64_t address);
bool ptrail_epoch_has_code(const struct ptrail_walker *walker, uint64_t address);

#endif
