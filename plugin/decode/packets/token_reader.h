/* A PSB block as a row of tokens: branch outcomes, branch targets and events.
 *
 * Two readers make them. Ours binds the common packets and gives up on anything else; the block is
 * then read again by libipt's query decoder, which knows overflows, errata, rare events and damage.
 * Either way, one walker follows the code. */
#ifndef PTRAIL_DECODE_PACKETS_TOKEN_READER_H
#define PTRAIL_DECODE_PACKETS_TOKEN_READER_H

#include "decode/packets/packets.h"

enum ptrail_token_kind {
    PTRAIL_TOKEN_BITS,   /* value: outcomes, oldest highest, below a leading 1 */
    PTRAIL_TOKEN_TARGET, /* `to` */
    PTRAIL_TOKEN_END,
    PTRAIL_TOKEN_DAMAGE, /* value: libipt's code */
    PTRAIL_TOKEN_RARE,   /* our reader gives up */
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
    PTRAIL_TOKEN_NOTE,   /* tells no more than its time and mode */
    PTRAIL_TOKEN_BROKEN, /* value: libipt's code */
};

struct ptrail_token {
    enum ptrail_token_kind kind;
    enum pt_exec_mode mode; /* from here on, if it is known */
    bool has_at, has_to, has_tick;
    uint8_t payload_size;
    uint64_t at, to, value;
    uint64_t tick_tsc;
    struct ptrail_moment time;
};

static inline bool ptrail_token_is_event(const struct ptrail_token *token) {
    return token->kind >= PTRAIL_TOKEN_ENABLE;
}

/* All that our reader knows, so a copy of it can resume reading. */
struct ptrail_token_reader_state {
    uint64_t offset, last_address;
    struct ptrail_timer timer;
    bool is_enabled, awaits_tma;
    bool owes_status; /* the header's events are still to come */
    enum pt_exec_mode status_mode;
};

struct ptrail_token_reader {
    struct ptrail_packets *packets;
    uint64_t begin, end; /* of the block */
    struct ptrail_token_reader_state position;
    struct pt_query_decoder *libipt; /* null while our reader is in use */
    int libipt_status;
};

/* Our reader. `position.timer` must be fresh. Starting gives false if the header is rare. */
bool ptrail_token_reader_start(struct ptrail_token_reader *reader, struct ptrail_header *header);
void ptrail_token_reader_read(struct ptrail_token_reader *reader, struct ptrail_token *token);

/* Makes libipt the reader. Timing packets that it would choke on are counted, and blanked in
 * memory. The caller frees `libipt`. */
struct ptrail_error *ptrail_token_reader_use_libipt(struct ptrail_token_reader *reader,
                                                    const struct pt_errata *errata,
                                                    uint64_t time_failures[PTRAIL_LIBIPT_KINDS]);
void ptrail_token_reader_start_libipt(struct ptrail_token_reader *reader,
                                      struct ptrail_header *header);
void ptrail_token_reader_read_libipt(struct ptrail_token_reader *reader,
                                     struct ptrail_token *token);

/* Erratum SKD007: an overflow can cut a CYC after one byte, so that it seems to hold half the OVF.
 * Three bytes must be readable. */
static inline bool ptrail_cyc_may_hide_overflow(const uint8_t *packet) {
    return (packet[1] | packet[2] << 8) == 0xf302;
}

#endif
