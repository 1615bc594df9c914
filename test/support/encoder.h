/* Writing Intel PT packets, with libipt's encoder. A test fails at once if that does. */
#ifndef PTRAIL_TEST_ENCODER_H
#define PTRAIL_TEST_ENCODER_H

#include "base/array.h"

#include <intel-pt.h>

/* A zeroed one is empty; free(bytes.items) ends it. */
struct encoder {
    PTRAIL_ARRAY(uint8_t) bytes;
    uint64_t last_address;
};

void encode_bytes(struct encoder *encoder, const void *bytes, size_t size);
void encode_packet(struct encoder *encoder, struct pt_packet packet);
/* Outcomes lie below a leading 1, oldest highest. */
void encode_outcomes(struct encoder *encoder, uint64_t bits, bool is_long);
/* Uses the shortest form of at least `least_bytes` that fits. Address 0 is left out. */
void encode_address(struct encoder *encoder, enum pt_packet_type type, uint64_t address,
                    unsigned least_bytes);
void encode_mode(struct encoder *encoder, unsigned bits);
void encode_transaction(struct encoder *encoder, bool is_inside, bool aborts);
/* A whole PSB+ in 64-bit mode. A TSC or address of 0 is left out. */
void encode_header(struct encoder *encoder, uint64_t tsc, uint64_t address);

#endif
