#include "decode/packets/rows.h"

#define LOW_BITS UINT64_C(0x0101010101010101)  /* of each byte */
#define HIGH_BITS UINT64_C(0x8080808080808080) /* likewise; a full TNT has it set */

enum { TNT_BITS = 6, LONGEST_ROW_BYTES = 16 };

/* Kept apart from the reader, so that the compiler can hold it in registers. */
struct place {
    const uint8_t *next, *limit;
    uint64_t last_address;
    uint64_t side; /* has the top bit of the targets that it may take */
    uint64_t bits;
    unsigned count; /* of `bits` */
};

uint64_t ptrail_row_bits(const struct ptrail_row *row, unsigned *count) {
    uint64_t key = row->key & ~(uint64_t)PTRAIL_ROW_HAS_TARGET;
    *count = 0;
    if (!key)
        return PTRAIL_NO_BITS;
    unsigned highest = ptrail_bit_count(key), full = highest / 8, rest = highest % 8 - 1;
    uint64_t bits = __builtin_bswap64(key) >> 1;
    bits = (bits & UINT64_C(0x003f003f003f003f)) | (bits >> 2 & UINT64_C(0x0fc00fc00fc00fc0));
    bits = (bits & UINT64_C(0x00000fff00000fff)) | (bits >> 4 & UINT64_C(0x00fff00000fff000));
    bits = (bits & UINT64_C(0xffffff)) | (bits >> 8 & UINT64_C(0xffffff000000));
    bits = (bits | UINT64_C(1) << PTRAIL_ROW_BITS) >> (PTRAIL_ROW_BITS - TNT_BITS * full);
    *count = TNT_BITS * full + rest;
    return ((bits - 1) << rest) + (key >> (8 * full + 1));
}

unsigned ptrail_row_last_count(const struct ptrail_row *row) {
    uint64_t key = row->key & ~(uint64_t)PTRAIL_ROW_HAS_TARGET;
    return row->last_count || !key ? row->last_count : ptrail_bit_count(key) % 8 - 1;
}

/* One with 2, 4 or 6 bytes of address, the last being sign-extended. Gives the bits that it sets.
 */
static uint64_t common_tip_mask(uint8_t opcode) {
    static const uint64_t masks[256] = {
        [0x2d] = UINT16_MAX, [0x4d] = UINT32_MAX, [0x6d] = UINT64_MAX};
    return masks[opcode];
}

static size_t common_tip_size(uint64_t opcode) {
    return 1 + (opcode >> 4 & 6);
}

/* Does not move on. */
PTRAIL_ALWAYS_INLINE bool take_target(struct place *place, const uint8_t *tip, uint64_t mask,
                                      struct ptrail_row *row) {
    uint64_t payload = (uint64_t)((int64_t)(ptrail_load_u64(tip) << 8) >> 16);
    uint64_t target = place->last_address ^ ((place->last_address ^ payload) & mask);
    if (PTRAIL_UNLIKELY((target ^ place->side) >> 63))
        return false;
    row->target = place->last_address = target;
    return true;
}

/* Most rows stand in the buffer just as their key has them: full TNTs, then perhaps a shorter one,
 * then a TIP. Gives false for any other. */
PTRAIL_ALWAYS_INLINE bool take_plain_row(struct place *place, struct ptrail_row *row) {
    uint64_t word = ptrail_load_u64(place->next), odd_bytes = word & LOW_BITS;
    row->last_count = 0;
    if (PTRAIL_UNLIKELY(!odd_bytes)) {
        if (~word & HIGH_BITS)
            return false;
        row->key = word;
        row->target = place->last_address;
        place->next += sizeof word;
        return true;
    }
    uint64_t after_tnts = odd_bytes & -odd_bytes, key = word & (after_tnts - 1);
    /* The next row waits for the size of this one, so that is worked out from the word alone. */
    unsigned shift = (unsigned)__builtin_ctzll(odd_bytes);
    const uint8_t *tip = place->next + shift / 8;
    uint64_t mask = common_tip_mask((uint8_t)(word >> shift));
    if (PTRAIL_UNLIKELY(~word & HIGH_BITS & (after_tnts - 1) >> 8) ||
        PTRAIL_UNLIKELY(key < after_tnts >> 6) || PTRAIL_UNLIKELY(!mask) ||
        !take_target(place, tip, mask, row))
        return false;
    row->key = key | PTRAIL_ROW_HAS_TARGET;
    place->next = tip + common_tip_size(word >> shift);
    return true;
}

static uint64_t make_key(uint64_t bits, unsigned count) {
    unsigned full = count / TNT_BITS, rest = count % TNT_BITS;
    /* The oldest outcomes go to the top of 48 bits, which are then spread over eight bytes. */
    uint64_t key = bits << (PTRAIL_ROW_BITS - count);
    key = (key & UINT64_C(0xffffff)) | (key << 8 & UINT64_C(0xffffff00000000));
    key = (key & UINT64_C(0x00000fff00000fff)) | (key << 4 & UINT64_C(0x0fff00000fff0000));
    key = (key & UINT64_C(0x003f003f003f003f)) | (key << 2 & UINT64_C(0x3f003f003f003f00));
    key = __builtin_bswap64(key) << 1 | HIGH_BITS;
    if (full == sizeof key)
        return key;
    uint64_t last = ((bits & ((1U << rest) - 1)) | (uint64_t)(rest > 0) << rest) << 1;
    return (key & ((UINT64_C(1) << 8 * full) - 1)) | last << 8 * full;
}

PTRAIL_ALWAYS_INLINE void append(struct place *place, struct ptrail_row *row, uint64_t bits,
                                 unsigned count) {
    place->bits = ((place->bits - 1) << count) + bits;
    place->count += count;
    row->last_count = (uint8_t)count;
}

static bool take_mtc(struct ptrail_row_reader *reader, uint8_t payload) {
    struct ptrail_timer *timer = &reader->position.timer;
    if (reader->until_tsc != UINT64_MAX) {
        struct ptrail_timer later = *timer;
        ptrail_timer_take_mtc(&later, payload);
        if (later.now.coarse_tsc >= reader->until_tsc)
            return false;
    }
    ptrail_timer_take_mtc(timer, payload);
    return true;
}

/* Takes a PAD, a long TNT or an MTC, or gives false. */
PTRAIL_ALWAYS_INLINE bool take_other(struct ptrail_row_reader *reader, struct place *place,
                                     struct ptrail_row *row, bool is_timed) {
    const uint8_t *packet = place->next;
    ptrdiff_t room = place->limit - packet;
    if (packet[0] == PTRAIL_OPCODE_PAD) {
        place->next += room > 1;
        return room > 1;
    }
    if (packet[0] == PTRAIL_OPCODE_EXTENDED) {
        uint64_t bits = ptrail_load_u64(packet) >> 16;
        if (packet[1] != PTRAIL_EXTENDED_LONG_TNT || bits <= PTRAIL_NO_BITS || room < 8 ||
            place->count + ptrail_bit_count(bits) > 63)
            return false;
        append(place, row, bits, ptrail_bit_count(bits));
        place->next += 8;
        return true;
    }
    if (packet[0] != PTRAIL_OPCODE_MTC || room <= 2 || (is_timed && place->count) ||
        !take_mtc(reader, packet[1]))
        return false;
    place->next += 2;
    return true;
}

/* Takes a CYC of one or two bytes, or gives false. */
PTRAIL_ALWAYS_INLINE bool take_cyc(struct ptrail_row_reader *reader, struct place *place,
                                   bool is_timed) {
    const uint8_t *packet = place->next;
    unsigned has_more = packet[0] >> 2 & 1; /* too erratic to branch on */
    if (PTRAIL_UNLIKELY(has_more & (packet[1] | ptrail_cyc_ends_in_overflow(packet))) ||
        PTRAIL_UNLIKELY(place->limit - packet <= 2) || (is_timed && place->count))
        return false;
    if (is_timed)
        ptrail_timer_take_cycles(&reader->position.timer,
                                 packet[0] >> 3 | (has_more ? (uint64_t)(packet[1] >> 1) << 5 : 0));
    place->next += 1 + has_more;
    return true;
}

#define TWICE(...) __VA_ARGS__, __VA_ARGS__
#define EIGHT_TIMES(count) TWICE(TWICE(TWICE(count)))

/* Reads one packet at a time, and tells whether the row ends in a target. */
PTRAIL_ALWAYS_INLINE bool gather(struct ptrail_row_reader *reader, struct place *place,
                                 struct ptrail_row *row, bool is_timed) {
    /* Finding the highest bit is slow on some CPUs. */
    static const uint8_t counts[128] = {TWICE(0),
                                        TWICE(1),
                                        TWICE(TWICE(2)),
                                        EIGHT_TIMES(3),
                                        TWICE(EIGHT_TIMES(4)),
                                        TWICE(TWICE(EIGHT_TIMES(5))),
                                        TWICE(TWICE(TWICE(EIGHT_TIMES(6))))};
    row->last_count = (uint8_t)place->count;
    while (place->count < PTRAIL_ROW_BITS && place->next < place->limit) {
        if (ptrail_opcode_is_cyc(*place->next) && !take_cyc(reader, place, is_timed))
            return false;
        unsigned opcode = *place->next;
        if (ptrail_opcode_is_short_tnt(opcode)) {
            append(place, row, opcode >> 1, counts[opcode >> 1]);
            place->next++;
        } else if (common_tip_mask((uint8_t)opcode)) {
            const uint8_t *next = place->next + common_tip_size(opcode);
            if (next > place->limit ||
                !take_target(place, place->next, common_tip_mask((uint8_t)opcode), row))
                return false;
            place->next = next;
            return true;
        } else if (!ptrail_opcode_is_cyc(opcode) && !take_other(reader, place, row, is_timed)) {
            return false;
        }
    }
    return false;
}

PTRAIL_ALWAYS_INLINE bool take_any_row(struct ptrail_row_reader *reader, struct place *place,
                                       struct ptrail_row *row, bool is_timed) {
    bool has_target = gather(reader, place, row, is_timed);
    if (!has_target && !place->count)
        return false;
    unsigned count = PTRAIL_MIN(place->count, PTRAIL_ROW_BITS);
    place->count -= count;
    row->key =
        make_key(place->bits >> place->count, count) | (has_target ? PTRAIL_ROW_HAS_TARGET : 0);
    row->target = place->last_address;
    if (is_timed)
        row->tsc = reader->position.timer.now.fine_tsc;
    place->bits = ptrail_newest_bits(place->bits, place->count);
    return true;
}

PTRAIL_ALWAYS_INLINE size_t read_rows(struct ptrail_row_reader *reader, struct ptrail_row *rows,
                                      size_t most, bool is_timed) {
    struct ptrail_packet_reader *packets = &reader->position.packets;
    const uint8_t *first = ptrail_bytes_at(reader->bytes, packets->offset);
    struct place place = {first,
                          first + (reader->end - PTRAIL_MIN(packets->offset, reader->end)),
                          packets->last_address,
                          (uint64_t)reader->is_in_kernel << 63,
                          reader->bits,
                          ptrail_bit_count(reader->bits)};
    struct ptrail_row *row = rows;
    for (; row < rows + most; row++) {
        if (!is_timed && !place.count && !ptrail_opcode_is_cyc(*place.next)) {
            /* These cannot reach the limit. */
            size_t safe = (size_t)(place.limit - place.next) / LONGEST_ROW_BYTES;
            const struct ptrail_row *end = row + PTRAIL_MIN(safe, (size_t)(rows + most - row));
            while (row < end && take_plain_row(&place, row))
                row++;
        }
        if (row == rows + most || !take_any_row(reader, &place, row, is_timed))
            break;
    }
    packets->offset += (uint64_t)(place.next - first);
    packets->last_address = place.last_address;
    reader->bits = place.bits;
    return (size_t)(row - rows);
}

size_t ptrail_rows_read(struct ptrail_row_reader *reader, struct ptrail_row *rows, size_t most) {
    return reader->is_timed ? read_rows(reader, rows, most, true)
                            : read_rows(reader, rows, most, false);
}
