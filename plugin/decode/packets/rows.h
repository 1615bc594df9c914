/* The fast path's reader. It knows only TNT, TIP, PAD, MTC and CYC packets, and gives rows: the
 * outcomes up to the next target, or the first 48 of them. A row is the same however timing packets
 * and padding have cut up its TNTs. */
#ifndef PTRAIL_DECODE_PACKETS_ROWS_H
#define PTRAIL_DECODE_PACKETS_ROWS_H

#include "decode/outcomes.h"
#include "decode/packets/token_reader.h"

enum {
    PTRAIL_ROW_BITS = 48,
    PTRAIL_ROW_HAS_TARGET = 0x100, /* in a key; no short TNT has this bit */
};

struct ptrail_row {
    uint64_t key;    /* the outcomes, as the short TNTs that they would fill, and the flag above */
    uint64_t target; /* the last one so far, if the row has none */
    uint64_t tsc;    /* only where rows are timed */
    uint8_t last_count; /* of the outcomes in its last packet; 0 if that is the key's last byte */
};

/* Its outcomes, below a leading 1, and their number. */
uint64_t ptrail_row_bits(const struct ptrail_row *row, unsigned *count);
unsigned ptrail_row_last_count(const struct ptrail_row *row);

struct ptrail_row_reader {
    const struct ptrail_bytes *bytes;
    uint64_t end; /* no packet is read that goes past it, and no timing packet that ends there */
    uint64_t until_tsc; /* it stops before the MTC that tells this time or a later one */
    bool is_timed;      /* timing packets then end a row, and CYC packets count */
    bool is_in_kernel;  /* it stops before a target on the other side */
    struct ptrail_bookmark position;
    uint64_t bits; /* that were read but are in no row yet, below a leading 1 */
};

/* Whether there may be a row at a packet. Two bytes must be readable. */
static inline bool ptrail_row_may_begin(const uint8_t *packet) {
    return packet[0] == PTRAIL_OPCODE_EXTENDED
               ? packet[1] == PTRAIL_EXTENDED_LONG_TNT
               : (packet[0] & 3) != 1 || (packet[0] & 0x1f) == PTRAIL_OPCODE_TIP ||
                     packet[0] == PTRAIL_OPCODE_MTC;
}

/* Gives fewer than `most` only where it stops. */
size_t ptrail_rows_read(struct ptrail_row_reader *reader, struct ptrail_row *rows, size_t most);

#endif
