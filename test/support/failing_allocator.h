/* Failing each allocation in turn, for the tests in test/allocation/.
 *
 * It sees what ptrail and the test allocate, on any thread, but not what shared libraries do. */
#ifndef PTRAIL_TEST_FAILING_ALLOCATOR_H
#define PTRAIL_TEST_FAILING_ALLOCATOR_H

#include "ptrail.h"

/* Runs `work` with its first allocation failing, then its second, and so on until none is left to
 * fail. `work` releases all that it makes, and checks its results whenever it succeeds. Each run
 * must give "out of memory" or succeed, the last must succeed, and none may leak memory or a
 * descriptor. Gives the number of runs that succeeded in spite of a failed allocation. */
size_t fail_each_allocation(struct ptrail_error *(*work)(void *context), void *context);

/* Between these, nothing fails: for the checks inside `work`, and for test support. */
void allocations_spare(void);
void allocations_resume(void);

#endif
