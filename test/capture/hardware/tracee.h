/* A child process under ptrace that runs a known loop, and the checks that a recording of it must
 * pass, whether the packets come from a CPU or from the stand-in. */
#ifndef PTRAIL_TEST_CAPTURE_HARDWARE_TRACEE_H
#define PTRAIL_TEST_CAPTURE_HARDWARE_TRACEE_H

#include "capture/recorder.h"
#include "support/check.h"

#include <sys/types.h>

enum { TRACEE_ITERATIONS = 1000 };

struct tracee {
    pid_t pid;
    uint8_t *code;
};

/* Ends the program as skipped if this user may open no perf event at all. */
void skip_without_perf_events(void);

/* The tracee stands before its loop, and does so again after each run. */
struct tracee tracee_create(void);
void tracee_run(const struct tracee *tracee);
void tracee_destroy(const struct tracee *tracee);

/* What a CPU writes for one run. Gives the size. */
size_t tracee_encode_run(const struct tracee *tracee, uint64_t tsc, uint8_t *out, size_t room);

/* The recorder's recording of the tracee, with the loop's code. */
struct ptrail_recording *tracee_collect(const struct tracee *tracee,
                                        struct ptrail_recorder *recorder);
/* Decodes the recording, checks that it holds no error and ends with whole runs, and counts those.
 */
size_t tracee_count_runs(const struct tracee *tracee, struct ptrail_recorder *recorder);

#endif
