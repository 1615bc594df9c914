/* What the stub knows of each thread, and how threads stop and go on.
 *
 * A thread can stop only at a safe point, where it stands between two instructions and nothing that
 * Valgrind is about to do rests on its registers or on a translation. */
#ifndef PTRAIL_VALGRIND_DEBUG_THREADS_H
#define PTRAIL_VALGRIND_DEBUG_THREADS_H

#include "server/relay/stub_protocol.h"
#include "valgrind/system.h"

/* A system call that returned EINTR only because of the debugger is made again. */
struct interrupted_syscall {
    Addr return_address; /* 0 if there is none */
    UInt number;
    bool restarts;
};

struct debug_thread {
    Int tid;                        /* the kernel's id; 0 if there is no such thread */
    enum ptrail_stub_reason reason; /* to stop, which the relay has not heard of yet */
    Addr watched_address;
    bool is_held;  /* the debugger has not resumed it */
    Int is_parked; /* it waits at a safe point, on this futex */
    bool is_in_syscall;
    struct interrupted_syscall interrupted;
    struct debug_call *calls; /* the innermost that the debugger has begun */

    bool steps, has_stepped;
    Addr step_start; /* 0 until the step is set up */

    vki_siginfo_t last_signal; /* that it stopped for */
    Int signal_to_send;        /* at its next safe point */
    Int signal_let_through;    /* is delivered without another stop, */
    UInt runs_to_let_through;  /* if it comes within so many runs */
    bool must_poll;            /* for a signal that it has sent itself */
};

struct debug_thread *thread_at(ThreadId id);
/* VG_INVALID_THREADID if there is none. */
ThreadId thread_with_tid(Int tid);
/* The first that the debugger has resumed, or VG_INVALID_THREADID if all are gone. */
ThreadId thread_to_interrupt(void);
void threads_start(void);
/* Forgets all threads but one. */
void threads_forget_others(ThreadId kept);
void thread_forget(ThreadId id);

/* Whether it should go to a safe point before it runs any code. */
bool thread_needs_safe_point(ThreadId id);
/* Both are called at a safe point. The first returns when the debugger lets the thread run, and
 * tells whether it had to wait. The second also stops the program, if the thread has a reason to.
 */
bool thread_await_turn(ThreadId id);
void thread_stop_if_due(ThreadId id);
/* Sets up what the debugger has asked for, as the thread leaves a safe point. */
void thread_prepare_to_run(ThreadId id);

/* Stops the program, and returns when it is resumed. `server` is the thread that calls, which
 * stands at a safe point, or VG_INVALID_THREADID for the listener. */
void threads_stop(ThreadId server, ThreadId cause);
bool threads_are_stopped(void);
/* During a stop: makes a thread leave the system call that it waits in, if any. Gives false if the
 * thread has ended instead. */
bool thread_leave_syscall(ThreadId id);
/* During a stop: sets what each thread does next. One that has no action is held. */
void threads_resume(const struct ptrail_stub_action *actions, SizeT count);
/* Lets the program run on without the debugger. */
void threads_detach(void);

#endif
