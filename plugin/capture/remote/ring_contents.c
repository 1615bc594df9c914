#include "capture/remote/ring_contents.h"

#include "base/array.h"
#include "base/reader.h"

#include <intel-pt.h>

/* Zeros are also padding, of which a CPU never writes this many in a row. */
enum { LEAST_UNUSED_BYTES = 64 };

struct ptrail_error *ptrail_ring_contents_start(struct ptrail_data *ring, uint64_t *start) {
    struct ptrail_scanner scanner = {ring};
    struct ptrail_reader bytes;
    struct ptrail_error *error = ptrail_scanner_view(&scanner, 0, ring->size, &bytes);
    size_t zeros = 0;
    while (!error && zeros < bytes.left && !bytes.next[zeros])
        zeros++;
    *start = zeros < LEAST_UNUSED_BYTES ? 0 : zeros;
    ptrail_scanner_deinit(&scanner);
    return error;
}

/* The last PSB block may be cut short before its TSC, so the one before it is read too. */
static void read_last_blocks(struct pt_packet_decoder *decoder, uint64_t *tsc) {
    uint64_t psb;
    if (pt_pkt_sync_backward(decoder) < 0 || pt_pkt_get_sync_offset(decoder, &psb) < 0)
        return;
    if (pt_pkt_sync_backward(decoder) < 0)
        pt_pkt_sync_set(decoder, psb);
    do {
        for (struct pt_packet packet; pt_pkt_next(decoder, &packet, sizeof packet) > 0;)
            if (packet.type == ppt_tsc)
                *tsc = PTRAIL_MAX(*tsc, packet.payload.tsc.tsc);
    } while (pt_pkt_sync_forward(decoder) >= 0);
}

struct ptrail_error *ptrail_ring_contents_raise_tsc(struct ptrail_data *ring, uint64_t *tsc) {
    struct ptrail_scanner scanner = {ring};
    struct ptrail_reader bytes;
    struct ptrail_error *error = ptrail_scanner_view(&scanner, 0, ring->size, &bytes);
    if (!error && bytes.left) {
        struct pt_config config = {.size = sizeof config,
                                   .begin = (uint8_t *)bytes.next,
                                   .end = (uint8_t *)bytes.next + bytes.left};
        struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
        if (decoder)
            read_last_blocks(decoder, tsc);
        else
            error = ptrail_out_of_memory();
        pt_pkt_free_decoder(decoder);
    }
    ptrail_scanner_deinit(&scanner);
    return error;
}
