/* Whether a file can be run, and whether in the emulator. */
#ifndef PTRAIL_VALGRIND_PROCESS_PROGRAM_H
#define PTRAIL_VALGRIND_PROCESS_PROGRAM_H

#include "valgrind/channel.h"

struct verdict {
    struct ptrail_channel_notice obstacle; /* its kind is NONE if there is none */
    bool is_script;
};

struct verdict program_examine(const char *path);

#endif
