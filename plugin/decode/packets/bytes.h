/* The part of a buffer that is in memory. Offsets count from the start of the buffer's stream, so
 * they hold while a ring moves on. */
#ifndef PTRAIL_DECODE_PACKETS_BYTES_H
#define PTRAIL_DECODE_PACKETS_BYTES_H

#include "recording/recording.h"

enum {
    PTRAIL_PSB_BYTES = 16,
    PTRAIL_SLACK_BYTES = 16, /* may be read after the last byte, so packets load as whole words */
};

/* A zeroed one holds nothing. */
struct ptrail_bytes {
    PTRAIL_ARRAY(uint8_t) loaded;
    uint64_t begin;
};

static inline uint64_t ptrail_bytes_end(const struct ptrail_bytes *bytes) {
    return bytes->begin + bytes->loaded.count;
}

static inline const uint8_t *ptrail_bytes_at(const struct ptrail_bytes *bytes, uint64_t offset) {
    return bytes->loaded.items + (offset - bytes->begin);
}

static inline uint64_t ptrail_load_u64(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Both bring in the bytes up to `end`; the second keeps those that are there. */
struct ptrail_error *ptrail_bytes_load(struct ptrail_bytes *bytes,
                                       const struct ptrail_buffer *buffer, uint64_t begin,
                                       uint64_t end);
struct ptrail_error *ptrail_bytes_extend(struct ptrail_bytes *bytes,
                                         const struct ptrail_buffer *buffer, uint64_t end);
void ptrail_bytes_deinit(struct ptrail_bytes *bytes);

/* The first PSB that lies from `from` up to `end`. */
bool ptrail_bytes_find_psb(const struct ptrail_bytes *bytes, uint64_t from, uint64_t end,
                           uint64_t *psb);

#endif
