/* Skipping what cannot be followed, and finding the way back.
 *
 * Where code is missing, or the packets do not fit it, the walk gives one error. It then skips
 * outcomes until a packet gives an address in code that is there. A guest, and a kernel that has no
 * image, are skipped in the same way but with no error: they are hidden, as if they had not been
 * traced. */
#ifndef PTRAIL_DECODE_WALKER_RECOVERY_H
#define PTRAIL_DECODE_WALKER_RECOVERY_H

#include "decode/walker/state.h"

/* The code and the packets disagree at `address`, or at no instruction if it is 0. */
void ptrail_recovery_fail(struct ptrail_walker *walker, unsigned code, uint64_t address);
/* Skips one token that is no event. */
void ptrail_recovery_advance(struct ptrail_walker *walker);

/* Whether code at `address` is hidden, going by the last token that was read. */
bool ptrail_recovery_hides(const struct ptrail_walker *walker, uint64_t address);
/* Goes on at an address that the trace gives, whether the walk was skipping or not. */
void ptrail_recovery_arrive(struct ptrail_walker *walker, uint64_t address);
/* Shows tracing as off, unless the path does so already. `at` is where an interrupt came, or null
 * if an instruction was the cause. */
void ptrail_recovery_show_disable(struct ptrail_walker *walker, const uint64_t *at);
/* The thread leaves for a system call or an interrupt, and is due to go on at `address`. */
void ptrail_recovery_expect(struct ptrail_walker *walker, uint64_t address);

#endif
