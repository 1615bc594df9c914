/* Branch outcomes in a word: 1 for taken, the oldest highest, all below a leading 1. */
#ifndef PTRAIL_DECODE_OUTCOMES_H
#define PTRAIL_DECODE_OUTCOMES_H

#include <stdbool.h>
#include <stdint.h>

/* For the loops that use outcomes up. */
#define PTRAIL_ALWAYS_INLINE static inline __attribute__((always_inline))
#define PTRAIL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { PTRAIL_NO_BITS = 1 };

static inline unsigned ptrail_bit_count(uint64_t bits) {
    return 63 - (unsigned)__builtin_clzll(bits);
}

static inline uint64_t ptrail_newest_bits(uint64_t bits, unsigned count) {
    return (bits & ((UINT64_C(1) << count) - 1)) | UINT64_C(1) << count;
}

static inline uint64_t ptrail_join_bits(uint64_t older, uint64_t newer) {
    return ((older - 1) << ptrail_bit_count(newer)) + newer;
}

/* Takes the oldest outcome. */
static inline bool ptrail_take_bit(uint64_t *bits) {
    unsigned left = ptrail_bit_count(*bits) - 1;
    bool taken = *bits >> left & 1;
    *bits = ptrail_newest_bits(*bits, left);
    return taken;
}

#endif
