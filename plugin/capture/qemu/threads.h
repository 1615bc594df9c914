/* The program's threads, and making all of them stand still when one of them stops.
 *
 * QEMU's debug stub serves the one thread that has a signal, and lets the rest run on, even into
 * the stub. So each thread passes a gate before QEMU delivers its signals, where its registers are
 * exact and it holds no lock. One thread at a time may be past the gate. The others are sent there
 * with a kick, which QEMU takes for a SIGSTOP that the debugger is never told of. Threads that are
 * in a system call are left in it, and are kicked when it returns. */
#ifndef PTRAIL_CAPTURE_QEMU_THREADS_H
#define PTRAIL_CAPTURE_QEMU_THREADS_H

#include "capture/qemu/flow.h"
#include "capture/qemu/guest.h"

#include <signal.h>

enum order { ORDER_CONTINUE, ORDER_STEP, ORDER_HOLD };

enum place {
    PLACE_RUNNING,
    PLACE_IN_SYSTEM_CALL,
    PLACE_CHANGING_THREADS, /* in a system call that a stop waits for, such as clone() */
    PLACE_AT_GATE,
};

/* What the plug-in itself wants the debugger to be told, once the thread reaches the stub. */
enum news { NEWS_NONE, NEWS_STOPPED, NEWS_KILLED };

enum { MAX_DESCRIPTION_SIZE = 512, SYSCALL_INSTRUCTION_SIZE = 2, QEMU_WILL_RESTART = -512 };

struct thread {
    struct flow flow;
    struct registers *registers; /* null until it has run a block */
    struct thread *next;
    pid_t tid;
    _Atomic enum place place;

    _Atomic enum order order;
    unsigned signal;  /* that the debugger wants delivered, in the stub's numbering */
    bool needs_stub;  /* to carry out a step or a signal */
    bool was_held;    /* at the gate, so a breakpoint that brought it there may be gone */
    bool has_stepped; /* over a system call, which QEMU would not stop after */
    enum news news;
    char description[MAX_DESCRIPTION_SIZE]; /* of the news; empty if it is just a signal */
    volatile sig_atomic_t was_kicked;
    struct {
        uint64_t number, rip, rsp;
    } restart; /* of a system call that a kick cut short */
};

extern _Thread_local struct thread *this_thread;

void threads_add_this(void);
/* In the child of a fork(), which is neither traced nor debugged: `this_thread` stays null. */
void threads_forget(void);

void threads_enter_gate(void);
void threads_leave_gate(void);
/* QEMU drops its callbacks as the program exits, and a late kick would then stop it for real. */
void threads_halt_if_ending(void);
void threads_enter_system_call(int64_t number);
void threads_leave_system_call(int64_t number, int64_t result);

/* Holds every thread, and returns once the others stand still. The caller is past the gate. */
void threads_stop(void);
/* Brings the held threads out of their system calls, so that their registers can be changed. */
void threads_gather(void);
/* While all are held: gives an order to the thread `tid`, or with 0 to all that have none yet. */
void threads_order(pid_t tid, enum order order, unsigned signal);
/* Lets the orders take effect. */
void threads_resume(void);

/* Makes some thread visit the stub, which then learns from the second that it is to stop. */
void threads_interrupt(void);
bool threads_are_interrupted(void);

#endif
