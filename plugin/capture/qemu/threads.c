#include "capture/qemu/threads.h"

#include "capture/qemu/kick.h"
#include "capture/qemu/shared.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 2 };

_Thread_local struct thread *this_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gate_opened = PTHREAD_COND_INITIALIZER;
static pthread_cond_t thread_settled = PTHREAD_COND_INITIALIZER;
static struct thread *threads, *past_gate;
static bool is_stopped;
static _Atomic bool is_interrupted;
static struct thread *_Atomic ending_thread;
static pthread_key_t exit_key;

static void kick_one_for_interrupt(void) {
    const struct thread *chosen = NULL;
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread->order != ORDER_HOLD &&
            (!chosen || chosen->place != PLACE_RUNNING || thread->place == PLACE_RUNNING))
            chosen = thread;
    if (chosen)
        kick(chosen);
}

/* If the only thread that was let run has exited, nothing could ever stop the program again. */
static void release_all_if_stuck(void) {
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (is_stopped || thread->order != ORDER_HOLD)
            return;
    for (struct thread *thread = threads; thread; thread = thread->next)
        thread->order = ORDER_CONTINUE;
    pthread_cond_broadcast(&gate_opened);
}

static void remove_thread(void *data) {
    struct thread *thread = data, **link = &threads;
    this_thread = NULL;
    pthread_mutex_lock(&lock);
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    flow_deinit(&thread->flow);
    shared_remove_thread(thread->flow.slot);
    release_all_if_stuck();
    if (is_interrupted)
        kick_one_for_interrupt();
    pthread_cond_signal(&thread_settled);
    pthread_mutex_unlock(&lock);
    free(thread);
}

void threads_add_this(void) {
    struct thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        give_up("out of memory");
    thread->tid = gettid();
    pthread_mutex_lock(&lock);
    if ((!threads && pthread_key_create(&exit_key, remove_thread)) ||
        pthread_setspecific(exit_key, thread))
        give_up("out of memory");
    flow_init(&thread->flow, shared_add_thread((uint64_t)thread->tid));
    thread->next = threads;
    threads = this_thread = thread;
    if (is_stopped) {
        thread->order = ORDER_HOLD;
        kick(thread);
    }
    pthread_mutex_unlock(&lock);
}

void threads_forget(void) {
    pthread_setspecific(exit_key, NULL);
    this_thread = NULL;
}

static void settle(enum place place) {
    this_thread->place = place;
    pthread_cond_signal(&thread_settled);
}

void threads_enter_gate(void) {
    struct thread *thread = this_thread;
    pthread_mutex_lock(&lock);
    settle(PLACE_AT_GATE);
    while (past_gate || thread->order == ORDER_HOLD)
        pthread_cond_wait(&gate_opened, &lock);
    past_gate = thread;
    pthread_mutex_unlock(&lock);
}

/* The debugger may first run an expression on the thread, and then put its registers back. */
static void restart_system_call(struct thread *thread) {
    struct registers *registers = thread->registers;
    if (!thread->restart.rip || registers->rip != thread->restart.rip ||
        registers->rsp != thread->restart.rsp)
        return;
    registers->rax = thread->restart.number;
    registers->rip -= SYSCALL_INSTRUCTION_SIZE;
    thread->restart.rip = 0;
}

void threads_leave_gate(void) {
    struct thread *thread = this_thread;
    pthread_mutex_lock(&lock);
    past_gate = NULL;
    pthread_cond_broadcast(&gate_opened);
    while (thread->order == ORDER_HOLD)
        pthread_cond_wait(&gate_opened, &lock);
    thread->place = PLACE_RUNNING;
    thread->was_held = false;
    thread->was_kicked = false;
    if (thread->needs_stub)
        kick(thread);
    else
        restart_system_call(thread);
    thread->needs_stub = false;
    pthread_mutex_unlock(&lock);
}

static bool stand_still(bool in_system_calls_too) {
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread != this_thread && thread->place != PLACE_AT_GATE &&
            (in_system_calls_too || thread->place != PLACE_IN_SYSTEM_CALL))
            return false;
    return true;
}

/* Some system calls cannot be interrupted, and the debugger must not hang on them. */
static void wait_until_still(bool in_system_calls_too) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    while (!stand_still(in_system_calls_too))
        if (!in_system_calls_too)
            pthread_cond_wait(&thread_settled, &lock);
        else if (pthread_cond_clockwait(&thread_settled, &lock, CLOCK_MONOTONIC, &deadline))
            break;
}

static void hold_all(void) {
    is_stopped = true;
    is_interrupted = false;
    for (struct thread *thread = threads; thread; thread = thread->next) {
        thread->order = ORDER_HOLD;
        thread->was_held = true;
        if (thread != this_thread && thread->place == PLACE_RUNNING)
            kick(thread);
    }
}

void threads_stop(void) {
    pthread_mutex_lock(&lock);
    hold_all();
    wait_until_still(false);
    pthread_mutex_unlock(&lock);
}

void threads_gather(void) {
    pthread_mutex_lock(&lock);
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread->place == PLACE_IN_SYSTEM_CALL)
            kick(thread);
    wait_until_still(true);
    pthread_mutex_unlock(&lock);
}

void threads_halt_if_ending(void) {
    while (ending_thread && ending_thread != this_thread)
        pause();
}

static bool changes_threads(int64_t number) {
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork ||
           number == SYS_vfork || number == SYS_exit || number == SYS_exit_group;
}

void threads_enter_system_call(int64_t number) {
    /* The other threads' traces are complete only once they stand still. */
    if (number == SYS_exit_group) {
        threads_enter_gate();
        threads_stop();
        ending_thread = this_thread;
    }
    pthread_mutex_lock(&lock);
    settle(changes_threads(number) ? PLACE_CHANGING_THREADS : PLACE_IN_SYSTEM_CALL);
    pthread_mutex_unlock(&lock);
}

void threads_leave_system_call(int64_t number, int64_t result) {
    struct thread *thread = this_thread;
    bool is_cut_short = result == -EINTR && thread->was_kicked;
    if (is_cut_short) {
        thread->restart.number = (uint64_t)number;
        thread->restart.rip = thread->registers->rip;
        thread->restart.rsp = thread->registers->rsp;
    }
    pthread_mutex_lock(&lock);
    thread->place = PLACE_RUNNING;
    thread->was_held = false;
    thread->has_stepped =
        thread->order == ORDER_STEP && !is_cut_short && result != QEMU_WILL_RESTART;
    if (thread->order != ORDER_CONTINUE || thread->needs_stub || is_interrupted)
        kick(thread);
    pthread_mutex_unlock(&lock);
}

void threads_order(pid_t tid, enum order order, unsigned signal) {
    pthread_mutex_lock(&lock);
    for (struct thread *thread = threads; thread; thread = thread->next)
        if (thread->order == ORDER_HOLD && (!tid || thread->tid == tid)) {
            thread->order = order;
            thread->signal = signal;
            thread->needs_stub = order == ORDER_STEP || signal;
        }
    pthread_mutex_unlock(&lock);
}

void threads_resume(void) {
    pthread_mutex_lock(&lock);
    is_stopped = false;
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread->signal && thread->place == PLACE_IN_SYSTEM_CALL)
            kick(thread);
    release_all_if_stuck();
    pthread_cond_broadcast(&gate_opened);
    pthread_mutex_unlock(&lock);
}

void threads_interrupt(void) {
    pthread_mutex_lock(&lock);
    is_interrupted = !is_stopped;
    if (is_interrupted)
        kick_one_for_interrupt();
    pthread_mutex_unlock(&lock);
}

bool threads_are_interrupted(void) {
    return is_interrupted;
}
