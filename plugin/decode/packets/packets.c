#include "decode/packets/packets.h"

#include <stdlib.h>
#include <string.h>

static uint64_t index_of(const struct ptrail_packets *packets, uint64_t offset) {
    return (uint64_t)(ptrail_packets_at(packets, offset) - packets->bytes.items);
}

struct ptrail_error *ptrail_packets_extend(struct ptrail_packets *packets,
                                           const struct ptrail_buffer *buffer, uint64_t end) {
    uint64_t from = ptrail_packets_end(packets);
    if (!PTRAIL_RESERVE(&packets->bytes, end - from))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_read(buffer->data, from - buffer->origin, end - from,
                                ptrail_packets_at(packets, from)));
    packets->bytes.count += end - from;

    const struct pt_config config = {.size = sizeof config,
                                     .begin = packets->bytes.items,
                                     .end = ptrail_packets_at(packets, end)};
    pt_pkt_free_decoder(packets->decoder);
    packets->decoder = pt_pkt_alloc_decoder(&config);
    return packets->decoder ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_packets_load(struct ptrail_packets *packets,
                                         const struct ptrail_buffer *buffer, uint64_t begin,
                                         uint64_t end) {
    packets->begin = begin;
    packets->bytes.count = 0;
    if (!PTRAIL_RESERVE(&packets->bytes, PTRAIL_LEAD_BYTES + (end - begin)))
        return ptrail_out_of_memory();
    packets->bytes.count = PTRAIL_LEAD_BYTES;
    memset(packets->bytes.items, 0, PTRAIL_LEAD_BYTES);
    return ptrail_packets_extend(packets, buffer, end);
}

void ptrail_packets_deinit(struct ptrail_packets *packets) {
    pt_pkt_free_decoder(packets->decoder);
    free(packets->bytes.items);
    *packets = (struct ptrail_packets){0};
}

int ptrail_packets_read(const struct ptrail_packets *packets, uint64_t *offset, uint64_t end,
                        struct pt_packet *packet) {
    if (*offset >= end)
        return pte_eos;
    int size = pt_pkt_sync_set(packets->decoder, index_of(packets, *offset));
    if (size >= 0)
        size = pt_pkt_next(packets->decoder, packet, sizeof *packet);
    if (size < 0)
        return -size;
    if ((uint64_t)size > end - *offset)
        return pte_eos;
    *offset += (uint64_t)size;
    return 0;
}

bool ptrail_packets_find_psb(const struct ptrail_packets *packets, uint64_t from, uint64_t *psb) {
    struct pt_packet_decoder *decoder = packets->decoder;
    uint64_t found = 0;
    /* libipt searches from the byte after the one that it is set to. */
    if (pt_pkt_sync_set(decoder, index_of(packets, from) - 1) < 0 ||
        pt_pkt_sync_forward(decoder) < 0 || pt_pkt_get_sync_offset(decoder, &found) < 0)
        return false;
    *psb = packets->begin + found - PTRAIL_LEAD_BYTES;
    return true;
}

bool ptrail_packet_address(const struct pt_packet_ip *packet, uint64_t *last_address) {
    switch (packet->ipc) {
    case pt_ipc_update_16:
        *last_address = *last_address >> 16 << 16 | packet->ip;
        return true;
    case pt_ipc_update_32:
        *last_address = *last_address >> 32 << 32 | packet->ip;
        return true;
    case pt_ipc_update_48:
        *last_address = *last_address >> 48 << 48 | packet->ip;
        return true;
    case pt_ipc_sext_48:
        *last_address = (uint64_t)((int64_t)(packet->ip << 16) >> 16);
        return true;
    case pt_ipc_full:
        *last_address = packet->ip;
        return true;
    default:
        return false;
    }
}

int ptrail_packet_time_failure(const struct pt_packet *packet, bool *awaits_tma) {
    if (packet->type == ppt_cbr && !packet->payload.cbr.ratio)
        return pte_bad_packet;
    if (packet->type == ppt_tma && !*awaits_tma)
        return pte_bad_context;
    if (packet->type == ppt_tma || packet->type == ppt_tsc)
        *awaits_tma = packet->type == ppt_tsc;
    return 0;
}

struct ptrail_header ptrail_packets_read_header(const struct ptrail_packets *packets, uint64_t psb,
                                                uint64_t end, struct ptrail_timer *timer) {
    struct ptrail_header header = {.end = psb + PTRAIL_PSB_BYTES};
    bool awaits_tma = false;
    for (struct pt_packet packet;;) {
        int failure = ptrail_packets_read(packets, &header.end, end, &packet);
        if (failure)
            return (struct ptrail_header){failure == pte_eos ? PTRAIL_HEADER_CUT
                                                             : PTRAIL_HEADER_ODD};
        if (ptrail_packet_time_failure(&packet, &awaits_tma))
            header.form = PTRAIL_HEADER_ODD;
        ptrail_timer_take(timer, &packet);
        switch (packet.type) {
        case ppt_psbend:
            return header;
        case ppt_fup:
            header.has_address = ptrail_packet_address(&packet.payload.ip, &header.address);
            break;
        case ppt_mode:
            if (packet.payload.mode.leaf == pt_mol_exec)
                header.mode = pt_get_exec_mode(&packet.payload.mode.bits.exec);
            header.has_event = true;
            break;
        case ppt_cbr:
        case ppt_pip:
        case ppt_vmcs:
        case ppt_mnt:
            header.has_event = true;
            break;
        case ppt_pad:
        case ppt_tsc:
        case ppt_tma:
        case ppt_mtc:
        case ppt_cyc:
            break;
        default:
            return (struct ptrail_header){PTRAIL_HEADER_ODD};
        }
    }
}
