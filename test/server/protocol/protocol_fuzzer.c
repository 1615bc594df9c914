/* An input is what a peer sends. Each packet in it goes through every parser, and must arrive
 * unchanged when it is escaped and sent on. */
#include "support/fuzz/fuzz.h"

#include "server/protocol/connection.h"
#include "server/protocol/reply.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_SIZE = 4096 }; /* so that no write has to wait for its reader */

void fuzz_prepare(void) {
    static const char *const seeds[] = {
        "+$qSupported:multiprocess+#c6$m1000,8#92\3",
        "$vCont;S0b:p1.2;c#00$Hgp-1.-1#00$0* }]#00",
        "$p10;thread:1f;#00$qXfer:features:read:target.xml:0,5#00",
    };
    for (size_t index = 0; index < PTRAIL_COUNT_OF(seeds); index++)
        fuzz_add_seed(seeds[index], strlen(seeds[index]));
}

static void check_parsers(struct ptrail_gdb_packet whole) {
    struct ptrail_writer reply = {0};
    struct ptrail_gdb_packet value;
    uint8_t bytes[8];
    for (struct ptrail_gdb_packet start = whole; start.size; start.text++, start.size--) {
        struct ptrail_gdb_packet rests[] = {start, start, start, start, start};
        ptrail_gdb_take_number(&rests[0]);
        ptrail_gdb_take_thread(&rests[1]);
        ptrail_gdb_take_action(&rests[2]);
        ptrail_gdb_take_hex(&rests[3], bytes, sizeof bytes);
        ptrail_gdb_take_range(&rests[4], &(uint64_t){0});
        for (size_t index = 0; index < PTRAIL_COUNT_OF(rests); index++)
            if (rests[index].size > start.size ||
                rests[index].text + rests[index].size != whole.text + whole.size)
                abort();
        ptrail_reply_document(&reply, start, "<a/>", 4);
    }
    if (ptrail_gdb_find(whole, "thread:", &value) && value.size >= whole.size)
        abort();
    ptrail_writer_deinit(&reply);
}

static size_t unescape(struct ptrail_gdb_packet packet, char *bytes) {
    size_t count = 0;
    for (const char *next = packet.text; next < packet.text + packet.size; next++)
        bytes[count++] = (char)(*next == '}' ? *++next ^ 0x20 : *next);
    return count;
}

static void check_round_trip(struct ptrail_gdb_packet packet) {
    int ends[2];
    if (ptrail_private_sockets(ends))
        abort();
    struct ptrail_connection sender = {ends[0], ends[0]}, receiver = {ends[1], ends[1]};
    struct ptrail_writer text = {0};
    struct ptrail_message message;
    char bytes[MAX_SIZE];
    ptrail_reply_binary(&text, packet.text, packet.size);
    if (ptrail_connection_send_written(&sender, &text) ||
        ptrail_connection_receive(&receiver, 0, &message) ||
        message.kind != PTRAIL_MESSAGE_PACKET || unescape(message.packet, bytes) != packet.size ||
        memcmp(bytes, packet.text, packet.size) != 0)
        abort();
    ptrail_writer_deinit(&text);
    ptrail_connection_deinit(&sender);
    ptrail_connection_deinit(&receiver);
    close(ends[0]);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    int ends[2];
    size = PTRAIL_MIN(size, MAX_SIZE);
    if (ptrail_private_sockets(ends) || write(ends[0], bytes, size) != (ssize_t)size)
        abort();
    /* Only an input that begins by acknowledging has its checksums checked. */
    struct ptrail_connection connection = {
        ends[1], ends[1], .skips_acknowledgements = size > 200 || !size || *bytes != '+'};
    struct ptrail_message message;
    struct ptrail_error *error;
    while (!(error = ptrail_connection_receive(&connection, 0, &message)) &&
           message.kind != PTRAIL_MESSAGE_NONE)
        if (message.packet.size <= MAX_SIZE) {
            check_parsers(message.packet);
            check_round_trip(message.packet);
        }
    ptrail_error_destroy(error);
    ptrail_connection_deinit(&connection);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
