/* The instructions that a program completes on the real CPU, found with ptrace. */
#ifndef PTRAIL_TEST_CAPTURE_EMULATOR_SINGLE_STEP_H
#define PTRAIL_TEST_CAPTURE_EMULATOR_SINGLE_STEP_H

#include "support/listing.h"

/* For a program of one thread. `arguments` end with null. A repeated string instruction counts
 * once, as in a trace. */
struct address_list single_step(const char *const *arguments);

#endif
