#include "valgrind/debug/signals.h"

#include "valgrind/debug/debug.h"
#include "valgrind/debug/registers.h"
#include "valgrind/debug/threads.h"
#include "valgrind/internals.h"

#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>

enum { SYSCALL_INSTRUCTION_SIZE = 2, LARGEST_ERRNO = 4095 };

static ULong passed_signals;
static bool passes_harmless;
static vki_sigset_t mask_before_fault;
static internals_handler *core_handler;

static ULong bit_of(Int signal) {
    return 1ULL << (signal - 1);
}

void signals_pass(ULong signals) {
    passed_signals = signals;
}

void signals_pass_harmless(void) {
    passes_harmless = true;
}

bool signals_are_unattended(void) {
    return passes_harmless || !debug_is_attached();
}

/* Go's runtime does this to a thread that has run for 10 ms, which here is all the time. */
static bool is_preemption(const vki_siginfo_t *info) {
    return info->si_signo == VKI_SIGURG && info->si_code == VKI_SI_TKILL;
}

static bool is_passed(const vki_siginfo_t *info) {
    Int signal = info->si_signo;
    if (!passes_harmless)
        return passed_signals & bit_of(signal) || is_preemption(info);
    ULong harmless = bit_of(VKI_SIGCHLD) | bit_of(VKI_SIGCONT) | bit_of(VKI_SIGURG) |
                     bit_of(VKI_SIGWINCH) | bit_of(VKI_SIGTSTP) | bit_of(VKI_SIGTTIN) |
                     bit_of(VKI_SIGTTOU);
    return harmless & bit_of(signal) || !internals_has_default_action(signal);
}

/* Valgrind's handler is for threads that must exit, and goes back to the scheduler without a word
 * to the system call. For any other thread, the call is wound up first. */
static void on_core_signal(Int signal, vki_siginfo_t *info, struct vki_ucontext *context) {
    ThreadId id = thread_with_tid(VG_(gettid)());
    if (id && !internals_is_exiting(id)) {
        Word rax = (Word)context->uc_mcontext.rax;
        bool has_failed = rax < 0 && rax >= -LARGEST_ERRNO;
        SysRes result = {._isError = has_failed, ._val = (UWord)(has_failed ? -rax : rax)};
        internals_take_lock(id);
        internals_interrupt_syscall(id, result, context);
        thread_at(id)->is_in_syscall = false;
        thread_at(id)->interrupted.restarts = true;
        internals_release_lock(id);
    }
    core_handler(signal, info, context);
}

void signals_start(void) {
    core_handler = internals_replace_handler(on_core_signal);
}

static void send_to(const struct debug_thread *thread, Int signal) {
    SYSTEM_CALL(tgkill, VG_(getpid)(), thread->tid, signal);
}

/* Only the thread itself may give the details. */
static void send_again(const struct debug_thread *thread, const vki_siginfo_t *info) {
    SYSTEM_CALL(rt_tgsigqueueinfo, VG_(getpid)(), thread->tid, info->si_signo, (Word)info);
}

void signals_interrupt_syscall(ThreadId id) {
    send_to(thread_at(id), INTERNALS_SIGNAL);
}

void signals_note_result(ThreadId id, UInt number, SysRes result) {
    /* A thread that waits for any signal takes ours as its answer. */
    bool took_ours = number == __NR_rt_sigtimedwait && sr_Res(result) == INTERNALS_SIGNAL;
    if (took_ours)
        SET_GUEST_REGISTER(id, guest_RAX, (ULong)-VKI_EINTR);
    if (took_ours || sr_Err(result) == VKI_EINTR)
        thread_at(id)->interrupted =
            (struct interrupted_syscall){VG_(get_IP)(id), number, took_ours};
}

static bool is_let_through(struct debug_thread *thread, const vki_siginfo_t *info) {
    if (thread->signal_let_through != info->si_signo || !thread->runs_to_let_through)
        return false;
    thread->runs_to_let_through = 0;
    return true;
}

static void let_through(struct debug_thread *thread, Int signal) {
    thread->signal_let_through = signal;
    thread->runs_to_let_through = 2;
}

static bool is_synchronous(Int signal) {
    return signal == VKI_SIGSEGV || signal == VKI_SIGBUS || signal == VKI_SIGILL ||
           signal == VKI_SIGFPE || signal == VKI_SIGTRAP;
}

/* Whether an instruction raised it, and will do so again. */
static bool is_fault(const vki_siginfo_t *info) {
    return is_synchronous(info->si_signo) && info->si_signo != VKI_SIGTRAP && info->si_code > 0;
}

bool signals_admit_fault(ThreadId id, const vki_siginfo_t *info) {
    struct debug_thread *thread = thread_at(id);
    if (is_let_through(thread, info) || is_passed(info))
        return true;
    thread->reason = PTRAIL_STUB_SIGNALLED;
    thread->last_signal = *info;
    if (passes_harmless)
        thread->signal_to_send = info->si_signo;
    /* Valgrind would deliver a fault that the program blocks, whatever we answer. */
    vki_sigset_t fault = {{bit_of(info->si_signo)}};
    internals_change_mask(id, VKI_SIG_UNBLOCK, &fault, &mask_before_fault);
    return false;
}

void signals_end_fault(ThreadId id) {
    internals_change_mask(id, VKI_SIG_SETMASK, &mask_before_fault, NULL);
}

bool signals_admit(ThreadId id, const vki_siginfo_t *info) {
    struct debug_thread *thread = thread_at(id);
    Int signal = info->si_signo;
    /* It was meant for a system call that returned by itself. */
    if (signal == INTERNALS_SIGNAL)
        return internals_is_exiting(id);
    thread->is_in_syscall = false;
    /* The debugger may have moved the thread meanwhile. If not, the fault comes again. */
    if (thread_await_turn(id) && is_fault(info))
        return false;
    if (is_let_through(thread, info) || internals_is_exiting(id) || !debug_is_attached())
        return true;
    if (is_passed(info)) {
        /* A timer's handler would swallow the step, and make a breakpoint be hit twice. */
        bool waits = thread->steps && !thread->has_stepped && !is_synchronous(signal);
        if (waits)
            send_again(thread, info);
        return !waits;
    }
    thread->reason = PTRAIL_STUB_SIGNALLED;
    thread->last_signal = *info;
    thread->interrupted.restarts = true;
    thread_stop_if_due(id);
    bool arrives = thread->signal_to_send == signal || signals_are_unattended();
    if (arrives) {
        thread->signal_to_send = 0;
        thread->interrupted.restarts = false;
    }
    thread_prepare_to_run(id);
    return arrives;
}

void signals_send(ThreadId id, Int signal) {
    struct debug_thread *thread = thread_at(id);
    if (!thread->is_in_syscall) {
        thread->signal_to_send = signal;
        return;
    }
    let_through(thread, signal);
    send_to(thread, signal);
}

static void restart_syscall(ThreadId id, struct interrupted_syscall *syscall) {
    if (VG_(get_IP)(id) == syscall->return_address &&
        (Word)GUEST_REGISTER(id, guest_RAX) == -VKI_EINTR) {
        SET_GUEST_REGISTER(id, guest_RAX, syscall->number);
        SET_GUEST_REGISTER(id, guest_RIP, syscall->return_address - SYSCALL_INSTRUCTION_SIZE);
    }
    *syscall = (struct interrupted_syscall){0};
}

void signals_prepare_to_run(ThreadId id) {
    struct debug_thread *thread = thread_at(id);
    Int signal = thread->signal_to_send;
    thread->signal_to_send = 0;
    if (!signal) {
        if (thread->interrupted.restarts)
            restart_syscall(id, &thread->interrupted);
        return;
    }
    let_through(thread, signal);
    thread->interrupted.restarts = false;
    bool is_same = signal == thread->last_signal.si_signo;
    if (is_same && is_fault(&thread->last_signal))
        return;
    /* Valgrind would take a synchronous signal with the kernel's details for a fault of its own. */
    if (is_same && !is_synchronous(signal))
        send_again(thread, &thread->last_signal);
    else
        send_to(thread, signal);
    thread->must_poll = true;
}
