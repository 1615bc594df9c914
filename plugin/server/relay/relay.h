/* The gdb-remote server between the debugger and a program in the emulator.
 *
 * It runs on a thread of its own. To the debugger it is a server with no process yet: the debugger
 * connects, and then launches the program as it would any other, with its own arguments,
 * environment, folder and streams. While the position is in the past, a replay answers in the
 * program's place. */
#ifndef PTRAIL_SERVER_RELAY_RELAY_H
#define PTRAIL_SERVER_RELAY_RELAY_H

#include "base/error.h"

struct ptrail_recorder;
struct ptrail_replay;

/* What the relay asks of the debugger. It calls these on its own thread, but for `release`. */
struct ptrail_relay_client {
    /* Whether the debugger moves to the child at a fork. */
    bool (*follows_children)(void *context);
    /* The program that the process runs from now on. */
    void (*note_program)(void *context, const char *path);
    void (*warn)(void *context, const char *message);
    void (*release)(void *context);
    void *context;
};

/* A program that should behave as if there were no debugger. It stops only for a signal that is
 * about to kill it, and gets that signal however it is resumed. */
struct ptrail_unattended_program {
    /* Both end with null, and replace what the debugger asks for. They must last for the launch. */
    const char *const *arguments, *const *environment;
    /* Called between fork and exec, where it may use only what a signal handler may. It finds all
     * our descriptors open, and each signal unblocked and at its default. */
    void (*set_up)(void *context);
    void *context;
};

struct ptrail_relay_options {
    struct ptrail_recorder *emulator; /* which must outlive the relay */
    struct ptrail_replay *replay;     /* answers for the past; the relay retains it */
    struct ptrail_relay_client client;
    struct ptrail_unattended_program unattended; /* unless its `set_up` is null */
};

struct ptrail_relay;

/* Takes over the client, even on failure. `socket` is the debugger's end, and the caller's to
 * close. */
struct ptrail_error *ptrail_relay_create(const struct ptrail_relay_options *options,
                                         struct ptrail_relay **relay, int *socket);
/* Grows whenever the program runs, ends or is written to. */
uint64_t ptrail_relay_count_changes(const struct ptrail_relay *relay);
/* The debugger is about to kill the program, and the values of its past will still be wanted. */
void ptrail_relay_expect_kill(struct ptrail_relay *relay);
/* Kills the program and its children, unless it was detached from. The children of an unattended
 * program that has ended go on too. Accepts null. */
void ptrail_relay_destroy(struct ptrail_relay *relay);

#endif
