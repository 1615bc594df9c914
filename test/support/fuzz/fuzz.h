/* What a fuzz target defines, and what it may call. */
#ifndef PTRAIL_TEST_SUPPORT_FUZZ_FUZZ_H
#define PTRAIL_TEST_SUPPORT_FUZZ_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Runs once, first. It sets up what the target needs and calls fuzz_add_seed() for each seed. */
void fuzz_prepare(void);
/* Tries one input and returns 0. It aborts if the code under test breaks a promise. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void fuzz_add_seed(const void *bytes, size_t size);

#endif
