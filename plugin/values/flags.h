/* The flags register, from the last operation that set the arithmetic flags. */
#ifndef PTRAIL_VALUES_FLAGS_H
#define PTRAIL_VALUES_FLAGS_H

#include "recording/value_format.h"

#include <stdbool.h>

/* Flags that the Intel manual leaves undefined come out as the emulator has them. Gives false for
 * an operation that it does not know. */
bool ptrail_value_state_flags(const struct ptrail_value_state *state, uint64_t *rflags);

#endif
