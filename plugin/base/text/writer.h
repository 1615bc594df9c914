/* Buffered text output, to a sink or into memory.
 *
 * The first failure sticks and later writes are dropped, so callers write freely and look at
 * `error` only where they could stop early. A zeroed writer collects its text in memory. */
#ifndef PTRAIL_BASE_TEXT_WRITER_H
#define PTRAIL_BASE_TEXT_WRITER_H

#include "base/error.h"

#include <emmintrin.h>
#include <string.h>

enum { PTRAIL_WRITER_MAX_RESERVE = 256 };

struct ptrail_sink {
    struct ptrail_error *(*write)(void *context, const char *bytes, size_t size);
    void *context;
};

struct ptrail_writer {
    char *bytes;
    size_t size, capacity;
    uint64_t flushed; /* how many bytes the sink has taken */
    struct ptrail_sink sink;
    struct ptrail_error *error;
    char discarded[PTRAIL_WRITER_MAX_RESERVE];
};

/* Hands the sink what is buffered. A failure is returned once, and belongs to the caller. */
struct ptrail_error *ptrail_writer_flush(struct ptrail_writer *writer);
/* Drops whatever was not flushed, and leaves the writer zeroed. */
void ptrail_writer_deinit(struct ptrail_writer *writer);
/* What a writer with no sink holds, as a string that lives until its next write; null if memory
 * ran out. Setting `size` to 0 starts the next string. */
const char *ptrail_writer_text(struct ptrail_writer *writer);

bool ptrail_writer_make_room(struct ptrail_writer *writer, size_t size);

/* Room for `size` bytes, at most PTRAIL_WRITER_MAX_RESERVE. Commit the end of those used. */
static inline char *ptrail_writer_reserve(struct ptrail_writer *writer, size_t size) {
    bool fits = writer->capacity - writer->size > size || ptrail_writer_make_room(writer, size);
    return fits ? writer->bytes + writer->size : writer->discarded;
}

static inline void ptrail_writer_commit(struct ptrail_writer *writer, const char *end) {
    if (!writer->error)
        writer->size = (size_t)(end - writer->bytes);
}

static inline void ptrail_write(struct ptrail_writer *writer, const void *bytes, size_t size) {
    if (writer->capacity - writer->size > size || ptrail_writer_make_room(writer, size)) {
        memcpy(writer->bytes + writer->size, bytes, size);
        writer->size += size;
    }
}

static inline void ptrail_write_text(struct ptrail_writer *writer, const char *text) {
    ptrail_write(writer, text, strlen(text));
}

static inline void ptrail_write_char(struct ptrail_writer *writer, char character) {
    ptrail_write(writer, &character, 1);
}

/* These two store text with no NUL, and give its end. They need room for 20 and 18 bytes. */
char *ptrail_put_decimal(char *text, uint64_t value);

/* "0x" and at least `width` digits, at most 16. */
static inline char *ptrail_put_hex(char *text, uint64_t value, unsigned width) {
    unsigned needed = (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
    unsigned count = width > needed ? width : needed;
    __m128i bytes = _mm_cvtsi64_si128((int64_t)__builtin_bswap64(value << (64 - 4 * count)));
    __m128i nibbles =
        _mm_and_si128(_mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes), _mm_set1_epi8(15));
    __m128i letter_gaps =
        _mm_and_si128(_mm_cmpgt_epi8(nibbles, _mm_set1_epi8(9)), _mm_set1_epi8('a' - '9' - 1));
    __m128i digits = _mm_add_epi8(_mm_add_epi8(nibbles, _mm_set1_epi8('0')), letter_gaps);
    text[0] = '0';
    text[1] = 'x';
    memcpy(text + 2, &digits, sizeof digits);
    return text + 2 + count;
}

void ptrail_write_spaces(struct ptrail_writer *writer, size_t count);
void ptrail_write_decimal(struct ptrail_writer *writer, uint64_t value);
void ptrail_write_hex(struct ptrail_writer *writer, uint64_t value, unsigned width);
/* With `decimals` digits after the point, from 1 to 9. Many times faster than printf(). */
void ptrail_write_fixed(struct ptrail_writer *writer, double value, unsigned decimals);
/* A name from the traced program, with control characters and bytes that are not UTF-8 as \xNN, so
 * that it cannot forge a line, drive a terminal or break a script that decodes it. */
void ptrail_write_name(struct ptrail_writer *writer, const char *name);
/* The same, but for line breaks and tabs. */
void ptrail_write_lines(struct ptrail_writer *writer, const char *text);
/* As printf() does in the C locale, whatever the process's locale. */
PTRAIL_PRINTF(2) void ptrail_write_format(struct ptrail_writer *writer, const char *format, ...);

/* The length of the UTF-8 sequence at `text`, or 0 if it is malformed. */
size_t ptrail_utf8_length(const unsigned char *text);

#endif
