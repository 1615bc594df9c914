#include "decode/packets/bytes.h"

#include <stdlib.h>

struct ptrail_error *ptrail_bytes_extend(struct ptrail_bytes *bytes,
                                         const struct ptrail_buffer *buffer, uint64_t end) {
    uint64_t from = ptrail_bytes_end(bytes);
    if (!PTRAIL_RESERVE(&bytes->loaded, end - from + PTRAIL_SLACK_BYTES))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_read(buffer->data, from - buffer->origin, end - from,
                                bytes->loaded.items + bytes->loaded.count));
    bytes->loaded.count += end - from;
    memset(bytes->loaded.items + bytes->loaded.count, 0, PTRAIL_SLACK_BYTES);
    return NULL;
}

struct ptrail_error *ptrail_bytes_load(struct ptrail_bytes *bytes,
                                       const struct ptrail_buffer *buffer, uint64_t begin,
                                       uint64_t end) {
    bytes->begin = begin;
    bytes->loaded.count = 0;
    return ptrail_bytes_extend(bytes, buffer, end);
}

void ptrail_bytes_deinit(struct ptrail_bytes *bytes) {
    free(bytes->loaded.items);
    *bytes = (struct ptrail_bytes){0};
}

/* A PSB is eight times 02 82, so one of every eight offsets shows it as a whole word. The packet
 * before it may end in the same two bytes, so the PSB is the last 16 bytes of the pattern. */
bool ptrail_bytes_find_psb(const struct ptrail_bytes *bytes, uint64_t from, uint64_t end,
                           uint64_t *psb) {
    const uint64_t pattern = UINT64_C(0x8202820282028202), flipped = UINT64_C(0x8080808080808080);
    const uint8_t *first = ptrail_bytes_at(bytes, from);
    size_t size = end - PTRAIL_MIN(from, end);
    for (size_t at = 0; at + sizeof pattern <= size; at += sizeof pattern) {
        uint64_t difference = ptrail_load_u64(first + at) ^ pattern;
        if (difference && difference != flipped)
            continue;
        size_t after = at + (difference != 0);
        while (after + 2 <= size && first[after] == 0x02 && first[after + 1] == 0x82)
            after += 2;
        if (after >= PTRAIL_PSB_BYTES &&
            ptrail_load_u64(first + after - PTRAIL_PSB_BYTES) == pattern &&
            ptrail_load_u64(first + after - sizeof pattern) == pattern) {
            *psb = from + after - PTRAIL_PSB_BYTES;
            return true;
        }
    }
    return false;
}
