#include "server/protocol/reply.h"

#include "base/array.h"

void ptrail_reply_number(struct ptrail_writer *reply, uint64_t value) {
    char text[18];
    const char *end = ptrail_put_hex(text, value, 1);
    ptrail_write(reply, text + 2, (size_t)(end - text) - 2);
}

void ptrail_reply_hex(struct ptrail_writer *reply, const void *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *byte = bytes; size--; byte++)
        ptrail_write(reply, (char[]){digits[*byte >> 4], digits[*byte & 15]}, 2);
}

void ptrail_reply_hex_text(struct ptrail_writer *reply, const char *text) {
    ptrail_reply_hex(reply, text, strlen(text));
}

void ptrail_reply_binary(struct ptrail_writer *reply, const void *bytes, size_t size) {
    for (const char *byte = bytes; size--; byte++)
        if (*byte == '$' || *byte == '#' || *byte == '}' || *byte == '*')
            ptrail_write(reply, (char[]){'}', (char)(*byte ^ 0x20)}, 2);
        else
            ptrail_write_char(reply, *byte);
}

void ptrail_reply_error(struct ptrail_writer *reply, const char *message) {
    ptrail_write_text(reply, "E01;");
    ptrail_reply_hex_text(reply, message);
}

void ptrail_reply_document(struct ptrail_writer *reply, struct ptrail_packet range,
                           const void *document, size_t size) {
    uint64_t offset = ptrail_packet_take_number(&range);
    ptrail_packet_expect(&range, ",");
    uint64_t length = ptrail_packet_take_number(&range);
    if (range.malformed) {
        ptrail_write_text(reply, "E00");
        return;
    }
    size_t left = offset < size ? size - offset : 0;
    ptrail_write_char(reply, length < left ? 'm' : 'l');
    if (left)
        ptrail_reply_binary(reply, (const char *)document + offset, PTRAIL_MIN(length, left));
}
