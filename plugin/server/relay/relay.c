#include "server/relay/relay.h"

#include "base/thread.h"
#include "capture/emulator/emulator.h"
#include "server/protocol/connection.h"
#include "server/protocol/reply.h"
#include "server/relay/present.h"
#include "server/replay/replay.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A child may crash while the process is stopped, or after its end. */
enum { NOTICE_INTERVAL_MS = 250 };

struct ptrail_relay {
    struct ptrail_relay_options options;
    pthread_t thread;
    /* The rest is the thread's, but for what is atomic. */
    struct ptrail_connection connection;
    struct ptrail_writer reply;
    struct ptrail_present present;
};

/* While the process runs, the debugger can only interrupt it or hang up. */
static struct ptrail_error *await_stop(struct ptrail_relay *relay) {
    struct ptrail_debuggee *debuggee = &relay->present.debuggee;
    while (debuggee->state == PTRAIL_DEBUGGEE_RUNNING) {
        struct ptrail_message message;
        PTRAIL_TRY(ptrail_connection_receive(&relay->connection, 0, &message));
        if (message.kind == PTRAIL_MESSAGE_CLOSED)
            return NULL;
        if (message.kind == PTRAIL_MESSAGE_INTERRUPT)
            ptrail_debuggee_interrupt(debuggee);
        else if (message.kind == PTRAIL_MESSAGE_NONE)
            ptrail_debuggee_wait(debuggee);
    }
    ptrail_present_report(&relay->present, &relay->reply);
    return NULL;
}

static struct ptrail_error *answer(struct ptrail_relay *relay, struct ptrail_gdb_packet packet) {
    bool ends_acknowledgements = ptrail_gdb_is(packet, "QStartNoAckMode");
    if (!ptrail_reply_common(&relay->reply, packet, false) &&
        !ptrail_replay_handle(relay->options.replay, packet, relay->connection.input,
                              &relay->reply))
        ptrail_present_answer(&relay->present, packet, &relay->reply);
    if (relay->present.debuggee.state == PTRAIL_DEBUGGEE_RUNNING)
        PTRAIL_TRY(await_stop(relay));
    if (relay->connection.is_closed)
        return NULL;
    PTRAIL_TRY(ptrail_connection_send_written(&relay->connection, &relay->reply));
    relay->connection.skips_acknowledgements |= ends_acknowledgements;
    return NULL;
}

static void *serve(void *argument) {
    struct ptrail_relay *relay = argument;
    struct ptrail_error *error = NULL;
    while (!error && !relay->connection.is_closed) {
        struct ptrail_message message;
        error = ptrail_connection_receive(&relay->connection, NOTICE_INTERVAL_MS, &message);
        if (!error && message.kind == PTRAIL_MESSAGE_PACKET)
            error = answer(relay, message.packet);
        else
            ptrail_debuggee_pass_on_notices(&relay->present.debuggee);
    }
    /* The debugger reports a lost connection itself. */
    ptrail_error_destroy(error);
    ptrail_present_deinit(&relay->present);
    shutdown(relay->connection.input, SHUT_RDWR);
    return NULL;
}

static struct ptrail_error *start(struct ptrail_relay *relay, int *socket) {
    int ends[2];
    PTRAIL_TRY(ptrail_private_sockets(ends));
    relay->connection.input = relay->connection.output = relay->present.debuggee.debugger = ends[0];
    relay->present.debuggee.options = &relay->options;
    int failure = ptrail_start_thread(&relay->thread, NULL, serve, relay);
    if (!failure) {
        *socket = ends[1];
        return NULL;
    }
    close(ends[0]);
    close(ends[1]);
    errno = failure;
    return ptrail_fail_errno("cannot start a thread for the emulator");
}

struct ptrail_error *ptrail_relay_create(const struct ptrail_relay_options *options,
                                         struct ptrail_relay **relay, int *socket) {
    struct ptrail_relay *created = calloc(1, sizeof *created);
    if (created)
        created->options = *options;
    struct ptrail_error *error = created ? start(created, socket) : ptrail_out_of_memory();
    if (error) {
        options->client.release(options->client.context);
        free(created);
        return error;
    }
    ptrail_replay_retain(options->replay);
    *relay = created;
    return NULL;
}

uint64_t ptrail_relay_count_changes(const struct ptrail_relay *relay) {
    return relay->present.debuggee.changes;
}

void ptrail_relay_expect_kill(struct ptrail_relay *relay) {
    relay->present.keeps_values = true;
}

void ptrail_relay_destroy(struct ptrail_relay *relay) {
    if (!relay)
        return;
    shutdown(relay->connection.input, SHUT_RDWR);
    pthread_join(relay->thread, NULL);
    if (relay->present.debuggee.state == PTRAIL_DEBUGGEE_ENDED && !relay->options.unattended.set_up)
        ptrail_emulator_kill(relay->options.emulator);
    close(relay->connection.input);
    relay->options.client.release(relay->options.client.context);
    ptrail_replay_release(relay->options.replay);
    ptrail_connection_deinit(&relay->connection);
    ptrail_writer_deinit(&relay->reply);
    free(relay);
}
