#include "server/relay/stop_reply.h"

#include "base/system_file.h"
#include "base/text/signal_name.h"
#include "server/protocol/registers.h"
#include "server/protocol/reply.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

_Static_assert(sizeof(siginfo_t) == PTRAIL_STUB_SIGINFO_SIZE, "the stub sends the kernel's");
_Static_assert(offsetof(struct ptrail_stub_registers, segments) ==
                   PTRAIL_REMOTE_CS * sizeof(uint64_t),
               "the stub's registers lie in the order of their numbers");

/* Null unless an instruction raised the signal. */
static const char *cause_of_fault(const siginfo_t *info) {
    static const struct {
        int signal, code;
        const char *cause;
    } causes[] = {
        {SIGSEGV, SEGV_MAPERR, "address not mapped to object"},
        {SIGSEGV, SEGV_ACCERR, "invalid permissions for mapped object"},
        {SIGSEGV, SI_KERNEL, "general protection fault"},
        {SIGBUS, BUS_ADRALN, "misaligned address"},
        {SIGBUS, BUS_ADRERR, "nothing backs the address"},
        {SIGILL, ILL_ILLOPC, "illegal opcode"},
        {SIGILL, ILL_ILLOPN, "illegal operand"},
        {SIGFPE, FPE_INTDIV, "integer divide by zero"},
        {SIGFPE, FPE_INTOVF, "integer overflow"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(causes); i++)
        if (causes[i].signal == info->si_signo && causes[i].code == info->si_code)
            return causes[i].cause;
    return NULL;
}

static void write_signal(struct ptrail_writer *reply, const siginfo_t *info) {
    const char *cause = cause_of_fault(info);
    if (!cause) {
        ptrail_write_text(reply, "reason:signal;");
        return;
    }
    char text[128];
    int length = snprintf(text, sizeof text, "signal %s: %s",
                          ptrail_name_signal(info->si_signo).text, cause);
    if ((info->si_signo == SIGSEGV || info->si_signo == SIGBUS) && info->si_code != SI_KERNEL)
        snprintf(text + length, sizeof text - (size_t)length, " (fault address=0x%" PRIxPTR ")",
                 (uintptr_t)info->si_addr);
    ptrail_reply_reason(reply, "signal", text);
}

static void write_reason(struct ptrail_writer *reply, const struct ptrail_debuggee *debuggee,
                         const struct ptrail_stub_thread *thread, bool is_launch) {
    siginfo_t info;
    char address[24];
    switch ((enum ptrail_stub_reason)thread->reason) {
    case PTRAIL_STUB_NO_REASON:
        ptrail_write_text(reply, "T00");
        break;
    case PTRAIL_STUB_STARTED:
        ptrail_write_text(reply, is_launch ? "T13reason:signal;" : "T05reason:exec;");
        break;
    case PTRAIL_STUB_FORKED:
        ptrail_write_format(reply, "T05reason:fork;fork:p%x.%x;", debuggee->pid, thread->tid);
        break;
    case PTRAIL_STUB_INTERRUPTED:
        ptrail_write_format(reply, "T%02xreason:signal;",
                            debuggee->stop_signal ? debuggee->stop_signal : SIGSTOP);
        break;
    case PTRAIL_STUB_STEPPED:
        ptrail_write_text(reply, "T05reason:trace;");
        break;
    case PTRAIL_STUB_AT_BREAKPOINT:
        ptrail_write_text(reply, "T05reason:breakpoint;");
        break;
    case PTRAIL_STUB_AT_WATCHPOINT:
        snprintf(address, sizeof address, "%" PRIu64, thread->watched_address);
        ptrail_write_text(reply, "T05");
        ptrail_reply_reason(reply, "watchpoint", address);
        break;
    case PTRAIL_STUB_SIGNALLED:
        memcpy(&info, thread->siginfo, sizeof info);
        ptrail_write_format(reply, "T%02x", info.si_signo);
        write_signal(reply, &info);
        break;
    case PTRAIL_STUB_HALTED:
        ptrail_write_text(reply, "T00"); /* any signal would take the reason's place */
        ptrail_reply_reason(reply, "processor trace", debuggee->explanation);
        break;
    }
}

static void write_name(struct ptrail_writer *reply, pid_t pid, uint32_t tid) {
    char path[64], *name = NULL;
    snprintf(path, sizeof path, "/proc/%d/task/%u/comm", pid, tid);
    ptrail_error_destroy(ptrail_system_file_read(path, &name));
    if (!name)
        return;
    ptrail_write_text(reply, "hexname:");
    ptrail_reply_hex(reply, name, strcspn(name, "\n"));
    ptrail_write_char(reply, ';');
    free(name);
}

/* The debugger expects a fork to stop the parent, and moves to the child after that. The parent has
 * run on by now, so the child's thread stands in for the one that forked. */
static uint32_t shown_tid(const struct ptrail_debuggee *debuggee,
                          const struct ptrail_stub_thread *thread) {
    return thread->reason == PTRAIL_STUB_FORKED ? debuggee->last_fork.tid : thread->tid;
}

void ptrail_reply_thread_stop(struct ptrail_writer *reply, const struct ptrail_debuggee *debuggee,
                              const struct ptrail_stub_thread *thread, bool is_launch) {
    write_reason(reply, debuggee, thread, is_launch);
    ptrail_write_format(reply, "thread:p%x.%x;",
                        thread->reason == PTRAIL_STUB_FORKED ? debuggee->last_fork.pid
                                                             : debuggee->pid,
                        shown_tid(debuggee, thread));
    write_name(reply, debuggee->pid, thread->tid);
    /* The general registers save the debugger a request for each. */
    for (unsigned number = 0; number <= PTRAIL_REMOTE_RFLAGS; number++) {
        ptrail_write_format(reply, "%02x:", number);
        ptrail_reply_hex(reply, (const uint64_t *)&thread->registers + number, sizeof(uint64_t));
        ptrail_write_char(reply, ';');
    }
}

void ptrail_reply_stop(struct ptrail_writer *reply, const struct ptrail_debuggee *debuggee,
                       bool is_launch) {
    const struct ptrail_stub_thread *threads = debuggee->threads.items;
    const struct ptrail_stub_thread *cause =
        ptrail_debuggee_thread(debuggee, debuggee->stopped_tid);
    /* Only a process's parent learns how it ends. */
    if (!cause && debuggee->has_left && debuggee->is_followed_child) {
        ptrail_write_format(reply, "Wff;process:%x;description:", debuggee->pid);
        ptrail_reply_hex_text(reply, "(not its real end: it runs on outside the emulator)");
        return;
    }
    if (!cause) {
        bool has_exited = WIFEXITED(debuggee->status);
        ptrail_write_format(reply, "%c%02x;process:%x", has_exited ? 'W' : 'X',
                            has_exited ? WEXITSTATUS(debuggee->status) : WTERMSIG(debuggee->status),
                            debuggee->pid);
        return;
    }
    ptrail_reply_thread_stop(reply, debuggee, cause, is_launch);
    for (size_t i = 0; i < debuggee->threads.count; i++)
        ptrail_write_format(reply, "%s%x", i ? "," : "threads:", shown_tid(debuggee, &threads[i]));
    for (size_t i = 0; i < debuggee->threads.count; i++)
        ptrail_write_format(reply, "%s%" PRIx64,
                            i ? "," : ";thread-pcs:", threads[i].registers.rip);
    ptrail_write_char(reply, ';');
}
