/* A PSB block as a row of tokens: branch outcomes, branch targets and events. A token is one packet
 * or several that belong together. The reader never looks at code. */
#ifndef PTRAIL_DECODE_PACKETS_TOKEN_READER_H
#define PTRAIL_DECODE_PACKETS_TOKEN_READER_H

#include "decode/packets/timer.h"
#include "decode/stream.h"

/* An MNT packet with this in its top 16 bits comes from ptrail's emulator, just before a FUP. The
 * other bits count the backward direct jumps and calls since the last use of the trace. */
enum { PTRAIL_LOOP_COUNT_TAG = 0x7074, PTRAIL_LOOP_COUNT_BITS = 48 };

enum ptrail_token_kind {
    PTRAIL_TOKEN_BITS,   /* value: outcomes, oldest highest, below a leading 1 */
    PTRAIL_TOKEN_TARGET, /* `to` */
    PTRAIL_TOKEN_END,
    PTRAIL_TOKEN_DAMAGE, /* value: libipt's code */
    /* Events. One that has `at` happened just before the instruction there. */
    PTRAIL_TOKEN_ENABLE,
    PTRAIL_TOKEN_DISABLE,   /* by an instruction, which may have gone `to` somewhere */
    PTRAIL_TOKEN_INTERRUPT, /* which disabled tracing */
    PTRAIL_TOKEN_DIVERT,
    PTRAIL_TOKEN_OVERFLOW,
    PTRAIL_TOKEN_TRANSACTION, /* value: enum ptrail_mark_kind */
    PTRAIL_TOKEN_PTWRITE,     /* value: the payload; `at` names the instruction itself */
    PTRAIL_TOKEN_CONTEXT,     /* value: the enum ptrail_role that sets it, besides far branches */
    PTRAIL_TOKEN_STOP,
    PTRAIL_TOKEN_STATUS, /* tells no more than its time and mode */
};

struct ptrail_token {
    enum ptrail_token_kind kind;
    uint8_t mode; /* the execution mode from here on, or 0 if it stays */
    uint8_t payload_size;
    bool has_at, has_to, has_loop_count;
    uint64_t at, to, value, loop_count;
    struct ptrail_clock_reading time;
};

static inline bool ptrail_token_is_event(const struct ptrail_token *token) {
    return token->kind >= PTRAIL_TOKEN_ENABLE;
}

/* All that the reader knows, so a copy of it can resume reading. */
struct ptrail_bookmark {
    struct ptrail_packet_reader packets;
    struct ptrail_timer timer;
    bool is_in_guest;
};

struct ptrail_token_reader {
    const struct ptrail_bytes *bytes;
    uint64_t end; /* of the PSB block */
    struct ptrail_bookmark position;
    uint64_t *time_failures; /* counted by libipt's code; may be null */
};

/* The packets from a PSB to its PSBEND. */
struct ptrail_header {
    unsigned failure; /* libipt's code, which is pte_eos if the bytes end inside the header */
    bool has_address; /* tracing was on */
    bool has_status;  /* it tells more than a time and an address */
    uint8_t mode;
    uint64_t address;
};

/* Sets the position from the header of the PSB at offset `psb`. */
struct ptrail_header ptrail_token_reader_start(struct ptrail_token_reader *reader,
                                               const struct ptrail_stream *stream, uint64_t psb);
void ptrail_token_reader_read(struct ptrail_token_reader *reader, struct ptrail_token *token);

/* Reads one packet and takes what it says of the time. Gives what ptrail_packet_read() does. */
unsigned ptrail_token_reader_take_packet(struct ptrail_token_reader *reader,
                                         struct ptrail_packet *packet);

#endif
