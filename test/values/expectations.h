/* How programs/changes.c tells the test what the values must be at an instruction. */
#ifndef PTRAIL_TEST_VALUES_EXPECTATIONS_H
#define PTRAIL_TEST_VALUES_EXPECTATIONS_H

#include <stddef.h>
#include <stdint.h>

/* An instruction that does nothing, and that no compiler writes. */
#define EXPECTATION_BYTES "\x0f\x1f\x40\x7e"
#define EXPECTATION_CODE ".byte 0x0f, 0x1f, 0x40, 0x7e"

/* It is in eax, and is about the rsi bytes at rdi. */
enum expectation {
    EXPECT_BYTES, /* that have the hash in rdx */
    EXPECT_UNKNOWN,
    EXPECT_YMM9,
    EXPECT_WRITTEN_BY_CALL, /* last, by the system call with the number in rdx */
    EXPECTATION_COUNT
};

static inline uint64_t hash_bytes(const void *bytes, size_t size) {
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 1000003 + ((const volatile uint8_t *)bytes)[i];
    return hash;
}

#endif
