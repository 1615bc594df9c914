#include "base/reader.h"

#include "base/array.h"

#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied as they lie");

enum { LEAST_READ_BYTES = 1 << 10, MOST_READ_AHEAD_BYTES = 256 << 10 };

const char *ptrail_read_string(struct ptrail_reader *reader) {
    const char *text = (const char *)reader->next;
    size_t length = reader->left ? strnlen(text, reader->left) : 0;
    return ptrail_read_part(reader, length + 1).overran ? "" : text;
}

/* Reads ahead further while the caller goes on in order, and little after it has skipped bytes. */
static struct ptrail_error *refill(struct ptrail_scanner *scanner, uint64_t offset, size_t size) {
    bool in_order = offset - scanner->offset <= scanner->size;
    size_t ahead = in_order ? PTRAIL_MIN(scanner->size * 2, MOST_READ_AHEAD_BYTES) : 0;
    size_t wanted = PTRAIL_MAX(size, PTRAIL_MAX(ahead, LEAST_READ_BYTES));
    scanner->size = 0;
    if (wanted > scanner->capacity &&
        !ptrail_array_grow(&scanner->bytes, &scanner->capacity, 0, wanted, 1))
        return ptrail_out_of_memory();
    wanted = PTRAIL_MIN(wanted, scanner->data->size - offset);
    PTRAIL_TRY(ptrail_data_read(scanner->data, offset, wanted, scanner->bytes));
    scanner->offset = offset;
    scanner->size = wanted;
    return NULL;
}

struct ptrail_error *ptrail_scanner_view(struct ptrail_scanner *scanner, uint64_t offset,
                                         size_t size, struct ptrail_reader *reader) {
    offset = PTRAIL_MIN(offset, scanner->data->size);
    size = PTRAIL_MIN(size, scanner->data->size - offset);
    if (!scanner->bytes || offset < scanner->offset ||
        offset + size > scanner->offset + scanner->size)
        PTRAIL_TRY(refill(scanner, offset, size));
    *reader = (struct ptrail_reader){scanner->bytes + (offset - scanner->offset), size, false};
    return NULL;
}

void ptrail_scanner_deinit(struct ptrail_scanner *scanner) {
    free(scanner->bytes);
    *scanner = (struct ptrail_scanner){0};
}
