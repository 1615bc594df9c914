/* The events of the program's life, as they bear on the debugger. */
#include "valgrind/debug/debug.h"

#include "valgrind/debug/job_control.h"
#include "valgrind/debug/link.h"
#include "valgrind/debug/memory.h"
#include "valgrind/debug/points.h"
#include "valgrind/debug/registers.h"
#include "valgrind/debug/signals.h"
#include "valgrind/debug/threads.h"
#include "valgrind/part.h"
#include "valgrind/process/exec.h"

#include <pub_tool_libcbase.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

static Int inherited_socket = -1;
static bool is_listening, follows_child;
/* Of the run that is under way. */
static bool is_running, has_faulted, ends_at_once;

bool debug_is_attached(void) {
    return link_socket() >= 0;
}

static bool take_option(const char *argument) {
    static const char name[] = PTRAIL_STUB_OPTION "=";
    if (VG_(strncmp)(argument, name, sizeof name - 1))
        return false;
    inherited_socket = (Int)VG_(strtoll10)(argument + sizeof name - 1, NULL);
    return true;
}

static void start(void) {
    if (inherited_socket < 0)
        return;
    link_open(inherited_socket);
    memory_open();
    threads_start();
}

static IRSB *prepare(VgCallbackClosure *closure, IRSB *block) {
    (void)closure;
    return debug_is_attached() ? points_prepare(block) : block;
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block) {
    (void)closure;
    return debug_is_attached() ? points_instrument(block) : block;
}

static void add_thread(ThreadId id, int tid) {
    if (!debug_is_attached())
        return;
    thread_at(id)->tid = tid;
    if (tid == VG_(getpid)())
        thread_at(id)->reason = PTRAIL_STUB_STARTED;
}

static void remove_thread(ThreadId id) {
    if (debug_is_attached())
        thread_forget(id);
}

static void note_interrupt(ThreadId id) {
    if (!thread_at(id)->reason)
        thread_at(id)->reason = PTRAIL_STUB_INTERRUPTED;
}

/* While the program runs, the relay sends nothing but interrupts. */
static bool take_interrupt(void) {
    if (threads_are_stopped() || !link_has_message())
        return false;
    link_receive();
    return true;
}

static void attend_to_relay(void) {
    ThreadId id = thread_to_interrupt();
    if (take_interrupt() && id) {
        note_interrupt(id);
        threads_stop(VG_INVALID_THREADID, id);
    }
}

/* The block to run has been looked up already, so this is no safe point. With its time used up,
 * the thread comes back before the block's first instruction, and that is one. */
static void begin_run(ThreadId id) {
    if (!debug_is_attached())
        return;
    if (!is_listening) {
        signals_start();
        link_listen(attend_to_relay);
        is_listening = true;
    }
    struct debug_thread *thread = thread_at(id);
    thread->is_in_syscall = false;
    is_running = true;
    ends_at_once = thread_needs_safe_point(id);
    if (ends_at_once) {
        SET_GUEST_REGISTER(id, host_EvC_COUNTER, 0);
        thread->must_poll = false;
        return;
    }
    thread->has_stepped = thread->steps;
    thread->interrupted = (struct interrupted_syscall){0};
    if (thread->runs_to_let_through)
        thread->runs_to_let_through--;
}

static void end_run(ThreadId id) {
    if (!is_running)
        return;
    struct debug_thread *thread = thread_at(id);
    bool is_at_breakpoint = points_take_breakpoint_hit();
    bool is_safe = ends_at_once || has_faulted || is_at_breakpoint;
    if (is_at_breakpoint)
        thread->reason = PTRAIL_STUB_AT_BREAKPOINT;
    if (points_take_watchpoint_hit(&thread->watched_address) && !has_faulted)
        thread->reason = PTRAIL_STUB_AT_WATCHPOINT;
    if (has_faulted)
        signals_end_fault(id);
    is_running = has_faulted = false;
    if (!is_safe)
        return;
    thread_stop_if_due(id);
    thread_prepare_to_run(id);
}

static bool admit_signal(ThreadId id, vki_siginfo_t *info) {
    if (job_control_take(info->si_signo))
        return false;
    if (!debug_is_attached())
        return true;
    if (!is_running)
        return signals_admit(id, info);
    has_faulted = !signals_admit_fault(id, info);
    return !has_faulted;
}

static void before_syscall(ThreadId id, UInt number, UWord *arguments) {
    job_control_before_syscall(number, arguments);
    if (debug_is_attached())
        thread_at(id)->is_in_syscall = true;
}

static void after_syscall(ThreadId id, UInt number, UWord *arguments, SysRes result) {
    (void)arguments;
    if (!debug_is_attached())
        return;
    thread_at(id)->is_in_syscall = false;
    signals_note_result(id, number, result);
    /* A program that has sent itself SIGSTOP should stop right here. */
    if ((number == __NR_kill || number == __NR_tkill || number == __NR_tgkill) && take_interrupt())
        note_interrupt(id);
}

static void before_fork(ThreadId id) {
    follows_child = false;
    if (!debug_is_attached() || debug_is_calling(id))
        return;
    link_message.tid = (UInt)thread_at(id)->tid;
    link_send(PTRAIL_STUB_FORKING, 0);
    for (link_receive(); link_message.kind != PTRAIL_STUB_FOLLOW; link_receive())
        note_interrupt(id);
    follows_child = link_message.value != 0;
}

static void after_fork(ThreadId id, bool is_child) {
    if (!debug_is_attached())
        return;
    if (is_child != follows_child) {
        threads_detach();
    } else if (is_child) {
        threads_forget_others(id);
        thread_at(id)->tid = VG_(getpid)();
        thread_at(id)->reason = PTRAIL_STUB_FORKED;
        memory_open();
        link_listen(attend_to_relay);
    }
}

static void before_exec(bool stays_in_emulator) {
    if (debug_is_attached() && stays_in_emulator)
        exec_pass_descriptor(PTRAIL_STUB_OPTION, link_socket());
    else if (debug_is_attached())
        link_send(PTRAIL_STUB_LEAVING, 0);
}

static void announce_exit(int status, int signal) {
    link_message.value = (ULong)(status << 8 | signal);
    if (debug_is_attached())
        link_send(PTRAIL_STUB_EXITING, 0);
}

const struct part debug_part = {
    .option = take_option,
    .prepare = prepare,
    .instrument = instrument,
    .start = start,
    .thread_created = add_thread,
    .turn_begins = begin_run,
    .after_syscall = after_syscall,
    .forked = after_fork,
    .turn_ends = end_run,
    .before_syscall = before_syscall,
    .signal = admit_signal,
    .before_fork = before_fork,
    .before_exec = before_exec,
    .thread_exits = remove_thread,
    .exits = announce_exit,
};
