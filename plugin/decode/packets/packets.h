/* Single packets and PSB headers, read by libipt from a part of a buffer that is in memory.
 * Offsets count from the start of the buffer's stream, so they hold while a ring moves on. */
#ifndef PTRAIL_DECODE_PACKETS_PACKETS_H
#define PTRAIL_DECODE_PACKETS_PACKETS_H

#include "decode/packets/timer.h"

enum {
    PTRAIL_PSB_BYTES = 16,
    PTRAIL_LEAD_BYTES = 16, /* of padding before the first byte, for libipt to search from */
};

/* A zeroed one holds nothing. */
struct ptrail_packets {
    PTRAIL_ARRAY(uint8_t) bytes;
    uint64_t begin;
    struct pt_packet_decoder *decoder;
};

static inline uint64_t ptrail_packets_end(const struct ptrail_packets *packets) {
    return packets->begin + packets->bytes.count - PTRAIL_LEAD_BYTES;
}

static inline uint8_t *ptrail_packets_at(const struct ptrail_packets *packets, uint64_t offset) {
    return packets->bytes.items + PTRAIL_LEAD_BYTES + (offset - packets->begin);
}

/* Both bring in the bytes up to `end`; the second keeps those that are there. */
struct ptrail_error *ptrail_packets_load(struct ptrail_packets *packets,
                                         const struct ptrail_buffer *buffer, uint64_t begin,
                                         uint64_t end);
struct ptrail_error *ptrail_packets_extend(struct ptrail_packets *packets,
                                           const struct ptrail_buffer *buffer, uint64_t end);
void ptrail_packets_deinit(struct ptrail_packets *packets);

/* Reads the packet at `*offset` and moves past it. Gives 0, or libipt's positive error code, which
 * is pte_eos unless the packet ends by `end`. */
int ptrail_packets_read(const struct ptrail_packets *packets, uint64_t *offset, uint64_t end,
                        struct pt_packet *packet);

/* The first PSB that begins at `from` or later. */
bool ptrail_packets_find_psb(const struct ptrail_packets *packets, uint64_t from, uint64_t *psb);

/* Undoes the compression of an address. Gives false if the packet has none. */
bool ptrail_packet_address(const struct pt_packet_ip *packet, uint64_t *last_address);

enum ptrail_header_form {
    PTRAIL_HEADER_PLAIN,
    PTRAIL_HEADER_ODD, /* damaged, or ended by an overflow */
    PTRAIL_HEADER_CUT, /* the bytes end inside it */
};

/* The packets from a PSB to its PSBEND. */
struct ptrail_header {
    enum ptrail_header_form form;
    bool has_address; /* tracing was on */
    bool has_event;   /* libipt would report one */
    enum pt_exec_mode mode;
    uint64_t address, end;
};

/* Feeds the header's timing packets to `timer`. */
struct ptrail_header ptrail_packets_read_header(const struct ptrail_packets *packets, uint64_t psb,
                                                uint64_t end, struct ptrail_timer *timer);

/* The code of the failure to work out a time that `packet` is, or 0. `awaits_tma` carries state
 * from packet to packet, and starts out false. */
int ptrail_packet_time_failure(const struct pt_packet *packet, bool *awaits_tma);

#endif
