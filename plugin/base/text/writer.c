#include "base/text/writer.h"

#include "base/array.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SINK_BUFFER_BYTES = 128 << 10, MOST_DIGITS = 20 };

/* With no capacity left, every later write takes the slow path, which drops it. */
static bool fail(struct ptrail_writer *writer, struct ptrail_error *error) {
    writer->error = error;
    writer->size = writer->capacity = 0;
    return false;
}

static bool drain(struct ptrail_writer *writer) {
    if (!writer->sink.write || !writer->size)
        return true;
    struct ptrail_error *error =
        writer->sink.write(writer->sink.context, writer->bytes, writer->size);
    if (error)
        return fail(writer, error);
    writer->flushed += writer->size;
    writer->size = 0;
    return true;
}

bool ptrail_writer_make_room(struct ptrail_writer *writer, size_t size) {
    if (writer->error || !drain(writer))
        return false;
    size_t wanted = PTRAIL_MAX(size + 1, writer->sink.write ? (size_t)SINK_BUFFER_BYTES : 0);
    return writer->capacity - writer->size >= wanted ||
           ptrail_array_grow(&writer->bytes, &writer->capacity, writer->size, wanted, 1) ||
           fail(writer, ptrail_out_of_memory());
}

struct ptrail_error *ptrail_writer_flush(struct ptrail_writer *writer) {
    drain(writer);
    struct ptrail_error *error = writer->error;
    writer->error = NULL;
    return error;
}

void ptrail_writer_deinit(struct ptrail_writer *writer) {
    ptrail_error_destroy(writer->error);
    free(writer->bytes);
    *writer = (struct ptrail_writer){0};
}

const char *ptrail_writer_text(struct ptrail_writer *writer) {
    *ptrail_writer_reserve(writer, 1) = '\0';
    return writer->error ? NULL : writer->bytes;
}

void ptrail_write_spaces(struct ptrail_writer *writer, size_t count) {
    if (writer->capacity - writer->size > count || ptrail_writer_make_room(writer, count)) {
        memset(writer->bytes + writer->size, ' ', count);
        writer->size += count;
    }
}

char *ptrail_put_decimal(char *text, uint64_t value) {
    char *end = text + 1;
    for (uint64_t power = 10; value >= power && end < text + MOST_DIGITS; power *= 10)
        end++;
    char *next = end;
    for (; next - text >= 2; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--next = (char)('0' + pair % 10);
        *--next = (char)('0' + pair / 10);
    }
    if (next > text)
        *text = (char)('0' + value);
    return end;
}

void ptrail_write_decimal(struct ptrail_writer *writer, uint64_t value) {
    char *text = ptrail_writer_reserve(writer, MOST_DIGITS);
    ptrail_writer_commit(writer, ptrail_put_decimal(text, value));
}

void ptrail_write_hex(struct ptrail_writer *writer, uint64_t value, unsigned width) {
    char *text = ptrail_writer_reserve(writer, MOST_DIGITS);
    ptrail_writer_commit(writer, ptrail_put_hex(text, value, width));
}

void ptrail_write_fixed(struct ptrail_writer *writer, double value, unsigned decimals) {
    if (!(value >= 0 && value < 0x1p63)) {
        ptrail_write_format(writer, "%.*f", (int)decimals, value);
        return;
    }
    uint64_t scale = 1, whole = (uint64_t)value;
    while (decimals--)
        scale *= 10;
    uint64_t fraction = (uint64_t)llrintl((value - (long double)whole) * scale);
    char *text = ptrail_writer_reserve(writer, 2 * MOST_DIGITS);
    char *point = ptrail_put_decimal(text, whole + fraction / scale);
    /* The leading 1 keeps the fraction's zeros, and gives way to the point. */
    char *end = ptrail_put_decimal(point, scale + fraction % scale);
    *point = '.';
    ptrail_writer_commit(writer, end);
}

size_t ptrail_utf8_length(const unsigned char *text) {
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;
    /* The second byte rules out overlong forms, surrogates and values above U+10FFFF. */
    unsigned lowest = text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf;
    if (text[1] < lowest || text[1] > highest)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    for (size_t index = 2; index < length; index++)
        if ((text[index] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* The length of the character at `text`, or 0 if it is the end or must be escaped. */
static size_t plain_length(const unsigned char *text, const char *allowed) {
    if (text[0] < ' ' || text[0] == 0x7f)
        return text[0] && strchr(allowed, text[0]);
    bool is_c1_control = text[0] == 0xc2 && text[1] < 0xa0;
    return is_c1_control ? 0 : ptrail_utf8_length(text);
}

static void write_escaped(struct ptrail_writer *writer, const char *text, const char *allowed) {
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        const unsigned char *plain = next;
        for (size_t length; (length = plain_length(next, allowed));)
            next += length;
        ptrail_write(writer, plain, (size_t)(next - plain));
        if (*next)
            ptrail_write_format(writer, "\\x%02x", *next++);
    }
}

void ptrail_write_name(struct ptrail_writer *writer, const char *name) {
    write_escaped(writer, name, "");
}

void ptrail_write_lines(struct ptrail_writer *writer, const char *text) {
    write_escaped(writer, text, "\n\r\t");
}

void ptrail_write_format(struct ptrail_writer *writer, const char *format, ...) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t previous = uselocale(plain);
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    uselocale(previous);
    if (plain)
        freelocale(plain);
    if (size >= 0) {
        ptrail_write(writer, text, (size_t)size);
        free(text);
    } else if (!writer->error) {
        fail(writer, ptrail_out_of_memory());
    }
}
