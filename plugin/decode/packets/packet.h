/* Single packets, as the Intel manual's "Packet Definitions" give them.
 *
 * libipt's packet decoder would do for the older ones, but the release that distributions ship
 * stops at event trace, PEBS and trigger packets. Tests hold the two equal on the rest. */
#ifndef PTRAIL_DECODE_PACKETS_PACKET_H
#define PTRAIL_DECODE_PACKETS_PACKET_H

#include "decode/packets/bytes.h"

enum ptrail_packet_kind {
    PTRAIL_PACKET_UNKNOWN,
    /* These never come between others as more than filling. */
    PTRAIL_PACKET_PAD,
    PTRAIL_PACKET_TSC,
    PTRAIL_PACKET_TMA, /* value: the crystal clock, and the fast counter from bit 16 on */
    PTRAIL_PACKET_MTC,
    PTRAIL_PACKET_CYC,
    PTRAIL_PACKET_EVD,
    PTRAIL_PACKET_BBP,
    PTRAIL_PACKET_BIP,

    PTRAIL_PACKET_CBR,
    PTRAIL_PACKET_MNT,
    PTRAIL_PACKET_POWER, /* MWAIT, PWRE or PWRX */
    PTRAIL_PACKET_TNT,   /* value: outcomes, oldest highest, below a leading 1 */
    PTRAIL_PACKET_TIP,   /* the value of these four is a whole address */
    PTRAIL_PACKET_TIP_PGE,
    PTRAIL_PACKET_TIP_PGD,
    PTRAIL_PACKET_FUP,
    PTRAIL_PACKET_MODE_EXEC, /* value: 16, 32 or 64, or 0 for no mode */
    PTRAIL_PACKET_MODE_TSX,  /* value: 1 inside a transaction, 2 for an abort */
    PTRAIL_PACKET_PIP,       /* bit 0 of the value is set in a guest */
    PTRAIL_PACKET_VMCS,
    PTRAIL_PACKET_PSB,
    PTRAIL_PACKET_PSBEND,
    PTRAIL_PACKET_OVF,
    PTRAIL_PACKET_STOP,
    /* If one of these `has_address`, that is in a FUP after it. */
    PTRAIL_PACKET_PTW,
    PTRAIL_PACKET_EXSTOP,
    PTRAIL_PACKET_BEP,
    PTRAIL_PACKET_CFE,
    PTRAIL_PACKET_TRIG,
};

struct ptrail_packet {
    enum ptrail_packet_kind kind;
    uint8_t size;
    bool has_address;
    uint64_t value;
};

/* A place among packets, with all that the next one depends on. Copy it to look ahead. */
struct ptrail_packet_reader {
    uint64_t offset, last_address;
    uint8_t item_bytes; /* between BBP and BEP, the size of a BIP's payload; else 0 */
    bool cyc_may_hide_overflow;
};

/* Reads a packet and moves past it. Gives 0, or libipt's code for what is wrong, which is pte_eos
 * unless the packet ends by `end`. */
unsigned ptrail_packet_read(struct ptrail_packet_reader *reader, const struct ptrail_bytes *bytes,
                            uint64_t end, struct ptrail_packet *packet);

enum {
    PTRAIL_OPCODE_PAD = 0x00,
    PTRAIL_OPCODE_EXTENDED = 0x02,
    PTRAIL_OPCODE_TIP = 0x0d,
    PTRAIL_OPCODE_MTC = 0x59,
    PTRAIL_EXTENDED_LONG_TNT = 0xa3,
    PTRAIL_EXTENDED_OVF = 0xf3,
};

static inline bool ptrail_opcode_is_short_tnt(unsigned opcode) {
    return !(opcode & 1) && opcode > PTRAIL_OPCODE_EXTENDED;
}

static inline bool ptrail_opcode_is_cyc(unsigned opcode) {
    return (opcode & 3) == 3;
}

/* Erratum SKD007: an OVF can take the place of all but the first byte of a CYC. */
static inline bool ptrail_cyc_ends_in_overflow(const uint8_t *packet) {
    return (packet[1] | packet[2] << 8) == (PTRAIL_OPCODE_EXTENDED | PTRAIL_EXTENDED_OVF << 8);
}

#endif
