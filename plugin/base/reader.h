/* Bounds-checked reading of little-endian binary formats.
 *
 * A read past the end gives zeros and sets `overran` for good, so a parser reads a whole structure
 * and then checks once. */
#ifndef PTRAIL_BASE_READER_H
#define PTRAIL_BASE_READER_H

#include "base/data.h"

#include <string.h>

struct ptrail_reader {
    const uint8_t *next;
    size_t left;
    bool overran;
};

/* A reader of the next `size` bytes, which `reader` steps over. */
static inline struct ptrail_reader ptrail_read_part(struct ptrail_reader *reader, uint64_t size) {
    if (size > reader->left) {
        *reader = (struct ptrail_reader){reader->next, 0, true};
        return *reader;
    }
    struct ptrail_reader part = {reader->next, size, reader->overran};
    reader->next += size;
    reader->left -= size;
    return part;
}

/* `size` is at most 8. */
static inline uint64_t ptrail_read_integer(struct ptrail_reader *reader, size_t size) {
    uint64_t value = 0;
    struct ptrail_reader part = ptrail_read_part(reader, size);
    if (!part.overran)
        memcpy(&value, part.next, size);
    return value;
}

static inline uint16_t ptrail_read_u16(struct ptrail_reader *reader) {
    return (uint16_t)ptrail_read_integer(reader, sizeof(uint16_t));
}

static inline uint32_t ptrail_read_u32(struct ptrail_reader *reader) {
    return (uint32_t)ptrail_read_integer(reader, sizeof(uint32_t));
}

static inline uint64_t ptrail_read_u64(struct ptrail_reader *reader) {
    return ptrail_read_integer(reader, sizeof(uint64_t));
}

/* Text up to a NUL, borrowed from the reader's bytes. It is empty after an overrun. */
const char *ptrail_read_string(struct ptrail_reader *reader);

/* Gives readers of pieces of large data, with few system calls when they are asked for in order.
 * Set `data` in a zeroed one, and end it with ptrail_scanner_deinit(). */
struct ptrail_scanner {
    struct ptrail_data *data;
    uint8_t *bytes;
    uint64_t offset;
    size_t size, capacity;
};

/* The reader lives until the next call. It is shorter than `size` if the data ends sooner. */
struct ptrail_error *ptrail_scanner_view(struct ptrail_scanner *scanner, uint64_t offset,
                                         size_t size, struct ptrail_reader *reader);
void ptrail_scanner_deinit(struct ptrail_scanner *scanner);

#endif
