/* The fast path's own reader of packets. It gathers a row: the outcomes up to the next target,
 * or the first 48 of them. A row is the same however timing packets have cut up its TNTs. */
#ifndef PTRAIL_DECODE_WALKER_ROWS_H
#define PTRAIL_DECODE_WALKER_ROWS_H

#include "decode/walker/state.h"

#define PTRAIL_ALWAYS_INLINE static inline __attribute__((always_inline))
#define PTRAIL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

struct ptrail_row {
    const uint8_t *next; /* the packet after its outcomes */
    uint64_t bits;       /* the low `count` of them are the outcomes, oldest highest */
    unsigned count;      /* may pass 48, if its last packet does */
    bool has_target;     /* at `next` */
};

/* Lets the fast path take back the timing packets of a row that it could not finish. */
struct ptrail_saved_timer {
    const uint8_t *row_start;
    struct ptrail_timer timer;
};

struct ptrail_row_reader {
    struct ptrail_walker *walker;
    const uint8_t *limit;
    struct ptrail_saved_timer saved;
};

/* By a short TNT's byte, shifted right by one. */
extern const uint8_t ptrail_outcome_counts[128];

/* Takes an MTC, unless the owner's time ends with it. */
bool ptrail_row_take_mtc(struct ptrail_row_reader *reader, const uint8_t *start, uint8_t payload);
void ptrail_row_take_cycles(struct ptrail_row_reader *reader, const uint8_t *start,
                            uint64_t cycles);

/* One with 2, 4 or 6 bytes of address, the last being sign-extended. */
static inline bool ptrail_opcode_is_common_tip(unsigned opcode) {
    return (opcode & 0x9f) == PTRAIL_OPCODE_TIP && opcode != PTRAIL_OPCODE_TIP;
}

static inline unsigned ptrail_common_tip_size(const uint8_t *packet) {
    return 1 + (*packet >> 4 & 6);
}

static inline uint64_t ptrail_common_tip_address(const uint8_t *packet, uint64_t last_address) {
    static const uint64_t updated_bits[] = {0, UINT16_MAX, UINT32_MAX, UINT64_MAX};
    uint64_t payload = (uint64_t)((int64_t)(ptrail_load_u64(packet) << 8) >> 16);
    return last_address ^ ((last_address ^ payload) & updated_bits[*packet >> 5]);
}

PTRAIL_ALWAYS_INLINE void ptrail_row_append(struct ptrail_row *row, uint64_t bits, unsigned count) {
    row->bits = ((row->bits - 1) << count) + bits;
    row->count += count;
}

/* Takes up to eight full TNTs and a shorter one after them, without a branch that depends on how
 * many there are. The row has fewer than six outcomes so far. */
PTRAIL_ALWAYS_INLINE void ptrail_row_take_word(struct ptrail_row *row) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word = ptrail_load_u64(row->next);
    uint64_t not_full = (~word >> 7 | word) & ones;
    unsigned full = not_full ? (unsigned)__builtin_ctzll(not_full) / 8 : 8;
    uint64_t bits = __builtin_bswap64(word) >> 1;
    bits = (bits & UINT64_C(0x003f003f003f003f)) | (bits >> 2 & UINT64_C(0x0fc00fc00fc00fc0));
    bits = (bits & UINT64_C(0x00000fff00000fff)) | (bits >> 4 & UINT64_C(0x00fff00000fff000));
    bits = (bits & UINT64_C(0xffffff)) | (bits >> 8 & UINT64_C(0xffffff000000));
    row->bits = row->bits << 6 * full | bits >> (PTRAIL_LONG_RUN_BITS - 6 * full);
    row->count += 6 * full;
    row->next += full;

    unsigned opcode = *row->next;
    unsigned is_short = ~opcode & (opcode > PTRAIL_OPCODE_EXTENDED) & (full < 8);
    unsigned last = (((opcode >> 1) - 1) & -is_short) + 1;
    ptrail_row_append(row, last, ptrail_outcome_counts[last]);
    row->next += is_short;
}

/* Takes a packet that is neither a short TNT nor a TIP, or gives false. A chunk must not end
 * between a timing packet and the packet that it belongs to. */
PTRAIL_ALWAYS_INLINE bool ptrail_row_take_other(struct ptrail_row_reader *reader,
                                                struct ptrail_row *row, const uint8_t *start,
                                                bool is_timed) {
    const uint8_t *packet = row->next;
    ptrdiff_t room = reader->limit - packet;
    if (packet[0] == PTRAIL_OPCODE_PAD) {
        row->next += room > 1;
        return room > 1;
    }
    if (packet[0] == PTRAIL_OPCODE_EXTENDED) {
        uint64_t bits = ptrail_load_u64(packet) >> 16;
        if (packet[1] != PTRAIL_EXTENDED_LONG_TNT || bits < 2 || room < 8 ||
            row->count + ptrail_bit_count(bits) > 63)
            return false;
        ptrail_row_append(row, bits, ptrail_bit_count(bits));
        row->next += 8;
        return true;
    }
    if (packet[0] != PTRAIL_OPCODE_MTC || room <= 2 || (is_timed && row->count) ||
        !ptrail_row_take_mtc(reader, start, packet[1]))
        return false;
    row->next += 2;
    return true;
}

PTRAIL_ALWAYS_INLINE bool ptrail_row_take_cyc(struct ptrail_row_reader *reader,
                                              struct ptrail_row *row, const uint8_t *start,
                                              bool is_timed) {
    const uint8_t *packet = row->next;
    unsigned has_more = packet[0] >> 2 & 1; /* too erratic to branch on */
    if (PTRAIL_UNLIKELY(has_more & (packet[1] | ptrail_cyc_ends_in_overflow(packet))) ||
        PTRAIL_UNLIKELY(reader->limit - packet <= 2) || (is_timed && row->count))
        return false;
    if (is_timed)
        ptrail_row_take_cycles(reader, start,
                               packet[0] >> 3 | (has_more ? (uint64_t)(packet[1] >> 1) << 5 : 0));
    row->next += 1 + has_more;
    return true;
}

/* Adds to the outcomes that `row` has. If `is_timed`, a timing packet ends the row. */
PTRAIL_ALWAYS_INLINE void ptrail_row_gather(struct ptrail_row_reader *reader,
                                            struct ptrail_row *row, bool is_timed) {
    const uint8_t *start = row->next, *limit = reader->limit;
    row->has_target = false;
    if (row->count < PTRAIL_RUN_BITS && limit - start > 8 && !ptrail_opcode_is_cyc(*start))
        ptrail_row_take_word(row);
    while (row->count < PTRAIL_LONG_RUN_BITS && row->next < limit) {
        if (ptrail_opcode_is_cyc(*row->next) && !ptrail_row_take_cyc(reader, row, start, is_timed))
            return;
        unsigned opcode = *row->next;
        if (ptrail_opcode_is_common_tip(opcode)) {
            row->has_target = ptrail_common_tip_size(row->next) <= limit - row->next;
            return;
        }
        if (ptrail_opcode_is_short_tnt(opcode)) {
            ptrail_row_append(row, opcode >> 1, ptrail_outcome_counts[opcode >> 1]);
            row->next++;
        } else if (!ptrail_opcode_is_cyc(opcode) &&
                   !ptrail_row_take_other(reader, row, start, is_timed)) {
            return;
        }
    }
}

#endif
