#include "decode/packets/token_reader.h"

#include "decode/path.h"

#include <intel-pt.h>

unsigned ptrail_token_reader_take_packet(struct ptrail_token_reader *reader,
                                         struct ptrail_packet *packet) {
    struct ptrail_bookmark *position = &reader->position;
    unsigned failure = ptrail_packet_read(&position->packets, reader->bytes, reader->end, packet);
    if (failure)
        return failure;
    if (packet->kind == PTRAIL_PACKET_PIP)
        position->is_in_guest = packet->value & 1;
    /* A guest has a TSC of its own, which says nothing about the host's time. */
    bool is_clock = packet->kind == PTRAIL_PACKET_TSC || packet->kind == PTRAIL_PACKET_TMA;
    if (packet->kind > PTRAIL_PACKET_CBR || (is_clock && position->is_in_guest))
        return 0;
    unsigned time_failure = ptrail_timer_take(&position->timer, packet);
    if (time_failure && reader->time_failures)
        reader->time_failures[time_failure]++;
    if (time_failure)
        packet->kind = PTRAIL_PACKET_PAD;
    return 0;
}

static bool is_filling(const struct ptrail_packet *packet) {
    return packet->kind <= PTRAIL_PACKET_BIP;
}

struct ptrail_header ptrail_token_reader_start(struct ptrail_token_reader *reader,
                                               const struct ptrail_stream *stream, uint64_t psb) {
    struct ptrail_bookmark *position = &reader->position;
    const struct ptrail_timer fresh_timer = {.clock = &stream->recording->clock,
                                             .high_bits = stream->tsc_high_bits};
    struct ptrail_header header = {0};
    *position = (struct ptrail_bookmark){
        {psb + PTRAIL_PSB_BYTES, .cyc_may_hide_overflow = stream->errata.skd007}, fresh_timer};
    for (struct ptrail_packet packet = {0}; packet.kind != PTRAIL_PACKET_PSBEND;) {
        const struct ptrail_packet_reader before = position->packets;
        unsigned failure = ptrail_token_reader_take_packet(reader, &packet);
        if (failure)
            return (struct ptrail_header){failure};
        switch (packet.kind) {
        case PTRAIL_PACKET_OVF: /* it has swallowed the PSBEND */
            position->packets = before;
            packet.kind = PTRAIL_PACKET_PSBEND;
            break;
        case PTRAIL_PACKET_FUP:
            header.has_address = packet.has_address;
            header.address = packet.value;
            break;
        case PTRAIL_PACKET_MODE_EXEC:
            header.mode = (uint8_t)packet.value;
            header.has_status = true;
            break;
        case PTRAIL_PACKET_MODE_TSX:
        case PTRAIL_PACKET_CBR:
        case PTRAIL_PACKET_PIP:
        case PTRAIL_PACKET_VMCS:
        case PTRAIL_PACKET_MNT:
            header.has_status = true;
            break;
        default:
            if (!is_filling(&packet) && packet.kind != PTRAIL_PACKET_PSBEND)
                return (struct ptrail_header){pte_bad_context};
        }
    }
    if (position->is_in_guest)
        position->timer = fresh_timer;
    return header;
}

static enum ptrail_packet_kind peek(const struct ptrail_token_reader *reader,
                                    struct ptrail_packet *packet) {
    struct ptrail_packet_reader ahead = reader->position.packets;
    return ptrail_packet_read(&ahead, reader->bytes, reader->end, packet) ? PTRAIL_PACKET_UNKNOWN
                                                                          : packet->kind;
}

static bool is_aside(enum ptrail_packet_kind kind) {
    return kind != PTRAIL_PACKET_UNKNOWN && kind <= PTRAIL_PACKET_POWER;
}

/* Moves up to the FUP that belongs to the packet just read, and gives its address. An overflow may
 * have swallowed it. */
static bool find_fup(struct ptrail_token_reader *reader, uint64_t *address) {
    struct ptrail_packet packet;
    struct ptrail_packet_reader ahead = reader->position.packets;
    uint64_t offset;
    do {
        offset = ahead.offset;
        if (ptrail_packet_read(&ahead, reader->bytes, reader->end, &packet))
            return false;
    } while (is_aside(packet.kind));
    if (packet.kind != PTRAIL_PACKET_FUP || !packet.has_address)
        return false;
    *address = packet.value;
    while (reader->position.packets.offset < offset)
        ptrail_token_reader_take_packet(reader, &packet);
    return true;
}

static bool take_fup(struct ptrail_token_reader *reader, uint64_t *address) {
    struct ptrail_packet fup;
    return find_fup(reader, address) && !ptrail_token_reader_take_packet(reader, &fup);
}

/* A FUP that no earlier packet has claimed is where an interrupt came. */
static enum ptrail_token_kind read_interrupt(struct ptrail_token_reader *reader,
                                             struct ptrail_token *token) {
    for (struct ptrail_packet packet;;) {
        enum ptrail_packet_kind kind = peek(reader, &packet);
        bool is_last = kind == PTRAIL_PACKET_TIP || kind == PTRAIL_PACKET_TIP_PGD;
        if (!is_last && !is_aside(kind) && kind != PTRAIL_PACKET_MODE_EXEC &&
            kind != PTRAIL_PACKET_PIP && kind != PTRAIL_PACKET_VMCS)
            return PTRAIL_TOKEN_STATUS;
        ptrail_token_reader_take_packet(reader, &packet);
        if (kind == PTRAIL_PACKET_MODE_EXEC)
            token->mode = (uint8_t)packet.value;
        if (is_last) {
            token->has_to = packet.has_address;
            token->to = packet.value;
            return kind == PTRAIL_PACKET_TIP ? PTRAIL_TOKEN_DIVERT : PTRAIL_TOKEN_INTERRUPT;
        }
    }
}

/* The FUP of an abort also begins the branch to the handler, so it is left to be read again. With
 * no FUP, tracing is off and the packet only tells the state. */
static enum ptrail_token_kind read_transaction(struct ptrail_token_reader *reader, uint64_t state,
                                               struct ptrail_token *token) {
    token->value = state & 2   ? PTRAIL_MARK_TRANSACTION_ABORT
                   : state & 1 ? PTRAIL_MARK_TRANSACTION_BEGIN
                               : PTRAIL_MARK_TRANSACTION_COMMIT;
    token->has_at = state & 2 ? find_fup(reader, &token->at) : take_fup(reader, &token->at);
    return token->has_at ? PTRAIL_TOKEN_TRANSACTION : PTRAIL_TOKEN_STATUS;
}

static enum ptrail_token_kind damaged(struct ptrail_token *token, unsigned code) {
    token->value = code;
    return PTRAIL_TOKEN_DAMAGE;
}

static enum ptrail_token_kind read_branch(const struct ptrail_packet *packet,
                                          struct ptrail_token *token) {
    token->has_to = packet->has_address;
    token->to = packet->value;
    if (packet->kind == PTRAIL_PACKET_TIP_PGE)
        return token->has_to ? PTRAIL_TOKEN_ENABLE : damaged(token, pte_noip);
    return packet->kind == PTRAIL_PACKET_TIP ? PTRAIL_TOKEN_TARGET : PTRAIL_TOKEN_DISABLE;
}

/* Gives PTRAIL_TOKEN_END if the packet makes no token by itself. */
static enum ptrail_token_kind bind(struct ptrail_token_reader *reader,
                                   const struct ptrail_packet *packet, struct ptrail_token *token) {
    switch (packet->kind) {
    case PTRAIL_PACKET_TNT:
        token->value = packet->value;
        return PTRAIL_TOKEN_BITS;
    case PTRAIL_PACKET_TIP:
    case PTRAIL_PACKET_TIP_PGE:
    case PTRAIL_PACKET_TIP_PGD:
        return read_branch(packet, token);
    case PTRAIL_PACKET_FUP:
        token->has_at = packet->has_address;
        token->at = packet->value;
        return token->has_at ? read_interrupt(reader, token) : damaged(token, pte_noip);
    case PTRAIL_PACKET_MODE_EXEC: /* with event trace, a FUP follows when interrupts are masked */
        token->mode = (uint8_t)packet->value;
        token->has_at = take_fup(reader, &token->at);
        return token->has_at ? PTRAIL_TOKEN_STATUS : PTRAIL_TOKEN_END;
    case PTRAIL_PACKET_MODE_TSX:
        return read_transaction(reader, packet->value, token);
    case PTRAIL_PACKET_PIP:
    case PTRAIL_PACKET_VMCS:
        token->value =
            packet->kind == PTRAIL_PACKET_PIP ? PTRAIL_ROLE_SETS_CR3 : PTRAIL_ROLE_SETS_VMCS;
        return PTRAIL_TOKEN_CONTEXT;
    case PTRAIL_PACKET_OVF:
        token->has_to = take_fup(reader, &token->to);
        return PTRAIL_TOKEN_OVERFLOW;
    case PTRAIL_PACKET_PTW:
        token->value = packet->value;
        token->payload_size = packet->size - 2;
        token->has_at = packet->has_address && take_fup(reader, &token->at);
        return PTRAIL_TOKEN_PTWRITE;
    case PTRAIL_PACKET_EXSTOP:
        token->has_at = packet->has_address && take_fup(reader, &token->at);
        return PTRAIL_TOKEN_STATUS;
    case PTRAIL_PACKET_BEP:
    case PTRAIL_PACKET_CFE:
    case PTRAIL_PACKET_TRIG: /* these say nothing about the way that the program took */
        if (packet->has_address)
            take_fup(reader, &token->at);
        return PTRAIL_TOKEN_END;
    case PTRAIL_PACKET_MNT:
        token->has_loop_count = packet->value >> PTRAIL_LOOP_COUNT_BITS == PTRAIL_LOOP_COUNT_TAG;
        token->loop_count = packet->value & ((UINT64_C(1) << PTRAIL_LOOP_COUNT_BITS) - 1);
        return token->has_loop_count ? PTRAIL_TOKEN_END : PTRAIL_TOKEN_STATUS;
    case PTRAIL_PACKET_CBR:
    case PTRAIL_PACKET_POWER:
        return PTRAIL_TOKEN_STATUS;
    case PTRAIL_PACKET_STOP:
        return PTRAIL_TOKEN_STOP;
    case PTRAIL_PACKET_PSB: /* a whole one would have begun a new block */
        return damaged(token, pte_bad_packet);
    case PTRAIL_PACKET_PSBEND:
        return damaged(token, pte_bad_context);
    default:
        return PTRAIL_TOKEN_END;
    }
}

void ptrail_token_reader_read(struct ptrail_token_reader *reader, struct ptrail_token *token) {
    token->has_at = token->has_to = token->has_loop_count = false;
    token->mode = 0;
    token->kind = PTRAIL_TOKEN_END;
    unsigned failure = 0;
    for (struct ptrail_packet packet; !failure && token->kind == PTRAIL_TOKEN_END;) {
        failure = ptrail_token_reader_take_packet(reader, &packet);
        if (!failure)
            token->kind = bind(reader, &packet, token);
    }
    if (failure && failure != pte_eos)
        token->kind = damaged(token, failure);
    token->time = reader->position.timer.now;
}
