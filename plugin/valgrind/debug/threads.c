#include "valgrind/debug/threads.h"

#include "valgrind/debug/debug.h"
#include "valgrind/debug/link.h"
#include "valgrind/debug/memory.h"
#include "valgrind/debug/points.h"
#include "valgrind/debug/registers.h"
#include "valgrind/debug/signals.h"
#include "valgrind/internals.h"
#include "valgrind/part.h"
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

struct debug_thread *thread_at(ThreadId tid) {
    if (tid >= thread_end)
        thread_end = tid + 1;
    return &threads[tid];
}

ThreadId thread_with_lwp(Int lwp) {
    for (ThreadId tid = 1; tid < thread_end; tid++)
        if (threads[tid].lwp == lwp)
            return tid;
    return VG_INVALID_THREADID;
}

ThreadId thread_to_interrupt(void) {
    for (ThreadId tid = 1; tid < thread_end; tid++)
        if (threads[tid].lwp && !threads[tid].is_held)
            return tid;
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
    for (ThreadId tid = 1; tid < thread_end; tid++)
        release(&threads[tid]);
}

void thread_forget(ThreadId tid) {
    end_step(&threads[tid]);
    registers_forget_calls(tid);
    threads[tid] = (struct debug_thread){0};
    /* If it was the only one to run, nothing would ever stop the program again. */
    if (!thread_to_interrupt())
        release_all();
}

void threads_forget_others(ThreadId kept) {
    for (ThreadId tid = 1; tid < thread_end; tid++)
        if (tid != kept)
            thread_forget(tid);
}

void debug_halt(ThreadId tid, const HChar *reason) {
    if (!debug_is_attached())
        return;
    thread_at(tid)->reason = PTRAIL_STUB_HALTED;
    VG_(strncpy)(halt_reason, reason, sizeof halt_reason - 1);
}

bool debug_is_calling(ThreadId tid) {
    return threads && threads[tid].calls;
}

bool threads_are_stopped(void) {
    return is_stopped;
}

/* A signal handler that was entered ends a step too, before its first instruction. */
static void note_finished_step(ThreadId tid) {
    struct debug_thread *thread = &threads[tid];
    if (thread->steps && !thread->reason && !thread->is_in_syscall &&
        (thread->has_stepped || (thread->step_start && VG_(get_IP)(tid) != thread->step_start)))
        thread->reason = PTRAIL_STUB_STEPPED;
}

bool thread_needs_safe_point(ThreadId tid) {
    const struct debug_thread *thread = &threads[tid];
    note_finished_step(tid);
    return is_stopped || thread->is_held || thread->reason || thread->signal_to_send ||
           thread->must_poll || (thread->steps && !thread->step_start);
}

/* Valgrind wakes a thread that must exit only if it is in a system call, hence the time limit. */
static void park(ThreadId tid) {
    const struct vki_timespec patience = {0, 200000000};
    Int *is_parked = &threads[tid].is_parked;
    *is_parked = true;
    internals_release_lock(tid);
    while (__atomic_load_n(is_parked, __ATOMIC_RELAXED) && !internals_is_exiting(tid))
        SYSTEM_CALL(futex, (Word)is_parked, VKI_FUTEX_WAIT, true, (Word)&patience);
    internals_take_lock(tid);
    *is_parked = false;
}

bool thread_await_turn(ThreadId tid) {
    bool has_waited = false;
    for (; (is_stopped || threads[tid].is_held) && !internals_is_exiting(tid); has_waited = true)
        park(tid);
    return has_waited;
}

void thread_stop_if_due(ThreadId tid) {
    for (thread_await_turn(tid); threads[tid].reason && !internals_is_exiting(tid);
         thread_await_turn(tid))
        threads_stop(tid, tid);
}

void thread_prepare_to_run(ThreadId tid) {
    struct debug_thread *thread = &threads[tid];
    signals_prepare_to_run(tid);
    if (thread->steps && !thread->step_start && !thread->has_stepped) {
        thread->step_start = VG_(get_IP)(tid);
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

bool thread_leave_syscall(ThreadId tid) {
    const struct debug_thread *thread = &threads[tid];
    if (!thread->is_in_syscall)
        return true;
    values_resume();
    /* A call that has returned already waits only for the lock. */
    let_others_have_lock();
    if (thread->is_in_syscall)
        signals_interrupt_syscall(tid);
    while (thread->is_in_syscall)
        let_others_have_lock();
    pause_recording();
    return thread->lwp != 0;
}

/* The reason of a thread that was held waits for its turn, or it would cut another's step short. */
static void report_stop(ThreadId cause) {
    for (ThreadId tid = 1; tid < thread_end; tid++) {
        struct debug_thread *thread = &threads[tid];
        if (!thread->lwp)
            continue;
        note_finished_step(tid);
        end_step(thread);
        struct ptrail_stub_thread *report = &link_message.thread;
        *report = (struct ptrail_stub_thread){(UInt)thread->lwp, PTRAIL_STUB_NO_REASON,
                                              thread->watched_address};
        if (!thread->is_held) {
            report->reason = thread->reason;
            thread->reason = PTRAIL_STUB_NO_REASON;
        }
        VG_(memcpy)(report->siginfo, &thread->last_signal, sizeof report->siginfo);
        registers_read(tid, &report->registers);
        link_send(PTRAIL_STUB_THREAD, sizeof *report);
    }
    link_message.tid = (UInt)threads[cause].lwp;
    link_message.value = (ULong)VG_(getpid)();
    VG_(strcpy)((HChar *)link_message.bytes, halt_reason);
    link_send(PTRAIL_STUB_STOPPED, VG_(strlen)(halt_reason));
}

static void resume(const struct ptrail_stub_action *actions, SizeT count) {
    for (ThreadId tid = 1; tid < thread_end; tid++)
        threads[tid].is_held = threads[tid].lwp != 0;
    for (SizeT i = 0; i < count; i++) {
        ThreadId tid = thread_with_lwp((Int)actions[i].tid);
        if (!tid)
            continue;
        struct debug_thread *thread = &threads[tid];
        thread->steps = actions[i].steps != 0;
        /* Its step is over when the system call returns. */
        thread->has_stepped = thread->steps && thread->is_in_syscall;
        if (actions[i].signal)
            signals_send(tid, actions[i].signal);
        release(thread);
    }
    points_commit();
}

void threads_detach(void) {
    link_close();
    memory_close();
    points_clear();
    for (ThreadId tid = 1; tid < thread_end; tid++) {
        end_step(&threads[tid]);
        threads[tid].reason = PTRAIL_STUB_NO_REASON;
    }
    release_all();
}

static bool serve_thread_request(void) {
    ThreadId tid = thread_with_lwp((Int)link_message.tid);
    if (!tid || !thread_leave_syscall(tid))
        return false;
    if (link_message.kind == PTRAIL_STUB_WRITE_REGISTERS)
        registers_write(tid, &link_message.thread.registers);
    else if (link_message.kind == PTRAIL_STUB_BEGIN_CALL)
        link_message.value = registers_begin_call(tid);
    else if (!registers_end_call(tid, link_message.value))
        return false;
    registers_read(tid, &link_message.thread.registers);
    return true;
}

static void answer(bool has_succeeded, SizeT size) {
    link_send(has_succeeded ? PTRAIL_STUB_DONE : PTRAIL_STUB_FAILED, has_succeeded ? size : 0);
}

/* Gives false when the stop is over. */
static bool serve_request(void) {
    struct ptrail_stub_message *message = &link_message;
    SizeT size = link_receive();
    switch (message->kind) {
    case PTRAIL_STUB_READ_MEMORY:
        answer(true, memory_read(message->address, message->value, message->bytes));
        break;
    case PTRAIL_STUB_WRITE_MEMORY:
        answer(memory_write(message->address, size, message->bytes), 0);
        break;
    case PTRAIL_STUB_FIND_REGION:
        answer(true, memory_find_region(message->address, &message->region));
        break;
    case PTRAIL_STUB_ALLOCATE:
        message->address =
            internals_map_for_program(message->region.size, (int)message->region.permissions);
        answer(message->address != 0, 0);
        break;
    case PTRAIL_STUB_SAVE_VALUES:
        values_part.exits(0, VKI_SIGKILL);
        answer(true, 0);
        break;
    case PTRAIL_STUB_WRITE_REGISTERS:
    case PTRAIL_STUB_BEGIN_CALL:
    case PTRAIL_STUB_END_CALL:
        answer(serve_thread_request(), sizeof message->thread);
        break;
    case PTRAIL_STUB_ADD_POINT:
        points_add(&message->point);
        break;
    case PTRAIL_STUB_REMOVE_POINT:
        points_remove(&message->point);
        break;
    case PTRAIL_STUB_PASS_SIGNALS:
        signals_pass(message->value);
        break;
    case PTRAIL_STUB_PASS_HARMLESS_SIGNALS:
        signals_pass_harmless();
        break;
    case PTRAIL_STUB_RESUME:
        resume(message->actions, size / sizeof *message->actions);
        return false;
    case PTRAIL_STUB_DETACH:
        threads_detach();
        return false;
    default:
        break;
    }
    return true;
}

void threads_stop(ThreadId server, ThreadId cause) {
    is_stopped = true;
    serving_thread = server;
    pause_recording();
    report_stop(cause);
    while (serve_request()) {
    }
    is_stopped = false;
    values_resume();
}
