#include "valgrind/debug/link.h"

#include "valgrind/internals.h"

#include <pub_tool_libcproc.h>
#include <pub_tool_libcsignal.h>
#include <pub_tool_threadstate.h>

struct ptrail_stub_message link_message;

static Int relay = -1;
static void (*attend_to_relay)(void);

void link_open(Int socket) {
    relay = internals_hide_descriptor(socket);
}

void link_close(void) {
    SYSTEM_CALL(close, relay);
    relay = -1;
}

Int link_socket(void) {
    return relay;
}

/* The process leads a group unless it shares the debugger's, and then has none to kill. */
static void die_with_debugger(void) {
    SYSTEM_CALL(kill, -VG_(getpid)(), VKI_SIGKILL);
    SYSTEM_CALL(kill, VG_(getpid)(), VKI_SIGKILL);
}

void link_send(enum ptrail_stub_message_kind kind, SizeT size) {
    link_message.kind = kind;
    Word result;
    do
        result =
            SYSTEM_CALL(write, relay, (Word)&link_message, (Word)(PTRAIL_STUB_HEADER_SIZE + size));
    while (result == -VKI_EINTR);
    if (result < 0)
        die_with_debugger();
}

SizeT link_receive(void) {
    Word size;
    do
        size = SYSTEM_CALL(read, relay, (Word)&link_message, sizeof link_message);
    while (size == -VKI_EINTR);
    if (size < (Word)PTRAIL_STUB_HEADER_SIZE)
        die_with_debugger();
    return (SizeT)size - PTRAIL_STUB_HEADER_SIZE;
}

static bool await_message(Int socket, Word timeout_ms) {
    struct vki_pollfd poll = {socket, VKI_POLLIN, 0};
    return SYSTEM_CALL(poll, (Word)&poll, 1, timeout_ms) > 0;
}

bool link_has_message(void) {
    return await_message(relay, 0);
}

static Word run_listener(void *socket) {
    for (bool is_open = true; is_open;) {
        await_message((Int)(Word)socket, -1);
        internals_take_lock(VG_INVALID_THREADID);
        is_open = relay >= 0;
        if (is_open)
            attend_to_relay();
        internals_release_lock(VG_INVALID_THREADID);
    }
    return 0;
}

void link_listen(void (*attend)(void)) {
    static _Alignas(16) UChar stack[1 << 18];
    attend_to_relay = attend;
    vki_sigset_t all = {{~0UL}}, usual;
    VG_(sigprocmask)(VKI_SIG_SETMASK, &all, &usual);
    /* Should this fail, the program only cannot be interrupted. */
    internals_clone(run_listener, stack + sizeof stack,
                    VKI_CLONE_VM | VKI_CLONE_FILES | VKI_CLONE_SIGHAND | VKI_CLONE_THREAD,
                    (void *)(Word)relay);
    VG_(sigprocmask)(VKI_SIG_SETMASK, &usual, NULL);
}
