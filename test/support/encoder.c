#include "support/encoder.h"

#include "support/check.h"

#include <string.h>

void encode_bytes(struct encoder *encoder, const void *bytes, size_t size) {
    if (!PTRAIL_RESERVE(&encoder->bytes, size))
        check_abandon("encoder", "out of memory", __FILE__, __LINE__);
    memcpy(encoder->bytes.items + encoder->bytes.count, bytes, size);
    encoder->bytes.count += size;
}

void encode_packet(struct encoder *encoder, struct pt_packet packet) {
    uint8_t bytes[32];
    struct pt_encoder *libipt = pt_alloc_encoder(
        &(struct pt_config){.size = sizeof(struct pt_config), bytes, bytes + sizeof bytes});
    int size = pt_enc_next(libipt, &packet);
    pt_free_encoder(libipt);
    if (size < 0)
        check_abandon("encoder", pt_errstr(pt_errcode(size)), __FILE__, __LINE__);
    encode_bytes(encoder, bytes, (size_t)size);
    if (packet.type == ppt_psb)
        encoder->last_address = 0;
}

void encode_outcomes(struct encoder *encoder, uint64_t bits, bool is_long) {
    uint8_t count = (uint8_t)(63 - __builtin_clzll(bits));
    encode_packet(encoder, (struct pt_packet){is_long || count > 6 ? ppt_tnt_64 : ppt_tnt_8,
                                              .payload.tnt = {count, bits ^ UINT64_C(1) << count}});
}

static enum pt_ip_compression choose_form(uint64_t address, uint64_t last, unsigned least_bytes) {
    uint64_t changed = address ^ last;
    if (!address)
        return pt_ipc_suppressed;
    if (least_bytes <= 2 && !(changed >> 16))
        return pt_ipc_update_16;
    if (least_bytes <= 4 && !(changed >> 32))
        return pt_ipc_update_32;
    if (least_bytes <= 6 && (uint64_t)((int64_t)(address << 16) >> 16) == address)
        return pt_ipc_sext_48;
    return least_bytes <= 7 && !(changed >> 48) ? pt_ipc_update_48 : pt_ipc_full;
}

void encode_address(struct encoder *encoder, enum pt_packet_type type, uint64_t address,
                    unsigned least_bytes) {
    enum pt_ip_compression form = choose_form(address, encoder->last_address, least_bytes);
    encode_packet(encoder, (struct pt_packet){type, .payload.ip = {form, address}});
    if (address)
        encoder->last_address = address;
}

void encode_mode(struct encoder *encoder, unsigned bits) {
    encode_packet(encoder, (struct pt_packet){
                               ppt_mode, .payload.mode = {pt_mol_exec,
                                                          .bits.exec = {bits == 64, bits == 32}}});
}

void encode_transaction(struct encoder *encoder, bool is_inside, bool aborts) {
    encode_packet(
        encoder, (struct pt_packet){ppt_mode,
                                    .payload.mode = {pt_mol_tsx, .bits.tsx = {is_inside, aborts}}});
}

void encode_header(struct encoder *encoder, uint64_t tsc, uint64_t address) {
    encode_packet(encoder, (struct pt_packet){ppt_psb});
    if (tsc)
        encode_packet(encoder, (struct pt_packet){ppt_tsc, .payload.tsc = {tsc}});
    encode_mode(encoder, 64);
    if (address)
        encode_address(encoder, ppt_fup, address, 0);
    encode_packet(encoder, (struct pt_packet){ppt_psbend});
}
