#include "server/relay/debuggee.h"

#include "base/thread.h"
#include "capture/emulator/emulator.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* No descriptor tells of the emulator's notices, or that the kernel has stopped the process. */
enum { LOOK_INTERVAL_MS = 50 };

void ptrail_debuggee_adopt(struct ptrail_debuggee *debuggee, pid_t pid, int stub) {
    debuggee->state = PTRAIL_DEBUGGEE_RUNNING;
    debuggee->stub = stub;
    debuggee->pid = debuggee->launched = pid;
    debuggee->status = SIGKILL; /* the one end that the stub cannot announce */
}

static bool is_alive(const struct ptrail_debuggee *debuggee) {
    return debuggee->state == PTRAIL_DEBUGGEE_RUNNING || debuggee->state == PTRAIL_DEBUGGEE_STOPPED;
}

void ptrail_debuggee_pass_on_notices(const struct ptrail_debuggee *debuggee) {
    const struct ptrail_relay_options *options = debuggee->options;
    char notice[PTRAIL_EMULATOR_NOTICE_SIZE];
    while (ptrail_emulator_take_notice(options->emulator, notice, sizeof notice))
        options->client.warn(options->client.context, notice);
}

static void *reap(void *pid) {
    waitpid((pid_t)(intptr_t)pid, NULL, 0);
    return NULL;
}

/* For a child of ours that goes on without the debugger. */
static void reap_later(struct ptrail_debuggee *debuggee) {
    pthread_t thread;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is only carried */
    void *pid = (void *)(intptr_t)debuggee->launched;
    if (pid && !ptrail_start_thread(&thread, NULL, reap, pid))
        pthread_detach(thread);
    debuggee->launched = 0;
}

/* With WNOHANG, it does nothing while our child lives on. */
static void reap_now(struct ptrail_debuggee *debuggee, int flags) {
    if (debuggee->launched && !waitpid(debuggee->launched, &debuggee->status, flags))
        return;
    debuggee->launched = 0;
    debuggee->changes++;
    debuggee->state = PTRAIL_DEBUGGEE_ENDED;
    debuggee->threads.count = 0;
}

static void close_stub(struct ptrail_debuggee *debuggee) {
    if (debuggee->stub >= 0)
        close(debuggee->stub);
    debuggee->stub = -1;
}

/* A process that the kernel has stopped answers nothing, so it trades that stop for one of ours. */
static void undo_kernel_stop(struct ptrail_debuggee *debuggee) {
    siginfo_t change = {0};
    if (!debuggee->launched || debuggee->options->unattended.set_up ||
        waitid(P_PID, (id_t)debuggee->launched, &change, WSTOPPED | WNOHANG) || !change.si_pid)
        return;
    if (debuggee->state == PTRAIL_DEBUGGEE_RUNNING) {
        debuggee->stop_signal = change.si_status;
        ptrail_debuggee_tell(debuggee, PTRAIL_STUB_INTERRUPT, 0);
    }
    kill(debuggee->pid, SIGCONT);
}

/* Gives false if the process has ended, or if one of the `events` came from the debugger first. */
static bool receive(struct ptrail_debuggee *debuggee, short events) {
    struct pollfd sockets[] = {{debuggee->stub, POLLIN, 0}, {debuggee->debugger, events, 0}};
    while (is_alive(debuggee)) {
        if (poll(sockets, PTRAIL_COUNT_OF(sockets), LOOK_INTERVAL_MS) <= 0) {
            ptrail_debuggee_pass_on_notices(debuggee);
            if (debuggee->stub >= 0)
                undo_kernel_stop(debuggee);
            else
                reap_now(debuggee, WNOHANG);
            continue;
        }
        if (debuggee->stub < 0 || !sockets[0].revents)
            return false;
        ssize_t size = recv(debuggee->stub, &debuggee->message, sizeof debuggee->message, 0);
        if (size >= (ssize_t)PTRAIL_STUB_HEADER_SIZE) {
            debuggee->size = (size_t)size - PTRAIL_STUB_HEADER_SIZE;
            return true;
        }
        /* A reset only means that it died with a request unread, and its last words follow. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        close_stub(debuggee);
        sockets[0].fd = -1;
        reap_now(debuggee, debuggee->has_left ? WNOHANG : 0);
    }
    return false;
}

struct ptrail_stub_thread *ptrail_debuggee_thread(const struct ptrail_debuggee *debuggee,
                                                  uint64_t tid) {
    for (size_t i = 0; i < debuggee->threads.count; i++)
        if (debuggee->threads.items[i].tid == tid)
            return &debuggee->threads.items[i];
    return NULL;
}

/* A failure shows when the socket is read next. */
void ptrail_debuggee_tell(struct ptrail_debuggee *debuggee, enum ptrail_stub_message_kind kind,
                          size_t size) {
    debuggee->message.kind = kind;
    if (is_alive(debuggee) && debuggee->stub >= 0)
        send(debuggee->stub, &debuggee->message, PTRAIL_STUB_HEADER_SIZE + size, MSG_NOSIGNAL);
}

bool ptrail_debuggee_ask(struct ptrail_debuggee *debuggee, enum ptrail_stub_message_kind kind,
                         size_t size) {
    if (debuggee->state != PTRAIL_DEBUGGEE_STOPPED)
        return false;
    ptrail_debuggee_tell(debuggee, kind, size);
    return receive(debuggee, POLLRDHUP) && debuggee->message.kind == PTRAIL_STUB_DONE;
}

size_t ptrail_debuggee_read(struct ptrail_debuggee *debuggee, uint64_t address, uint64_t size) {
    debuggee->message.address = address;
    debuggee->message.value = PTRAIL_MIN(size, PTRAIL_STUB_MAX_BYTES);
    return ptrail_debuggee_ask(debuggee, PTRAIL_STUB_READ_MEMORY, 0) ? debuggee->size : 0;
}

void ptrail_debuggee_resume(struct ptrail_debuggee *debuggee, size_t count) {
    if (debuggee->state != PTRAIL_DEBUGGEE_STOPPED)
        return;
    ptrail_debuggee_tell(debuggee, PTRAIL_STUB_RESUME, count * sizeof *debuggee->message.actions);
    debuggee->state = PTRAIL_DEBUGGEE_RUNNING;
    debuggee->threads.count = 0;
    debuggee->stop_signal = 0;
}

static void note_stop(struct ptrail_debuggee *debuggee) {
    const struct ptrail_stub_message *message = &debuggee->message;
    debuggee->changes++;
    debuggee->state = PTRAIL_DEBUGGEE_STOPPED;
    debuggee->stopped_tid = message->tid;
    snprintf(debuggee->explanation, sizeof debuggee->explanation, "%.*s", (int)debuggee->size,
             (const char *)message->bytes);
    if ((pid_t)message->value == debuggee->pid)
        return;
    reap_later(debuggee);
    debuggee->is_followed_child = true;
    debuggee->pid = (pid_t)message->value;
    ptrail_emulator_follow(debuggee->options->emulator, (uint64_t)debuggee->pid);
}

static void choose_side_of_fork(struct ptrail_debuggee *debuggee) {
    const struct ptrail_relay_client *client = &debuggee->options->client;
    debuggee->last_fork.pid = debuggee->pid;
    debuggee->last_fork.tid = debuggee->message.tid;
    debuggee->message.value = client->follows_children(client->context);
    ptrail_debuggee_tell(debuggee, PTRAIL_STUB_FOLLOW, 0);
}

void ptrail_debuggee_wait(struct ptrail_debuggee *debuggee) {
    const struct ptrail_stub_message *message = &debuggee->message;
    while (debuggee->state == PTRAIL_DEBUGGEE_RUNNING && receive(debuggee, POLLIN)) {
        if (message->kind == PTRAIL_STUB_THREAD &&
            !PTRAIL_PUSH(&debuggee->threads, message->thread))
            ptrail_debuggee_kill(debuggee);
        else if (message->kind == PTRAIL_STUB_STOPPED)
            note_stop(debuggee);
        else if (message->kind == PTRAIL_STUB_FORKING)
            choose_side_of_fork(debuggee);
        else if (message->kind == PTRAIL_STUB_LEAVING)
            debuggee->has_left = true;
        else if (message->kind == PTRAIL_STUB_EXITING)
            debuggee->status = (int)message->value;
    }
    ptrail_debuggee_pass_on_notices(debuggee);
}

void ptrail_debuggee_interrupt(struct ptrail_debuggee *debuggee) {
    if (!debuggee->has_left)
        ptrail_debuggee_tell(debuggee, PTRAIL_STUB_INTERRUPT, 0);
    else if (debuggee->launched)
        kill(debuggee->launched, SIGINT);
}

void ptrail_debuggee_detach(struct ptrail_debuggee *debuggee) {
    if (!is_alive(debuggee))
        return;
    ptrail_debuggee_tell(debuggee, PTRAIL_STUB_DETACH, 0);
    close_stub(debuggee);
    debuggee->state = PTRAIL_DEBUGGEE_ABSENT;
    debuggee->threads.count = 0;
    reap_later(debuggee);
}

void ptrail_debuggee_kill(struct ptrail_debuggee *debuggee) {
    if (!is_alive(debuggee))
        return;
    /* The emulator knows a process only once it has started up. */
    if (debuggee->launched)
        kill(debuggee->launched, SIGKILL);
    ptrail_emulator_kill(debuggee->options->emulator);
    close_stub(debuggee);
    reap_now(debuggee, 0);
}

void ptrail_debuggee_deinit(struct ptrail_debuggee *debuggee) {
    ptrail_debuggee_kill(debuggee);
    free(debuggee->threads.items);
    debuggee->threads.items = NULL;
}
