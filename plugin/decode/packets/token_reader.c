/* Our reader of common packets. */
#include "decode/packets/token_reader.h"

#include "decode/path.h"

bool ptrail_token_reader_start(struct ptrail_token_reader *reader, struct ptrail_header *header) {
    struct ptrail_token_reader_state *position = &reader->position;
    *header =
        ptrail_packets_read_header(reader->packets, reader->begin, reader->end, &position->timer);
    position->offset = header->end;
    position->last_address = header->address;
    position->is_enabled = header->has_address;
    position->awaits_tma = false;
    position->owes_status = header->has_event;
    position->status_mode = header->mode;
    return header->form == PTRAIL_HEADER_PLAIN;
}

static enum ptrail_token_kind take_target(struct ptrail_token_reader_state *position,
                                          const struct pt_packet *packet,
                                          struct ptrail_token *token) {
    token->has_to = ptrail_packet_address(&packet->payload.ip, &position->last_address);
    token->to = position->last_address;
    bool has_mode = token->mode != ptem_unknown;
    if (packet->type == ppt_tip_pge) {
        if (position->is_enabled || token->has_at || !token->has_to)
            return PTRAIL_TOKEN_RARE;
        position->is_enabled = true;
        return PTRAIL_TOKEN_ENABLE;
    }
    if (packet->type == ppt_tip_pgd) {
        position->is_enabled = false;
        return has_mode        ? PTRAIL_TOKEN_RARE
               : token->has_at ? PTRAIL_TOKEN_INTERRUPT
                               : PTRAIL_TOKEN_DISABLE;
    }
    if (token->has_at)
        return token->has_to ? PTRAIL_TOKEN_DIVERT : PTRAIL_TOKEN_RARE;
    return has_mode ? PTRAIL_TOKEN_RARE : PTRAIL_TOKEN_TARGET;
}

static bool is_rare_timing(struct ptrail_token_reader *reader, const struct pt_packet *packet) {
    uint64_t after = reader->position.offset;
    if (packet->type == ppt_cyc && packet->size == 2 && after < reader->end)
        return ptrail_cyc_may_hide_overflow(ptrail_packets_at(reader->packets, after - 2));
    return ptrail_packet_time_failure(packet, &reader->position.awaits_tma);
}

/* A FUP or MODE.Exec is kept in `token` until the packet that completes it. */
static enum ptrail_token_kind bind_packets(struct ptrail_token_reader *reader,
                                           struct ptrail_token *token) {
    struct ptrail_token_reader_state *position = &reader->position;
    for (struct pt_packet packet;;) {
        bool is_begun = token->has_at || token->mode != ptem_unknown;
        while (position->offset < reader->end &&
               !*ptrail_packets_at(reader->packets, position->offset))
            position->offset++;
        if (position->offset == reader->end)
            return is_begun ? PTRAIL_TOKEN_RARE : PTRAIL_TOKEN_END;
        if (ptrail_packets_read(reader->packets, &position->offset, reader->end, &packet) ||
            is_rare_timing(reader, &packet))
            return PTRAIL_TOKEN_RARE;
        ptrail_timer_take(&position->timer, &packet);

        switch (packet.type) {
        case ppt_tnt_8:
        case ppt_tnt_64:
            token->value = UINT64_C(1) << packet.payload.tnt.bit_size | packet.payload.tnt.payload;
            return is_begun ? PTRAIL_TOKEN_RARE : PTRAIL_TOKEN_BITS;
        case ppt_tip:
        case ppt_tip_pge:
        case ppt_tip_pgd:
            return take_target(position, &packet, token);
        case ppt_fup:
            if (is_begun || !ptrail_packet_address(&packet.payload.ip, &position->last_address))
                return PTRAIL_TOKEN_RARE;
            token->has_at = true;
            token->at = position->last_address;
            break;
        case ppt_mode:
            if (packet.payload.mode.leaf != pt_mol_exec)
                return is_begun || position->is_enabled ? PTRAIL_TOKEN_RARE : PTRAIL_TOKEN_NOTE;
            token->mode = pt_get_exec_mode(&packet.payload.mode.bits.exec);
            if (token->mode == ptem_unknown)
                return PTRAIL_TOKEN_RARE;
            break;
        case ppt_pip:
            if (token->has_at)
                break;
            token->value = PTRAIL_ROLE_SETS_CR3;
            return is_begun ? PTRAIL_TOKEN_RARE : PTRAIL_TOKEN_CONTEXT;
        case ppt_cbr:
            return is_begun ? PTRAIL_TOKEN_RARE : PTRAIL_TOKEN_NOTE;
        case ppt_tsc:
            if (is_begun)
                return PTRAIL_TOKEN_RARE;
            break;
        case ppt_tma:
        case ppt_mtc:
        case ppt_cyc:
            break;
        default:
            return PTRAIL_TOKEN_RARE;
        }
    }
}

void ptrail_token_reader_read(struct ptrail_token_reader *reader, struct ptrail_token *token) {
    struct ptrail_token_reader_state *position = &reader->position;
    token->has_at = token->has_to = false;
    token->mode = position->owes_status ? position->status_mode : ptem_unknown;
    token->kind = position->owes_status ? PTRAIL_TOKEN_NOTE : bind_packets(reader, token);
    position->owes_status = false;
    token->time = position->timer.now;
    token->has_tick = token->time.stamps;
    token->tick_tsc = token->time.tsc;
}
