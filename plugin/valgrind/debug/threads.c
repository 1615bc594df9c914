#include "valgrind/debug/threads.h"

#include "valgrind/debug/debug.h"
#include "valgrind/debug/link.h"
#include "valgrind/debug/memory.h"
#include "valgrind/debug/points.h"
#include "valgrind/debug/registers.h"
#include "valgrind/debug/requests.h"
#include "valgrind/debug/signals.h"
#include "valgrind/internals.h"
#include "valgrind/trace/flow.h"
#include "valgrind/values/values.h"

#include <pub_tool_libcbase.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_threadstate.h>

static struct debug_thread *threads;
static ThreadId thread_end; /* no thread has had an id from here on */
static bool is_stopped;
static ThreadId serving_thread;
static HChar halt_reason[1024];

void threads_start(void) {
    threads = VG_(calloc)("debug.threads", VG_N_THREADS, sizeof *threads);
}

struct debug_thread *thread_at(ThreadId id) {
    if (id >= thread_end)
        thread_end = id + 1;
    return &threads[id];
}

ThreadId thread_with_tid(Int tid) {
    for (ThreadId id = 1; id < thread_end; id++)
        if (threads[id].tid == tid)
            return id;
    return VG_INVALID_THREADID;
}

ThreadId thread_to_interrupt(void) {
    for (ThreadId id = 1; id < thread_end; id++)
        if (threads[id].tid && !threads[id].is_held)
            return id;
    return VG_INVALID_THREADID;
}

static void end_step(struct debug_thread *thread) {
    if (thread->step_start)
        points_remove_step(thread->step_start);
    thread->steps = thread->has_stepped = false;
    thread->step_start = 0;
}

static void release(struct debug_thread *thread) {
    thread->is_held = false;
    if (!thread->is_parked)
        return;
    thread->is_parked = false;
    SYSTEM_CALL(futex, (Word)&thread->is_parked, VKI_FUTEX_WAKE, 1);
}

static void release_all(void) {
    for (ThreadId id = 1; id < thread_end; id++)
        release(&threads[id]);
}

void thread_forget(ThreadId id) {
    end_step(&threads[id]);
    registers_forget_calls(id);
    threads[id] = (struct debug_thread){0};
    /* If it was the only one to run, nothing would ever stop the program again. */
    if (!thread_to_interrupt())
        release_all();
}

void threads_forget_others(ThreadId kept) {
    for (ThreadId id = 1; id < thread_end; id++)
        if (id != kept)
            thread_forget(id);
}

void debug_halt(ThreadId id, const HChar *reason) {
    if (!debug_is_attached())
        return;
    thread_at(id)->reason = PTRAIL_STUB_HALTED;
    VG_(strncpy)(halt_reason, reason, sizeof halt_reason - 1);
}

bool debug_is_calling(ThreadId id) {
    return threads && threads[id].calls;
}

bool threads_are_stopped(void) {
    return is_stopped;
}

/* A signal handler that was entered ends a step too, before its first instruction. */
static void note_finished_step(ThreadId id) {
    struct debug_thread *thread = &threads[id];
    if (thread->steps && !thread->reason && !thread->is_in_syscall &&
        (thread->has_stepped || (thread->step_start && VG_(get_IP)(id) != thread->step_start)))
        thread->reason = PTRAIL_STUB_STEPPED;
}

bool thread_needs_safe_point(ThreadId id) {
    const struct debug_thread *thread = &threads[id];
    note_finished_step(id);
    return is_stopped || thread->is_held || thread->reason || thread->signal_to_send ||
           thread->must_poll || (thread->steps && !thread->step_start);
}

/* Valgrind wakes a thread that must exit only if it is in a system call, hence the time limit. */
static void park(ThreadId id) {
    const struct vki_timespec patience = {0, 200000000};
    Int *is_parked = &threads[id].is_parked;
    *is_parked = true;
    internals_release_lock(id);
    while (__atomic_load_n(is_parked, __ATOMIC_RELAXED) && !internals_is_exiting(id))
        SYSTEM_CALL(futex, (Word)is_parked, VKI_FUTEX_WAIT, true, (Word)&patience);
    internals_take_lock(id);
    *is_parked = false;
}

bool thread_await_turn(ThreadId id) {
    bool has_waited = false;
    for (; (is_stopped || threads[id].is_held) && !internals_is_exiting(id); has_waited = true)
        park(id);
    return has_waited;
}

void thread_stop_if_due(ThreadId id) {
    for (thread_await_turn(id); threads[id].reason && !internals_is_exiting(id);
         thread_await_turn(id))
        threads_stop(id, id);
}

void thread_prepare_to_run(ThreadId id) {
    struct debug_thread *thread = &threads[id];
    signals_prepare_to_run(id);
    if (thread->steps && !thread->step_start && !thread->has_stepped) {
        thread->step_start = VG_(get_IP)(id);
        points_add_step(thread->step_start);
    }
}

static void pause_recording(void) {
    flow_pause();
    values_stop();
}

/* Any other thread that gets the lock parks at its next safe point. */
static void let_others_have_lock(void) {
    const struct vki_timespec moment = {0, 50000};
    internals_release_lock(serving_thread);
    SYSTEM_CALL(nanosleep, (Word)&moment);
    internals_take_lock(serving_thread);
}

bool thread_leave_syscall(ThreadId id) {
    const struct debug_thread *thread = &threads[id];
    if (!thread->is_in_syscall)
        return true;
    values_resume();
    /* A call that has returned already waits only for the lock. */
    let_others_have_lock();
    if (thread->is_in_syscall)
        signals_interrupt_syscall(id);
    while (thread->is_in_syscall)
        let_others_have_lock();
    pause_recording();
    return thread->tid != 0;
}

/* The reason of a thread that was held waits for its turn, or it would cut another's step short. */
static void report_stop(ThreadId cause) {
    for (ThreadId id = 1; id < thread_end; id++) {
        struct debug_thread *thread = &threads[id];
        if (!thread->tid)
            continue;
        note_finished_step(id);
        end_step(thread);
        struct ptrail_stub_thread *report = &link_message.thread;
        *report = (struct ptrail_stub_thread){(UInt)thread->tid, PTRAIL_STUB_NO_REASON,
                                              thread->watched_address};
        if (!thread->is_held) {
            report->reason = thread->reason;
            thread->reason = PTRAIL_STUB_NO_REASON;
        }
        VG_(memcpy)(report->siginfo, &thread->last_signal, sizeof report->siginfo);
        registers_read(id, &report->registers);
        link_send(PTRAIL_STUB_THREAD, sizeof *report);
    }
    link_message.tid = (UInt)threads[cause].tid;
    link_message.value = (ULong)VG_(getpid)();
    VG_(strcpy)((HChar *)link_message.bytes, halt_reason);
    link_send(PTRAIL_STUB_STOPPED, VG_(strlen)(halt_reason));
}

void threads_resume(const struct ptrail_stub_action *actions, SizeT count) {
    for (ThreadId id = 1; id < thread_end; id++)
        threads[id].is_held = threads[id].tid != 0;
    for (SizeT i = 0; i < count; i++) {
        ThreadId id = thread_with_tid((Int)actions[i].tid);
        if (!id)
            continue;
        struct debug_thread *thread = &threads[id];
        thread->steps = actions[i].steps != 0;
        /* Its step is over when the system call returns. */
        thread->has_stepped = thread->steps && thread->is_in_syscall;
        if (actions[i].signal)
            signals_send(id, actions[i].signal);
        release(thread);
    }
    points_commit();
}

void threads_detach(void) {
    link_close();
    memory_close();
    points_clear();
    for (ThreadId id = 1; id < thread_end; id++) {
        end_step(&threads[id]);
        threads[id].reason = PTRAIL_STUB_NO_REASON;
    }
    release_all();
}

void threads_stop(ThreadId server, ThreadId cause) {
    is_stopped = true;
    serving_thread = server;
    pause_recording();
    report_stop(cause);
    while (requests_serve_next()) {
    }
    is_stopped = false;
    values_resume();
}
