/* One end of a gdb-remote conversation: it frames packets, checks them and acknowledges them.
 *
 * The descriptors are a socket pair or pipes, which lose nothing, so no packet is ever sent twice:
 * a wrong checksum or a request to resend is an error. One thread at a time may use a connection.
 */
#ifndef PTRAIL_SERVER_PROTOCOL_CONNECTION_H
#define PTRAIL_SERVER_PROTOCOL_CONNECTION_H

#include "base/array.h"
#include "base/text/writer.h"
#include "server/protocol/packet.h"

/* The longest text that a connection takes, after its runs are expanded. */
enum { PTRAIL_MAX_PACKET_SIZE = 1 << 20 };

enum ptrail_message_kind {
    PTRAIL_MESSAGE_NONE, /* no whole message has arrived yet */
    PTRAIL_MESSAGE_PACKET,
    PTRAIL_MESSAGE_INTERRUPT, /* the byte 3, which stops a running process */
    PTRAIL_MESSAGE_CLOSED,
};

struct ptrail_message {
    enum ptrail_message_kind kind;
    /* Runs are expanded, and escapes are still in place, so it can be sent on as it is. A NUL
     * follows it. It lives until the connection gives its next message. */
    struct ptrail_gdb_packet packet;
};

/* Set the two descriptors in a zeroed one. It borrows them. They are equal for a socket; a thread
 * that writes to a pipe must block SIGPIPE. */
struct ptrail_connection {
    int input, output;
    bool skips_acknowledgements; /* set it once QStartNoAckMode is agreed */
    bool is_closed;
    PTRAIL_ARRAY(char) received;
    size_t taken; /* how much of `received` has been given out */
    struct ptrail_writer text, frame;
};

void ptrail_connection_deinit(struct ptrail_connection *connection);

/* Two connected sockets that have no name, so nobody else can reach them. Both close on exec. */
struct ptrail_error *ptrail_private_sockets(int descriptors[2]);

/* Waits at most `timeout_ms` for each piece of the next message; a negative time has no end. With
 * several connections, call each with 0 until it has nothing, and then poll() their `input`. */
struct ptrail_error *ptrail_connection_receive(struct ptrail_connection *connection, int timeout_ms,
                                               struct ptrail_message *message);

/* `text` is escaped already; see reply.h. */
struct ptrail_error *ptrail_connection_send(struct ptrail_connection *connection,
                                            struct ptrail_gdb_packet text);
/* Sends what a writer with no sink holds, and empties it for the next packet. */
struct ptrail_error *ptrail_connection_send_written(struct ptrail_connection *connection,
                                                    struct ptrail_writer *text);

#endif
