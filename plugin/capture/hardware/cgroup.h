/* The cgroup by which per-CPU events can be limited to a process and its like. */
#ifndef PTRAIL_CAPTURE_HARDWARE_CGROUP_H
#define PTRAIL_CAPTURE_HARDWARE_CGROUP_H

#include "base/error.h"

/* Opens the folder of the cgroup that holds `pid`. Gives -1 if that cannot be found, or holds the
 * debugger too: at a stop, the debugger's own work would at once overwrite the trace. */
struct ptrail_error *ptrail_cgroup_open(uint64_t pid, int *folder);

#endif
