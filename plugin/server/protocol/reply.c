#include "server/protocol/reply.h"

#include "base/array.h"
#include "server/protocol/registers.h"

#include <inttypes.h>

void ptrail_reply_number(struct ptrail_writer *reply, uint64_t value) {
    ptrail_write_format(reply, "%" PRIx64, value);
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

void ptrail_reply_reason(struct ptrail_writer *reply, const char *reason, const char *description) {
    ptrail_write_format(reply, "reason:%s;description:", reason);
    ptrail_reply_hex_text(reply, description);
    ptrail_write_char(reply, ';');
}

void ptrail_reply_document(struct ptrail_writer *reply, struct ptrail_gdb_packet range,
                           const void *document, size_t size) {
    uint64_t length, offset = ptrail_gdb_take_range(&range, &length);
    if (range.malformed) {
        ptrail_write_text(reply, "E00");
        return;
    }
    size_t left = offset < size ? size - offset : 0;
    ptrail_write_char(reply, length < left ? 'm' : 'l');
    if (left)
        ptrail_reply_binary(reply, (const char *)document + offset, PTRAIL_MIN(length, left));
}

static void describe_registers(struct ptrail_writer *reply, struct ptrail_gdb_packet range,
                               bool is_32_bit) {
    struct ptrail_writer document = {0};
    ptrail_write_target_description(&document, is_32_bit);
    if (document.error)
        ptrail_reply_error(reply, "out of memory");
    else
        ptrail_reply_document(reply, range, document.bytes, document.size);
    ptrail_writer_deinit(&document);
}

bool ptrail_reply_common(struct ptrail_writer *reply, struct ptrail_gdb_packet request,
                         bool is_32_bit) {
    if (ptrail_gdb_is(request, "QStartNoAckMode") ||
        ptrail_gdb_is(request, "QThreadSuffixSupported") ||
        ptrail_gdb_is(request, "QListThreadsInStopReply") ||
        ptrail_gdb_is(request, "QEnableErrorStrings"))
        ptrail_write_text(reply, "OK");
    else if (ptrail_gdb_is(request, "vCont?"))
        ptrail_write_text(reply, "vCont;c;C;s;S");
    else if (ptrail_gdb_take(&request, "qXfer:features:read:target.xml:"))
        describe_registers(reply, request, is_32_bit);
    else
        return false;
    return true;
}
