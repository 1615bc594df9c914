#include "capture/qemu/stub.h"

#include "base/array.h"
#include "capture/qemu/imports.h"
#include "capture/qemu/kick.h"
#include "capture/qemu/link.h"
#include "capture/qemu/shared.h"
#include "capture/qemu/shelter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* As the protocol numbers them. No real SIGSTOP gets as far as QEMU, so that one is a kick. */
enum { STUB_SIGTRAP = 5, STUB_SIGSTOP = 17 };

/* Not -1, which a program may well pass for a descriptor. */
enum { NO_CONNECTION = INT_MIN };

/* "x86_64-unknown-linux-gnu" */
#define TRIPLE_IN_HEX "7838365f36342d756e6b6e6f776e2d6c696e75782d676e75"

static int connection = NO_CONNECTION;
static _Atomic bool is_detached;

/* Only the thread that is past the gate uses these. */
static bool is_serving; /* the debugger's requests, as the program is stopped */
static unsigned stop_signal = STUB_SIGTRAP;
static char description_in_hex[2 * MAX_DESCRIPTION_SIZE];
static struct packet request, reply;
static size_t request_position;

static bool request_begins(const char *prefix) {
    return !strncmp(request.text + 1, prefix, strlen(prefix));
}

static uint8_t parse_byte(const char *digits) {
    return (uint8_t)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16);
}

static void format_stop(pid_t tid, unsigned signal) {
    if (signal && *description_in_hex)
        packet_format(&reply, "T00thread:%x;reason:processor trace;description:%s;", tid,
                      description_in_hex);
    else
        packet_format(&reply, "T%02xthread:%x;", signal, tid);
}

static void send_reply(void) {
    link_send(reply.text, reply.size);
}

/* An action is a letter, then a signal if that is a capital, then perhaps `:<thread>` or
 * `:p<process>.<thread>`. */
static const char *give_order(const char *action, pid_t default_tid) {
    char *rest = (char *)action + 1;
    unsigned signal = *action == 'C' || *action == 'S' ? strtoul(rest, &rest, 16) : 0;
    if (rest[0] == ':' && rest[1] == 'p')
        rest += strcspn(rest, ".;#");
    long tid = *rest == ':' || *rest == '.' ? strtol(rest + 1, &rest, 16) : default_tid;
    threads_order(tid < 0 ? 0 : (pid_t)tid,
                  *action == 's' || *action == 'S' ? ORDER_STEP : ORDER_CONTINUE, signal);
    return rest;
}

static void resume(void) {
    is_serving = false;
    threads_resume();
    link_set_running(!is_detached);
}

static void take_resume_request(void) {
    if (request_begins("vCont;")) {
        for (const char *rest = request.text + strlen("$vCont"); *rest == ';';)
            rest = give_order(rest + 1, 0);
    } else {
        give_order(request.text + 1, this_thread->tid);
        if (request_begins("c") || request_begins("C"))
            threads_order(0, ORDER_CONTINUE, 0);
    }
    resume();
}

/* Gives false if the request is for QEMU. */
static bool answer_request(void) {
    if (request_begins("vCont;") || strchr("cCsS", request.text[1])) {
        take_resume_request();
        return true;
    }
    if (request_begins("k") || request_begins("vKill")) {
        packet_format(&reply, "%s", request_begins("k") ? "X09" : "OK");
        send_reply();
        link_kill_program();
    }
    if (request_begins("D")) {
        /* QEMU is not told: kicks may still be on their way, and need a stub to swallow them. */
        is_detached = true;
        shared_note_detach();
        packet_format(&reply, "OK");
        send_reply();
        threads_order(0, ORDER_CONTINUE, 0);
        resume();
        return true;
    }
    if (request_begins("QStartNoAckMode")) {
        link_stop_acknowledging();
        packet_format(&reply, "OK");
    } else if (request_begins("qThreadStopInfo")) {
        /* Without this, LLDB would step a thread over a breakpoint that it has not yet hit. */
        pid_t tid = (pid_t)strtol(request.text + strlen("$qThreadStopInfo"), NULL, 16);
        format_stop(tid, tid == this_thread->tid ? stop_signal : 0);
    } else if (request_begins("qProcessInfo")) {
        packet_format(&reply,
                      "pid:%x;triple:" TRIPLE_IN_HEX ";ostype:linux;endian:little;ptrsize:8;",
                      (unsigned)getpid());
    } else {
        return false;
    }
    send_reply();
    return true;
}

static void prepare_request(void) {
    /* With `multiprocess`, QEMU 7 would call the process 1. */
    if (request_begins("qSupported"))
        packet_format(&request, "qSupported:xmlRegisters=i386");
    else if (request_begins("P") || request_begins("G"))
        threads_gather();
}

/* A thread that is to stay held leaves the stub too, and waits at the gate. */
static void format_own_order(void) {
    struct thread *thread = this_thread;
    bool steps = thread->order == ORDER_STEP;
    if (thread->signal) {
        packet_format(&request, "vCont;%c%02x:%x", steps ? 'S' : 'C', thread->signal, thread->tid);
        thread->restart.rip = 0;
    } else {
        packet_format(&request, "vCont;%c:%x", steps ? 's' : 'c', thread->tid);
    }
    thread->signal = 0;
    thread->needs_stub = false;
}

static void fetch_request(void) {
    request_position = 0;
    while (is_serving) {
        link_receive(&request);
        if (!answer_request()) {
            prepare_request();
            return;
        }
    }
    format_own_order();
}

/* The signal that the debugger is to hear of, or 0. */
static unsigned signal_to_report(unsigned signal) {
    struct thread *thread = this_thread;
    bool has_stepped = thread->has_stepped;
    thread->has_stepped = false;
    if (signal == STUB_SIGSTOP)
        return has_stepped ? STUB_SIGTRAP : threads_are_interrupted() ? STUB_SIGSTOP : 0;
    /* A breakpoint that was hit during another thread's stop is hit again if it still exists. */
    if (signal == STUB_SIGTRAP && thread->was_held && !thread->flow.left_by_instruction)
        return 0;
    return signal;
}

/* Gives what news there is for the stop that QEMU reports, and sets its description. */
static enum news take_news(unsigned signal) {
    enum news news = signal == STUB_SIGSTOP && !is_detached ? this_thread->news : NEWS_NONE;
    *description_in_hex = '\0';
    if (!news)
        return news;
    this_thread->news = NEWS_NONE;
    for (size_t i = 0; this_thread->description[i]; i++)
        snprintf(description_in_hex + 2 * i, 3, "%02x", (uint8_t)this_thread->description[i]);
    return news;
}

static void take_stop(unsigned qemu_signal) {
    enum news news = take_news(qemu_signal);
    unsigned signal = signal_to_report(qemu_signal);
    if (news)
        signal = STUB_SIGSTOP;
    if (!signal)
        return;
    if (is_detached) {
        this_thread->signal = signal;
        return;
    }
    threads_stop();
    if (news == NEWS_KILLED) {
        packet_format(&reply, "X09;description:%s;", description_in_hex);
        send_reply();
        link_kill_program();
    }
    link_set_running(false);
    is_serving = true;
    stop_signal = signal;
    format_stop(this_thread->tid, signal);
    send_reply();
}

/* The request is `M<address>,<size>:<bytes in hex>`. */
static void write_where_qemu_would_not(void) {
    char *rest;
    uint64_t address = strtoull(request.text + strlen("$M"), &rest, 16);
    const char *digits = strchr(rest, ':');
    uint8_t bytes[MAX_PACKET_SIZE / 2];
    size_t size = digits ? strspn(++digits, "0123456789abcdefABCDEF") / 2 : 0;
    for (size_t i = 0; i < size; i++)
        bytes[i] = parse_byte(digits + 2 * i);
    packet_format(&reply, "%s", guest_force_write(address, bytes, size) ? "OK" : "E14");
    send_reply();
}

static int accept_for_qemu(int listener, struct sockaddr *address, socklen_t *size) {
    int descriptor = accept(listener, address, size);
    if (descriptor >= 0 && connection == NO_CONNECTION && this_thread &&
        this_thread->place == PLACE_RUNNING) {
        connection = descriptor = shelter_descriptor(descriptor);
        link_open(descriptor);
        threads_stop();
        is_serving = true;
    }
    return descriptor;
}

static ssize_t read_for_qemu(int descriptor, void *out, size_t size) {
    if (descriptor != connection)
        return read(descriptor, out, size);
    if (request_position == request.size)
        fetch_request();
    size = PTRAIL_MIN(size, request.size - request_position);
    memcpy(out, request.text + request_position, size);
    request_position += size;
    return (ssize_t)size;
}

/* QEMU receives only acknowledgements this way, and sends whole packets or acknowledgements. */
static ssize_t receive_for_qemu(int descriptor, void *out, size_t size, int flags) {
    if (descriptor != connection)
        return recv(descriptor, out, size, flags);
    *(char *)out = '+';
    return 1;
}

static ssize_t send_for_qemu(int descriptor, const void *bytes, size_t size, int flags) {
    if (descriptor != connection)
        return send(descriptor, bytes, size, flags);
    const char *text = bytes;
    if (size > 4 && text[1] == 'T' && !is_serving)
        take_stop(parse_byte(text + 2));
    else if (size > 4 && text[1] == 'E' && is_serving && request_begins("M"))
        write_where_qemu_would_not();
    else if (text[0] == '$' && !is_detached)
        link_send(bytes, size);
    return (ssize_t)size;
}

bool stub_install(void) {
    return IMPORTS_REPLACE("accept", accept_for_qemu) && IMPORTS_REPLACE("read", read_for_qemu) &&
           IMPORTS_REPLACE("recv", receive_for_qemu) && IMPORTS_REPLACE("send", send_for_qemu);
}

bool stub_tell(enum news news, const char *description) {
    if (connection == NO_CONNECTION || is_detached)
        return false;
    this_thread->news = news;
    snprintf(this_thread->description, sizeof this_thread->description, "%s", description);
    kick(this_thread);
    return true;
}

void stub_forget(void) {
    connection = NO_CONNECTION;
}
