#include "decode/packets/packet.h"

#include <intel-pt.h>

enum { LONGEST_CYC = 9, TMA_BYTES = 7 };

static uint64_t low_bytes(uint64_t value, unsigned count) {
    return count < sizeof value ? value & ((UINT64_C(1) << 8 * count) - 1) : value;
}

/* The top three bits of the opcode say how much of the last address is replaced. */
static unsigned read_address(const uint8_t *bytes, uint64_t last_address,
                             struct ptrail_packet *packet) {
    enum { SIGN_EXTENDED = 3 };
    static const uint8_t sizes[8] = {1, 3, 5, 7, 7, 0, 9, 0};
    unsigned form = bytes[0] >> 5;
    if (!sizes[form])
        return pte_bad_packet;
    packet->size = sizes[form];
    packet->has_address = form;
    uint64_t payload = ptrail_load_u64(bytes + 1);
    packet->value = form == SIGN_EXTENDED
                        ? (uint64_t)((int64_t)(payload << 16) >> 16)
                        : last_address ^ low_bytes(last_address ^ payload, packet->size - 1U);
    return 0;
}

static unsigned read_cycles(const struct ptrail_packet_reader *reader, const uint8_t *bytes,
                            struct ptrail_packet *packet) {
    bool has_more = bytes[0] & 4;
    if (has_more && reader->cyc_may_hide_overflow && ptrail_cyc_ends_in_overflow(bytes)) {
        *packet = (struct ptrail_packet){PTRAIL_PACKET_PAD, 1};
        return 0;
    }
    *packet = (struct ptrail_packet){PTRAIL_PACKET_CYC, 1, .value = bytes[0] >> 3};
    for (unsigned shift = 5; has_more; shift += 7) {
        if (packet->size == LONGEST_CYC)
            return pte_bad_packet;
        packet->value |= (uint64_t)(bytes[packet->size] >> 1) << shift;
        has_more = bytes[packet->size++] & 1;
    }
    return 0;
}

static unsigned read_mode(const uint8_t *bytes, struct ptrail_packet *packet) {
    static const uint8_t modes[4] = {16, 64, 32, 0};
    unsigned leaf = bytes[1] >> 5, bits = bytes[1] & 3;
    *packet = leaf ? (struct ptrail_packet){PTRAIL_PACKET_MODE_TSX, 2, .value = bits}
                   : (struct ptrail_packet){PTRAIL_PACKET_MODE_EXEC, 2, .value = modes[bits]};
    return leaf > 1 ? pte_bad_packet : 0;
}

/* Erratum SKZ84: in a guest, a TMA can be garbage, and then has one more byte. */
static void read_tma(struct ptrail_packet *packet) {
    uint64_t crystal = packet->value & UINT16_MAX, fast_counter = packet->value >> 24;
    if (packet->value >> 16 & UINT8_MAX || fast_counter >> 9)
        *packet = (struct ptrail_packet){PTRAIL_PACKET_PAD, TMA_BYTES + 1};
    else
        packet->value = crystal | fast_counter << 16;
}

static unsigned read_extended(const uint8_t *bytes, struct ptrail_packet *packet) {
    static const struct {
        uint8_t kind, size;
        bool has_address;
    } forms[256] = {
        [0x03] = {PTRAIL_PACKET_CBR, 4},
        [0x12] = {PTRAIL_PACKET_PTW, 6},
        [0x13] = {PTRAIL_PACKET_CFE, 4},
        [0x22] = {PTRAIL_PACKET_POWER, 4},
        [0x23] = {PTRAIL_PACKET_PSBEND, 2},
        [0x32] = {PTRAIL_PACKET_PTW, 10},
        [0x33] = {PTRAIL_PACKET_BEP, 2},
        [0x43] = {PTRAIL_PACKET_PIP, 8},
        [0x53] = {PTRAIL_PACKET_EVD, 11},
        [0x62] = {PTRAIL_PACKET_EXSTOP, 2},
        [0x63] = {PTRAIL_PACKET_BBP, 3},
        [0x73] = {PTRAIL_PACKET_TMA, TMA_BYTES},
        [0x82] = {PTRAIL_PACKET_PSB, PTRAIL_PSB_BYTES},
        [0x83] = {PTRAIL_PACKET_STOP, 2},
        [0x92] = {PTRAIL_PACKET_PTW, 6, true},
        [0xa2] = {PTRAIL_PACKET_POWER, 7},
        [PTRAIL_EXTENDED_LONG_TNT] = {PTRAIL_PACKET_TNT, 8},
        [0xb2] = {PTRAIL_PACKET_PTW, 10, true},
        [0xb3] = {PTRAIL_PACKET_BEP, 2, true},
        [0xc2] = {PTRAIL_PACKET_POWER, 10},
        [0xc3] = {PTRAIL_PACKET_MNT, 11},
        [0xc8] = {PTRAIL_PACKET_VMCS, 7},
        [0xe2] = {PTRAIL_PACKET_EXSTOP, 2, true},
        [PTRAIL_EXTENDED_OVF] = {PTRAIL_PACKET_OVF, 2},
    };
    uint8_t opcode = bytes[1], size = forms[opcode].size;
    if (!size) {
        packet->size = 2;
        return pte_bad_opc;
    }
    *packet = (struct ptrail_packet){forms[opcode].kind, size, forms[opcode].has_address,
                                     low_bytes(ptrail_load_u64(bytes + 2), size - 2U)};
    switch (packet->kind) {
    case PTRAIL_PACKET_TNT:
        return packet->value > 1 ? 0 : pte_bad_packet;
    case PTRAIL_PACKET_TMA:
        read_tma(packet);
        return 0;
    case PTRAIL_PACKET_CBR:
        packet->value &= UINT8_MAX;
        return 0;
    case PTRAIL_PACKET_CFE:
        packet->has_address = bytes[2] & 0x80;
        return 0;
    case PTRAIL_PACKET_MNT:
        packet->value = ptrail_load_u64(bytes + 3);
        return bytes[2] == 0x88 ? 0 : pte_bad_opc;
    default:
        return 0;
    }
}

static unsigned read_any(const struct ptrail_packet_reader *reader, const uint8_t *bytes,
                         struct ptrail_packet *packet) {
    static const uint8_t with_addresses[32] = {[0x01] = PTRAIL_PACKET_TIP_PGD,
                                               [PTRAIL_OPCODE_TIP] = PTRAIL_PACKET_TIP,
                                               [0x11] = PTRAIL_PACKET_TIP_PGE,
                                               [0x1d] = PTRAIL_PACKET_FUP};
    unsigned opcode = bytes[0];
    *packet = (struct ptrail_packet){with_addresses[opcode & 0x1f], 1};
    if (packet->kind)
        return read_address(bytes, reader->last_address, packet);
    if (ptrail_opcode_is_cyc(opcode))
        return read_cycles(reader, bytes, packet);
    if (ptrail_opcode_is_short_tnt(opcode)) {
        *packet = reader->item_bytes && (opcode & 7) == 4
                      ? (struct ptrail_packet){PTRAIL_PACKET_BIP, (uint8_t)(1 + reader->item_bytes)}
                      : (struct ptrail_packet){PTRAIL_PACKET_TNT, 1, .value = opcode >> 1};
        return 0;
    }
    switch (opcode) {
    case PTRAIL_OPCODE_PAD:
        packet->kind = PTRAIL_PACKET_PAD;
        return 0;
    case PTRAIL_OPCODE_EXTENDED:
        return read_extended(bytes, packet);
    case 0x19:
        *packet =
            (struct ptrail_packet){PTRAIL_PACKET_TSC, 8, .value = ptrail_load_u64(bytes) >> 8};
        return 0;
    case PTRAIL_OPCODE_MTC:
        *packet = (struct ptrail_packet){PTRAIL_PACKET_MTC, 2, .value = bytes[1]};
        return 0;
    case 0x99:
        return read_mode(bytes, packet);
    case 0xd9: /* an instruction count may follow */
        *packet =
            (struct ptrail_packet){PTRAIL_PACKET_TRIG, bytes[1] & 0x40 ? 5 : 3, bytes[1] & 0x80};
        return 0;
    default:
        return pte_bad_opc;
    }
}

static bool may_stand_among_items(enum ptrail_packet_kind kind) {
    return (kind <= PTRAIL_PACKET_POWER && kind != PTRAIL_PACKET_EVD) ||
           kind == PTRAIL_PACKET_FUP || kind == PTRAIL_PACKET_EXSTOP;
}

unsigned ptrail_packet_read(struct ptrail_packet_reader *reader, const struct ptrail_bytes *bytes,
                            uint64_t end, struct ptrail_packet *packet) {
    if (reader->offset >= end)
        return pte_eos;
    unsigned failure = read_any(reader, ptrail_bytes_at(bytes, reader->offset), packet);
    if (packet->size > end - reader->offset)
        return pte_eos;
    if (failure)
        return failure;
    reader->offset += packet->size;
    if (packet->kind >= PTRAIL_PACKET_TIP && packet->kind <= PTRAIL_PACKET_FUP)
        reader->last_address = packet->value;
    else if (packet->kind == PTRAIL_PACKET_OVF)
        reader->last_address = 0;
    if (packet->kind == PTRAIL_PACKET_BBP)
        reader->item_bytes = packet->value & 0x80 ? 4 : 8;
    else if (!may_stand_among_items(packet->kind))
        reader->item_bytes = 0;
    return 0;
}
