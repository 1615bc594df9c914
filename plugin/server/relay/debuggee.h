/* The process in the emulator as the relay sees it: its stub, its threads and its fate.
 *
 * Its thread blocks all signals. Whenever a call waits, it gives up if the debugger hangs up. */
#ifndef PTRAIL_SERVER_RELAY_DEBUGGEE_H
#define PTRAIL_SERVER_RELAY_DEBUGGEE_H

#include "base/array.h"
#include "server/relay/relay.h"
#include "server/relay/stub_protocol.h"

#include <sys/types.h>

enum ptrail_debuggee_state {
    PTRAIL_DEBUGGEE_ABSENT, /* not launched yet, or detached from */
    PTRAIL_DEBUGGEE_RUNNING,
    PTRAIL_DEBUGGEE_STOPPED,
    PTRAIL_DEBUGGEE_ENDED,
};

/* Set the first two members of a zeroed one. */
struct ptrail_debuggee {
    const struct ptrail_relay_options *options;
    int debugger; /* the socket to it */

    enum ptrail_debuggee_state state;
    int stub;      /* -1 once it is closed */
    bool has_left; /* the emulator, by an exec; it runs on natively */
    pid_t pid;
    pid_t launched; /* our own child until it is reaped; not `pid` once a fork was followed */
    bool is_followed_child;
    int status; /* as wait() gives it, once it has ended */

    _Atomic uint64_t changes; /* see relay.h */

    /* Of the present stop. */
    PTRAIL_ARRAY(struct ptrail_stub_thread) threads;
    uint32_t stopped_tid;
    int stop_signal; /* with which the kernel stopped the process, or 0 */
    char explanation[1024];
    struct {
        pid_t pid;
        uint32_t tid;
    } last_fork; /* the parent's side of it */

    /* The next request, and then its answer, of which `size` bytes follow the header. */
    struct ptrail_stub_message message;
    size_t size;
};

/* Takes over a process that has just been spawned, and its stub's socket. */
void ptrail_debuggee_adopt(struct ptrail_debuggee *debuggee, pid_t pid, int stub);
/* Kills it, unless it has ended or was detached from. */
void ptrail_debuggee_deinit(struct ptrail_debuggee *debuggee);

/* Whether it is a child that has just been forked, and that the debugger has yet to move to. */
static inline bool ptrail_debuggee_is_at_fork(const struct ptrail_debuggee *debuggee) {
    return debuggee->threads.count && debuggee->threads.items->reason == PTRAIL_STUB_FORKED;
}

/* Null if there is no such thread. */
struct ptrail_stub_thread *ptrail_debuggee_thread(const struct ptrail_debuggee *debuggee,
                                                  uint64_t tid);

/* Both send `message` with `size` bytes after its header. The second waits for the answer, and
 * tells whether the request succeeded. */
void ptrail_debuggee_tell(struct ptrail_debuggee *debuggee, enum ptrail_stub_message_kind kind,
                          size_t size);
bool ptrail_debuggee_ask(struct ptrail_debuggee *debuggee, enum ptrail_stub_message_kind kind,
                         size_t size);
/* Gives the number of bytes read, which are in `message`. */
size_t ptrail_debuggee_read(struct ptrail_debuggee *debuggee, uint64_t address, uint64_t size);

/* Tells the user what the emulator has to say. Each wait does this too. */
void ptrail_debuggee_pass_on_notices(const struct ptrail_debuggee *debuggee);

/* Resumes with the first `count` actions of `message`. */
void ptrail_debuggee_resume(struct ptrail_debuggee *debuggee, size_t count);
/* Returns when it runs no more, or else when the debugger has sent something. */
void ptrail_debuggee_wait(struct ptrail_debuggee *debuggee);

/* A program that has left the emulator cannot be stopped, and gets a SIGINT instead. */
void ptrail_debuggee_interrupt(struct ptrail_debuggee *debuggee);
void ptrail_debuggee_detach(struct ptrail_debuggee *debuggee);
/* Kills its children too. */
void ptrail_debuggee_kill(struct ptrail_debuggee *debuggee);

#endif
