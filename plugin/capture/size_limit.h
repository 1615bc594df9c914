/* LLDB's words for a thread that does not fit, which the emulator needs too. */
#ifndef PTRAIL_CAPTURE_SIZE_LIMIT_H
#define PTRAIL_CAPTURE_SIZE_LIMIT_H

#include <inttypes.h>

#define PTRAIL_PAST_SIZE_LIMIT_FORMAT                                                              \
    "Thread %" PRIu64 " can't be traced as the process trace size limit has been reached. "        \
    "Consider retracing with a higher limit."

#endif
