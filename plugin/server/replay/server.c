#include "server/replay/server.h"

#include "base/thread.h"
#include "recording/recording.h"
#include "server/protocol/connection.h"
#include "server/protocol/registers.h"
#include "server/protocol/reply.h"
#include "server/replay/replay.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct ptrail_replay_server {
    struct ptrail_replay *replay;
    uint64_t pid;
    const char *triple;
    int sockets[2]; /* ours, and the debugger's */
    struct ptrail_connection connection;
    pthread_t thread;
};

static void describe_process(const struct ptrail_replay_server *server,
                             struct ptrail_writer *reply) {
    ptrail_write_text(reply, "triple:");
    ptrail_reply_hex_text(reply, server->triple);
    ptrail_write_format(
        reply, ";ptrsize:%d;endian:little;pid:", ptrail_triple_is_32_bit(server->triple) ? 4 : 8);
    ptrail_reply_number(reply, server->pid);
    ptrail_write_char(reply, ';');
}

/* What does not depend on the moment. An empty reply says that a request is not supported. */
static void answer(const struct ptrail_replay_server *server, struct ptrail_gdb_packet request,
                   struct ptrail_writer *reply) {
    static const struct {
        const char *prefix, *reply;
    } fixed[] = {
        {"qSupported", "PacketSize=20000;QStartNoAckMode+;qXfer:features:read+;native-signals+;"
                       "ReverseContinue+;ReverseStep+"},
        {"qWatchpointSupportInfo", "num:1024;"},
        {"k", "X09"},
        {"D", "OK"},
    };
    if (ptrail_gdb_is(request, "qProcessInfo") || ptrail_gdb_is(request, "qHostInfo"))
        describe_process(server, reply);
    else
        ptrail_reply_common(reply, request, ptrail_triple_is_32_bit(server->triple));
    for (size_t index = 0; !reply->size && index < PTRAIL_COUNT_OF(fixed); index++)
        if (ptrail_gdb_take(&request, fixed[index].prefix))
            ptrail_write_text(reply, fixed[index].reply);
}

static struct ptrail_error *converse(struct ptrail_replay_server *server,
                                     struct ptrail_writer *reply) {
    for (;;) {
        struct ptrail_message message;
        PTRAIL_TRY(ptrail_connection_receive(&server->connection, -1, &message));
        if (message.kind == PTRAIL_MESSAGE_CLOSED)
            return NULL;
        if (message.kind != PTRAIL_MESSAGE_PACKET)
            continue;
        if (!ptrail_replay_handle(server->replay, message.packet, server->sockets[0], reply))
            answer(server, message.packet, reply);
        PTRAIL_TRY(ptrail_connection_send_written(&server->connection, reply));
        if (ptrail_gdb_is(message.packet, "QStartNoAckMode"))
            server->connection.skips_acknowledgements = true;
    }
}

/* After an error, the debugger reports that it has lost the connection. */
static void *serve(void *context) {
    struct ptrail_replay_server *server = context;
    struct ptrail_writer reply = {0};
    ptrail_error_destroy(converse(server, &reply));
    ptrail_writer_deinit(&reply);
    shutdown(server->sockets[0], SHUT_RDWR);
    return NULL;
}

static void free_server(struct ptrail_replay_server *server) {
    close(server->sockets[0]);
    close(server->sockets[1]);
    ptrail_connection_deinit(&server->connection);
    ptrail_replay_release(server->replay);
    free(server);
}

struct ptrail_error *ptrail_replay_server_create(struct ptrail_replay *replay,
                                                 struct ptrail_replay_server **server,
                                                 int *descriptor) {
    const struct ptrail_process *process = ptrail_replay_process(replay);
    struct ptrail_replay_server *created = calloc(1, sizeof *created);
    struct ptrail_error *error =
        created ? ptrail_private_sockets(created->sockets) : ptrail_out_of_memory();
    if (error) {
        free(created);
        return error;
    }
    created->replay = ptrail_replay_retain(replay);
    created->pid = ptrail_replay_thread_id(process->pid);
    created->triple = ptrail_linux_triple(process->triple);
    created->connection.input = created->connection.output = created->sockets[0];
    if ((errno = ptrail_start_thread(&created->thread, NULL, serve, created))) {
        error = ptrail_fail_errno("cannot start a thread to serve the trace");
        free_server(created);
        return error;
    }
    *server = created;
    *descriptor = created->sockets[1];
    return NULL;
}

void ptrail_replay_server_destroy(struct ptrail_replay_server *server) {
    if (!server)
        return;
    /* This also cuts short a resume, or its wait for the trace. */
    shutdown(server->sockets[1], SHUT_RDWR);
    pthread_join(server->thread, NULL);
    free_server(server);
}
