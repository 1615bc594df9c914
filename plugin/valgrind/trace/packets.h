/* Writing Intel PT packets, as volume 3 of the Intel manual defines them.
 *
 * Each function gives the place after what it wrote, and may spoil the eight bytes from there on.
 * A call of libipt's encoder for each packet would cost more than the instructions between them. */
#ifndef PTRAIL_VALGRIND_TRACE_PACKETS_H
#define PTRAIL_VALGRIND_TRACE_PACKETS_H

#include <stdint.h>

enum packet_header {
    PACKET_TIP_PGD = 0x01,
    PACKET_TIP = 0x0d,
    PACKET_TIP_PGE = 0x11,
    PACKET_TSC = 0x19,
    PACKET_FUP = 0x1d,
};

/* Outcomes of branches that are not written yet are a 1 and then a bit for each, oldest first. */
enum { NO_OUTCOMES = 1, OUTCOMES_IN_TNT = 6 };

/* No address is near this one, so the next is written in full. */
#define NO_LAST_IP (UINT64_C(1) << 63)

static inline uint8_t *put_bytes(uint8_t *at, uint64_t bytes, unsigned count) {
    __builtin_memcpy(at, &bytes, sizeof bytes);
    return at + count;
}

/* Spreads the top 48 bits over eight TNT packets. */
static inline void put_full_tnts(uint8_t *at, uint64_t bits) {
    bits = (bits & 0xffffff0000000000) >> 8 | (bits & 0x000000ffffff0000) >> 16;
    bits = (bits & 0x00fff00000fff000) << 4 | (bits & 0x00000fff00000fff);
    bits = (bits & 0x0fc00fc00fc00fc0) << 3 | (bits & 0x003f003f003f003f) << 1;
    put_bytes(at, __builtin_bswap64(bits | 0x8080808080808080), 8);
}

/* Leaves in `*outcomes` those that do not fill a packet. */
static inline uint8_t *put_most_outcomes(uint8_t *at, uint64_t *outcomes) {
    unsigned count = 63 - (unsigned)__builtin_clzll(*outcomes);
    unsigned full = count / OUTCOMES_IN_TNT, left = count % OUTCOMES_IN_TNT;
    uint64_t bits = *outcomes << (63 - count) << 1;
    put_full_tnts(at, bits);
    if (full > 8)
        put_full_tnts(at + 8, bits << 8 * OUTCOMES_IN_TNT);
    *outcomes = (*outcomes & ((1u << left) - 1)) | 1u << left;
    return at + full;
}

static inline uint8_t *put_outcomes(uint8_t *at, uint64_t outcomes) {
    if (outcomes >> (OUTCOMES_IN_TNT + 1))
        at = put_most_outcomes(at, &outcomes);
    *at = (uint8_t)(outcomes << 1);
    return at + (outcomes != NO_OUTCOMES);
}

/* Leaves out the high bytes that `ip` shares with the last one. */
static inline uint8_t *put_ip(uint8_t *at, enum packet_header header, uint64_t ip,
                              uint64_t *last_ip) {
    uint64_t changed = ip ^ *last_ip;
    unsigned words = 1 + (changed >> 16 != 0) + (changed >> 32 != 0), form = words;
    if (__builtin_expect(words == 3 && ip >> 47, 0)) {
        words = 4;
        form = 6;
    }
    *last_ip = ip;
    *at = (uint8_t)(header | form << 5);
    return put_bytes(at + 1, ip, 2 * words);
}

static inline uint8_t *put_disable(uint8_t *at) {
    return put_bytes(at, PACKET_TIP_PGD, 1);
}

static inline uint8_t *put_tsc(uint8_t *at, uint64_t tsc) {
    return put_bytes(at, tsc << 8 | PACKET_TSC, 8);
}

static inline uint8_t *put_64_bit_mode(uint8_t *at) {
    return put_bytes(at, 0x0199, 2);
}

static inline uint8_t *put_maintenance(uint8_t *at, uint64_t payload) {
    return put_bytes(put_bytes(at, 0x88c302, 3), payload, 8);
}

static inline uint8_t *put_psb(uint8_t *at) {
    return put_bytes(put_bytes(at, 0x8202820282028202, 8), 0x8202820282028202, 8);
}

static inline uint8_t *put_psb_end(uint8_t *at) {
    return put_bytes(at, 0x2302, 2);
}

#endif
