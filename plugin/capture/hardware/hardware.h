/* The recorder for a process on this machine, on a CPU with Intel PT, through perf_event_open. */
#ifndef PTRAIL_CAPTURE_HARDWARE_HARDWARE_H
#define PTRAIL_CAPTURE_HARDWARE_HARDWARE_H

#include "capture/recorder.h"
#include "capture/stop_hooks.h"

/* Succeeds if this user can record here. If not, the error names the cause and the cure. */
struct ptrail_error *ptrail_hardware_check(void);

/* Takes over `hooks`, even on failure. Without them, the debugger's own calls are recorded, and
 * other tasks may overwrite per-CPU rings between a stop and the next `collect`. */
struct ptrail_error *ptrail_hardware_create(uint64_t pid, struct ptrail_stop_hooks hooks,
                                            struct ptrail_recorder **recorder);

#endif
