#include "server/protocol/connection.h"

#include "server/protocol/reply.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { INTERRUPT = 3, READ_SIZE = 1 << 16, TRAILER_SIZE = 3, RUN_LENGTH_BIAS = 29 };

void ptrail_connection_deinit(struct ptrail_connection *connection) {
    free(connection->received.items);
    ptrail_writer_deinit(&connection->text);
    ptrail_writer_deinit(&connection->frame);
}

struct ptrail_error *ptrail_private_sockets(int descriptors[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, descriptors) != 0)
        return ptrail_fail_errno("cannot make a pair of sockets");
    return NULL;
}

static uint8_t checksum(struct ptrail_gdb_packet text) {
    unsigned sum = 0;
    for (size_t index = 0; index < text.size; index++)
        sum += (uint8_t)text.text[index];
    return (uint8_t)sum;
}

static struct ptrail_error *write_all(struct ptrail_connection *connection, const char *bytes,
                                      size_t size) {
    while (size) {
        ssize_t count = connection->input == connection->output
                            ? send(connection->output, bytes, size, MSG_NOSIGNAL)
                            : write(connection->output, bytes, size);
        if (count >= 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){connection->output, POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return ptrail_fail_errno("cannot send a gdb-remote packet");
        }
    }
    return NULL;
}

struct ptrail_error *ptrail_connection_send(struct ptrail_connection *connection,
                                            struct ptrail_gdb_packet text) {
    struct ptrail_writer *frame = &connection->frame;
    frame->size = 0;
    ptrail_write_char(frame, '$');
    if (text.size)
        ptrail_write(frame, text.text, text.size);
    ptrail_write_char(frame, '#');
    ptrail_reply_hex(frame, &(uint8_t){checksum(text)}, 1);
    return frame->error ? ptrail_out_of_memory() : write_all(connection, frame->bytes, frame->size);
}

struct ptrail_error *ptrail_connection_send_written(struct ptrail_connection *connection,
                                                    struct ptrail_writer *text) {
    struct ptrail_gdb_packet packet = {text->bytes, text->size};
    text->size = 0;
    return text->error ? ptrail_out_of_memory() : ptrail_connection_send(connection, packet);
}

static struct ptrail_error *too_long(void) {
    return ptrail_fail("a gdb-remote packet is longer than %d bytes", PTRAIL_MAX_PACKET_SIZE);
}

/* `a*<count>` stands for a run of `a`. */
static struct ptrail_error *expand_runs(struct ptrail_gdb_packet body, struct ptrail_writer *text) {
    text->size = 0;
    for (size_t index = 0; index < body.size && !text->error; index++) {
        if (body.text[index] != '*' || !text->size || index + 1 == body.size)
            ptrail_write_char(text, body.text[index]);
        else
            for (int left = body.text[++index] - RUN_LENGTH_BIAS; left > 0 && !text->error; left--)
                ptrail_write_char(text, text->bytes[text->size - 1]);
        if (text->size > PTRAIL_MAX_PACKET_SIZE)
            return too_long();
    }
    return ptrail_writer_text(text) ? NULL : ptrail_out_of_memory();
}

/* `rest` is all that was received after a `$`. */
static struct ptrail_error *take_packet(struct ptrail_connection *connection,
                                        struct ptrail_gdb_packet rest,
                                        struct ptrail_message *message) {
    struct ptrail_gdb_packet body = ptrail_gdb_take_field(&rest, '#');
    if (body.size > PTRAIL_MAX_PACKET_SIZE)
        return too_long();
    if (rest.size < TRAILER_SIZE - 1)
        return NULL;
    connection->taken += 1 + body.size + TRAILER_SIZE;
    uint8_t sum;
    if (!connection->skips_acknowledgements) {
        if (!ptrail_gdb_take_hex(&rest, &sum, 1) || sum != checksum(body))
            return ptrail_fail("a gdb-remote packet has a wrong checksum");
        PTRAIL_TRY(write_all(connection, "+", 1));
    }
    PTRAIL_TRY(expand_runs(body, &connection->text));
    *message = (struct ptrail_message){
        PTRAIL_MESSAGE_PACKET, {ptrail_writer_text(&connection->text), connection->text.size}};
    return NULL;
}

static struct ptrail_error *take_message(struct ptrail_connection *connection,
                                         struct ptrail_message *message) {
    while (connection->taken < connection->received.count) {
        const char *next = connection->received.items + connection->taken;
        size_t left = connection->received.count - connection->taken;
        if (*next == '$')
            return take_packet(connection, (struct ptrail_gdb_packet){next + 1, left - 1}, message);
        connection->taken++;
        if (*next == '-')
            return ptrail_fail("the other side refused a gdb-remote packet");
        if (*next == INTERRUPT) {
            message->kind = PTRAIL_MESSAGE_INTERRUPT;
            break;
        }
    }
    return NULL;
}

static struct ptrail_error *read_more(struct ptrail_connection *connection) {
    if (!PTRAIL_RESERVE(&connection->received, READ_SIZE))
        return ptrail_out_of_memory();
    char *bytes = connection->received.items;
    connection->received.count -= connection->taken;
    memmove(bytes, bytes + connection->taken, connection->received.count);
    connection->taken = 0;

    ssize_t count = read(connection->input, bytes + connection->received.count, READ_SIZE);
    if (count > 0)
        connection->received.count += (size_t)count;
    else if (!count || errno == ECONNRESET)
        connection->is_closed = true;
    else if (errno != EINTR && errno != EAGAIN)
        return ptrail_fail_errno("cannot receive a gdb-remote packet");
    return NULL;
}

struct ptrail_error *ptrail_connection_receive(struct ptrail_connection *connection, int timeout_ms,
                                               struct ptrail_message *message) {
    *message = (struct ptrail_message){PTRAIL_MESSAGE_NONE, ptrail_gdb_packet_of("")};
    for (;;) {
        PTRAIL_TRY(take_message(connection, message));
        if (message->kind == PTRAIL_MESSAGE_NONE && connection->is_closed)
            message->kind = PTRAIL_MESSAGE_CLOSED;
        if (message->kind != PTRAIL_MESSAGE_NONE)
            return NULL;
        int ready = poll(&(struct pollfd){connection->input, POLLIN}, 1, timeout_ms);
        if (!ready)
            return NULL;
        if (ready > 0)
            PTRAIL_TRY(read_more(connection));
        else if (errno != EINTR)
            return ptrail_fail_errno("cannot wait for a gdb-remote packet");
    }
}
