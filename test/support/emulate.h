/* Recording a whole run of a program with the emulator, and no debugger. */
#ifndef PTRAIL_TEST_EMULATE_H
#define PTRAIL_TEST_EMULATE_H

#include "capture/recorder.h"

#include <stdio.h>

struct emulation {
    struct ptrail_capture_options options; /* a size of 0 stands for 1 GiB, used as needed */
    uint64_t instruction_limit;            /* about how many to run; 0 for all */
    uint64_t values_size;                  /* 0 for no values */
    /* If set, it is given recordings that are made as the program runs, until it gives false. */
    bool (*watch)(struct ptrail_recording *recording);
    FILE *notices; /* gets a line for each of the emulator's notices; may be null */
};

/* `arguments` end with null, and the first is the program's path. The recording has every thread,
 * the main one first. `status` is as from waitpid(), and may be null. */
struct ptrail_error *emulate(const char *const *arguments, struct emulation emulation,
                             struct ptrail_recording **recording, int *status);

#endif
