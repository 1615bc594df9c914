/* libipt's query decoder as a reader of tokens. */
#include "decode/packets/token_reader.h"
#include "decode/path.h"

#include <string.h>

static void blank_bad_timing(struct ptrail_token_reader *reader,
                             uint64_t time_failures[PTRAIL_LIBIPT_KINDS]) {
    bool awaits_tma = false;
    struct pt_packet packet;
    for (uint64_t offset = reader->begin;
         !ptrail_packets_read(reader->packets, &offset, reader->end, &packet);) {
        int failure = ptrail_packet_time_failure(&packet, &awaits_tma);
        if (failure) {
            time_failures[failure]++;
            memset(ptrail_packets_at(reader->packets, offset - packet.size), 0, packet.size);
        }
    }
}

struct ptrail_error *ptrail_token_reader_use_libipt(struct ptrail_token_reader *reader,
                                                    const struct pt_errata *errata,
                                                    uint64_t time_failures[PTRAIL_LIBIPT_KINDS]) {
    blank_bad_timing(reader, time_failures);
    const struct pt_config config = {.size = sizeof config,
                                     .begin = ptrail_packets_at(reader->packets, reader->begin),
                                     .end = ptrail_packets_at(reader->packets, reader->end),
                                     .errata = *errata};
    reader->libipt = pt_qry_alloc_decoder(&config);
    return reader->libipt ? NULL : ptrail_out_of_memory();
}

static uint64_t libipt_offset(const struct ptrail_token_reader *reader) {
    uint64_t offset = 0;
    pt_qry_get_offset(reader->libipt, &offset);
    return reader->begin + offset;
}

/* Our position follows libipt through the packets, so that both readers tell the same time.
 * libipt reads ahead, so after a token it is followed for one packet only. */
static void catch_up(struct ptrail_token_reader *reader, bool one_packet) {
    struct ptrail_token_reader_state *position = &reader->position;
    uint64_t offset = libipt_offset(reader);
    struct pt_packet packet;
    while (!ptrail_packets_read(reader->packets, &position->offset, offset, &packet)) {
        ptrail_timer_take(&position->timer, &packet);
        if (one_packet)
            return;
    }
    position->offset = PTRAIL_MAX(position->offset, offset);
}

void ptrail_token_reader_start_libipt(struct ptrail_token_reader *reader,
                                      struct ptrail_header *header) {
    struct ptrail_token_reader_state *position = &reader->position;
    *header =
        ptrail_packets_read_header(reader->packets, reader->begin, reader->end, &position->timer);
    position->offset = header->end ? header->end : reader->begin;
    reader->libipt_status = pt_qry_sync_set(reader->libipt, &header->address, 0);
    /* A block may well end after its header. */
    if (reader->libipt_status == -pte_eos && header->form == PTRAIL_HEADER_PLAIN)
        reader->libipt_status = pts_eos | (header->has_address ? 0 : pts_ip_suppressed);
    header->has_address =
        reader->libipt_status >= 0 && !(reader->libipt_status & pts_ip_suppressed);
}

static enum ptrail_token_kind placed(struct ptrail_token *token, enum ptrail_token_kind kind,
                                     bool has_at, uint64_t at) {
    token->has_at = has_at;
    token->at = at;
    return kind;
}

static enum ptrail_token_kind translate(const struct pt_event *event, struct ptrail_token *token) {
    bool has_address = !event->ip_suppressed;
    switch (event->type) {
    case ptev_enabled:
        token->to = event->variant.enabled.ip;
        return PTRAIL_TOKEN_ENABLE;
    case ptev_disabled:
        token->to = event->variant.disabled.ip;
        return PTRAIL_TOKEN_DISABLE;
    case ptev_async_disabled:
        token->to = event->variant.async_disabled.ip;
        return placed(token, PTRAIL_TOKEN_INTERRUPT, true, event->variant.async_disabled.at);
    case ptev_async_branch:
        token->to = event->variant.async_branch.to;
        return placed(token, PTRAIL_TOKEN_DIVERT, true, event->variant.async_branch.from);
    case ptev_overflow:
        token->to = event->variant.overflow.ip;
        return PTRAIL_TOKEN_OVERFLOW;
    case ptev_exec_mode:
        token->mode = event->variant.exec_mode.mode;
        return placed(token, PTRAIL_TOKEN_NOTE, has_address, event->variant.exec_mode.ip);
    case ptev_tsx:
        token->value = event->variant.tsx.aborted       ? PTRAIL_MARK_TRANSACTION_ABORT
                       : event->variant.tsx.speculative ? PTRAIL_MARK_TRANSACTION_BEGIN
                                                        : PTRAIL_MARK_TRANSACTION_COMMIT;
        return placed(token,
                      has_address && !event->status_update ? PTRAIL_TOKEN_TRANSACTION
                                                           : PTRAIL_TOKEN_NOTE,
                      has_address, event->variant.tsx.ip);
    case ptev_ptwrite:
        token->value = event->variant.ptwrite.payload;
        token->payload_size = event->variant.ptwrite.size;
        return placed(token, PTRAIL_TOKEN_PTWRITE, has_address, event->variant.ptwrite.ip);
    case ptev_paging:
    case ptev_vmcs:
        token->value = event->type == ptev_paging ? PTRAIL_ROLE_SETS_CR3 : PTRAIL_ROLE_SETS_VMCS;
        return PTRAIL_TOKEN_CONTEXT;
    case ptev_async_paging:
        return placed(token, PTRAIL_TOKEN_NOTE, has_address, event->variant.async_paging.ip);
    case ptev_async_vmcs:
        return placed(token, PTRAIL_TOKEN_NOTE, has_address, event->variant.async_vmcs.ip);
    case ptev_exstop:
        return placed(token, PTRAIL_TOKEN_NOTE, has_address, event->variant.exstop.ip);
    case ptev_mwait:
        return placed(token, PTRAIL_TOKEN_NOTE, has_address, event->variant.mwait.ip);
    case ptev_stop:
        return PTRAIL_TOKEN_STOP;
    default:
        return PTRAIL_TOKEN_NOTE;
    }
}

static int query_event(struct ptrail_token_reader *reader, struct ptrail_token *token) {
    struct pt_event event;
    int status = pt_qry_event(reader->libipt, &event, sizeof event);
    if (status < 0)
        return status;
    token->kind = translate(&event, token);
    token->has_to = !event.ip_suppressed;
    token->has_tick = event.has_tsc;
    token->tick_tsc = event.tsc | reader->position.timer.high_bits;
    return status;
}

/* libipt must be asked the right question, so look at the packet that it stands before. */
static int query_branch(struct ptrail_token_reader *reader, struct ptrail_token *token) {
    uint64_t offset = libipt_offset(reader);
    struct pt_packet packet;
    int failure = ptrail_packets_read(reader->packets, &offset, reader->end, &packet);
    if (failure)
        return -failure;
    if (packet.type != ppt_tnt_8 && packet.type != ppt_tnt_64) {
        int status = pt_qry_indirect_branch(reader->libipt, &token->to);
        token->kind = PTRAIL_TOKEN_TARGET;
        token->has_to = status >= 0 && !(status & pts_ip_suppressed);
        return status;
    }
    int status = 0;
    token->kind = PTRAIL_TOKEN_BITS;
    token->value = 1;
    for (unsigned i = 0; i < packet.payload.tnt.bit_size && status >= 0; i++) {
        int taken = 0;
        status = pt_qry_cond_branch(reader->libipt, &taken);
        token->value = token->value << 1 | (taken != 0);
    }
    return status;
}

void ptrail_token_reader_read_libipt(struct ptrail_token_reader *reader,
                                     struct ptrail_token *token) {
    int *status = &reader->libipt_status;
    *token = (struct ptrail_token){.kind = PTRAIL_TOKEN_END};
    bool is_event = *status < 0 || *status & pts_event_pending;
    if (*status >= 0) {
        catch_up(reader, false);
        if (is_event)
            *status = query_event(reader, token);
        else if (!(*status & pts_eos))
            *status = query_branch(reader, token);
    }
    if (*status < 0)
        *token = (struct ptrail_token){is_event ? PTRAIL_TOKEN_BROKEN : PTRAIL_TOKEN_DAMAGE,
                                       .value = (uint64_t)-*status};
    token->time = reader->position.timer.now;
    catch_up(reader, true);
}
