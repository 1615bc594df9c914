/* Writing Intel PT packets into a ring, as volume 3 of the Intel manual defines them.
 *
 * libipt's encoder cannot wrap around, and a call for each packet would cost more than emulating
 * the instructions between them. */
#ifndef PTRAIL_CAPTURE_QEMU_PACKETS_H
#define PTRAIL_CAPTURE_QEMU_PACKETS_H

#include <stdbool.h>
#include <stdint.h>

enum packet_header {
    PACKET_TIP_PGD = 0x01,
    PACKET_TIP = 0x0d,
    PACKET_TIP_PGE = 0x11,
    PACKET_TSC = 0x19,
    PACKET_FUP = 0x1d,
};

enum { NO_TNT_BITS = 1, FULL_TNT = 1 << 6 };

struct packets {
    uint64_t tnt; /* a 1, then the bits that are not written yet, oldest first */
    uint8_t *ring;
    uint64_t mask;
    uint64_t *head; /* moves by whole packets, so a killed program leaves a sound trace */
    uint64_t last_ip;
};

static inline void packets_put(struct packets *packets, uint8_t header, uint64_t payload,
                               unsigned payload_size) {
    uint8_t *ring = packets->ring;
    uint64_t mask = packets->mask, head = *packets->head;
    ring[head++ & mask] = header;
    for (unsigned i = 0; i < payload_size; i++, payload >>= 8)
        ring[head++ & mask] = (uint8_t)payload;
    *packets->head = head;
}

static inline void packets_flush_tnt(struct packets *packets) {
    if (packets->tnt != NO_TNT_BITS)
        packets_put(packets, (uint8_t)(packets->tnt << 1), 0, 0);
    packets->tnt = NO_TNT_BITS;
}

/* Leaves out the high bytes that `ip` shares with the last one. */
static inline void packets_put_ip(struct packets *packets, enum packet_header header, uint64_t ip) {
    uint64_t changed = ip ^ packets->last_ip;
    packets->last_ip = ip;
    packets_flush_tnt(packets);
    if (!(changed >> 16))
        packets_put(packets, header | 1 << 5, ip, 2);
    else if (!(changed >> 32))
        packets_put(packets, header | 2 << 5, ip, 4);
    else if (!(ip >> 47))
        packets_put(packets, header | 3 << 5, ip, 6);
    else
        packets_put(packets, header | 6 << 5, ip, 8);
}

static inline void packets_put_tsc(struct packets *packets, uint64_t tsc) {
    packets_flush_tnt(packets);
    packets_put(packets, PACKET_TSC, tsc, 7);
}

static inline void packets_put_disable(struct packets *packets) {
    packets_flush_tnt(packets);
    packets_put(packets, PACKET_TIP_PGD, 0, 0);
}

static inline void packets_put_64_bit_mode(struct packets *packets) {
    packets_put(packets, 0x99, 0x01, 1);
}

static inline void packets_put_psb(struct packets *packets) {
    packets_flush_tnt(packets);
    for (int i = 0; i < 8; i++)
        packets_put(packets, 0x02, 0x82, 1);
    /* No address is near this one, so the next is written in full. CPUs do so, and perf needs it.
     */
    packets->last_ip = UINT64_C(1) << 63;
}

static inline void packets_put_psb_end(struct packets *packets) {
    packets_put(packets, 0x02, 0x23, 1);
}

#endif
