#include "server/protocol/connection.h"
#include "server/protocol/reply.h"
#include "support/check.h"

#include <unistd.h>

static void put(int descriptor, const char *text) {
    assert_int_equal(write(descriptor, text, strlen(text)), strlen(text));
}

static const char *next(struct ptrail_connection *connection, enum ptrail_message_kind kind) {
    struct ptrail_message message;
    assert_ok(ptrail_connection_receive(connection, 0, &message));
    assert_int_equal(message.kind, kind);
    return message.packet.text;
}

static void packets_are_framed_checked_and_acknowledged(void **state) {
    (void)state;
    int ends[2];
    assert_ok(ptrail_private_sockets(ends));
    struct ptrail_connection connection = {ends[0], ends[0]};
    put(ends[1], "+$0* #7");
    next(&connection, PTRAIL_MESSAGE_NONE);
    put(ends[1], "a\3$#00$g#00");
    assert_string_equal(next(&connection, PTRAIL_MESSAGE_PACKET), "0000");
    next(&connection, PTRAIL_MESSAGE_INTERRUPT);
    assert_string_equal(next(&connection, PTRAIL_MESSAGE_PACKET), "");
    struct ptrail_error *error =
        ptrail_connection_receive(&connection, 0, &(struct ptrail_message){0});
    assert_string_equal(ptrail_error_message(error), "a gdb-remote packet has a wrong checksum");
    ptrail_error_destroy(error);

    char sent[16] = "";
    assert_ok(ptrail_connection_send(&connection, ptrail_gdb_packet_of("OK")));
    assert_int_equal(read(ends[1], sent, sizeof sent), 8);
    assert_string_equal(sent, "++$OK#9a");
    close(ends[1]);
    next(&connection, PTRAIL_MESSAGE_CLOSED);
    ptrail_connection_deinit(&connection);
    close(ends[0]);
}

static void requests_are_parsed(void **state) {
    (void)state;
    struct ptrail_gdb_packet packet = ptrail_gdb_packet_of("vCont;S0b:p1F.2;c"), value;
    assert_true(ptrail_gdb_take(&packet, "vCont"));
    struct ptrail_resume_action action = ptrail_gdb_take_action(&packet);
    assert_true(action.steps && action.signal == 11);
    assert_true(action.thread.pid == 31 && action.thread.tid == 2);
    action = ptrail_gdb_take_action(&packet);
    assert_true(!action.steps && action.thread.tid == PTRAIL_ALL_IDS);
    assert_true(!packet.size && !packet.malformed);

    assert_true(ptrail_gdb_find(ptrail_gdb_packet_of("p10;thread:1f;"), "thread:", &value));
    assert_true(ptrail_gdb_is(value, "1f"));
    packet = ptrail_gdb_packet_of("10000000000000000");
    assert_true(!ptrail_gdb_take_number(&packet) && packet.malformed);
}

static void documents_are_served_in_parts(void **state) {
    (void)state;
    struct ptrail_writer reply = {0};
    ptrail_reply_document(&reply, ptrail_gdb_packet_of("0,2"), "a#cd", 4);
    ptrail_reply_document(&reply, ptrail_gdb_packet_of("2,2"), "a#cd", 4);
    ptrail_reply_document(&reply, ptrail_gdb_packet_of("9,2"), "a#cd", 4);
    ptrail_reply_number(&reply, 0x1f0);
    assert_string_equal(ptrail_writer_text(&reply), "ma}\3lcdl1f0");
    ptrail_writer_deinit(&reply);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_are_framed_checked_and_acknowledged),
        cmocka_unit_test(requests_are_parsed),
        cmocka_unit_test(documents_are_served_in_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
