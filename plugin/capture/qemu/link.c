#include "capture/qemu/link.h"

#include "capture/qemu/shared.h"
#include "capture/qemu/threads.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { INTERRUPT_BYTE = 3, TRAILER_SIZE = 3 };

static int connection;
static bool acknowledges = true, is_running;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t resumed = PTHREAD_COND_INITIALIZER;

void packet_format(struct packet *packet, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(packet->text + 1, MAX_PACKET_SIZE / 2, format, arguments);
    va_end(arguments);
    unsigned checksum = 0;
    for (size_t i = 1; i <= size; i++)
        checksum += (unsigned char)packet->text[i];
    packet->text[0] = '$';
    snprintf(packet->text + 1 + size, TRAILER_SIZE + 1, "#%02x", checksum % 256);
    packet->size = 1 + size + TRAILER_SIZE;
}

/* QEMU's own way out waits for threads that we hold. */
void link_kill_program(void) {
    kill(getpid(), SIGKILL);
    abort();
}

/* Gives false if no byte is there yet. */
static bool receive_byte(char *byte, int flags) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): under the lock it never waits */
    ssize_t count = recv(connection, byte, 1, flags);
    if (!count || (count < 0 && errno != EINTR && errno != EAGAIN))
        link_kill_program();
    return count > 0;
}

static void *watch(void *unused) {
    (void)unused;
    for (;;) {
        poll(&(struct pollfd){connection, POLLIN}, 1, -1);
        pthread_mutex_lock(&lock);
        while (!is_running)
            pthread_cond_wait(&resumed, &lock);
        char byte = 0;
        if (receive_byte(&byte, MSG_DONTWAIT) && byte == INTERRUPT_BYTE)
            threads_interrupt();
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

void link_open(int descriptor) {
    connection = descriptor;
    /* QEMU would remove the socket's file only on an orderly exit. */
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address - 1;
    if (!getsockname(descriptor, (struct sockaddr *)&address, &size) &&
        address.sun_family == AF_UNIX)
        unlink(address.sun_path);

    sigset_t all, before;
    pthread_t watcher;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&watcher, NULL, watch, NULL))
        give_up("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static char next_byte(void) {
    char byte = 0;
    while (!receive_byte(&byte, 0))
        continue;
    return byte;
}

/* A byte at a time, so that an interrupt right behind the packet is left for the watcher. */
void link_receive(struct packet *packet) {
    while (next_byte() != '$')
        continue;
    packet->text[0] = '$';
    packet->size = 1;
    while (packet->size <= TRAILER_SIZE || packet->text[packet->size - TRAILER_SIZE] != '#') {
        if (packet->size == MAX_PACKET_SIZE - 1)
            give_up("the debugger sent a packet that is too long");
        packet->text[packet->size++] = next_byte();
    }
    packet->text[packet->size] = '\0';
    if (acknowledges)
        link_send("+", 1);
}

void link_send(const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = send(connection, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            link_kill_program();
        done += count > 0 ? (size_t)count : 0;
    }
}

void link_stop_acknowledging(void) {
    acknowledges = false;
}

void link_set_running(bool running) {
    pthread_mutex_lock(&lock);
    is_running = running;
    pthread_cond_signal(&resumed);
    pthread_mutex_unlock(&lock);
}
