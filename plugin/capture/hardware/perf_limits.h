/* The limits that the kernel sets on perf events, and what a user can do about each. */
#ifndef PTRAIL_CAPTURE_HARDWARE_PERF_LIMITS_H
#define PTRAIL_CAPTURE_HARDWARE_PERF_LIMITS_H

#include "base/error.h"

/* How many bytes of rings this process may map in all. Other programs of the same user, which we
 * cannot see, may have used up part of it. */
struct ptrail_error *ptrail_perf_lockable_bytes(uint64_t *bytes);

/* Both turn the errno of the call that has just failed into its cause and cure. */
PTRAIL_NEVER_NULL struct ptrail_error *ptrail_perf_explain_open(bool cpu_wide);
PTRAIL_NEVER_NULL struct ptrail_error *ptrail_perf_explain_mmap(const char *ring, uint64_t size);

#endif
