#include "capture/qemu/escapes.h"

#include "capture/qemu/imports.h"
#include "capture/qemu/stub.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local bool has_stopped_at_exec, has_taken_signal;

/* Gives whether the debugger hears of it, so that it need not be sent. */
static bool take_signal(pid_t pid, int signal) {
    if (!this_thread || pid != getpid() || (signal != SIGSTOP && signal != SIGKILL))
        return false;
    return stub_tell(signal == SIGKILL ? NEWS_KILLED : NEWS_STOPPED, "");
}

/* QEMU stops itself for a SIGTSTP that the program does not handle. */
static int kill_for_qemu(pid_t pid, int signal) {
    return signal == SIGSTOP && take_signal(pid, signal) ? 0 : kill(pid, signal);
}

/* A search of PATH makes many calls that fail. */
static bool is_program(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

static void take_exec(const char *program) {
    char text[MAX_DESCRIPTION_SIZE];
    snprintf(text, sizeof text, "the emulator cannot follow the exec of %.256s%s", program,
             has_stopped_at_exec ? ""
                                 : ": 'detach' lets it go on untraced, and 'continue' ends it");
    stub_tell(has_stopped_at_exec ? NEWS_KILLED : NEWS_STOPPED, text);
    has_stopped_at_exec = true;
}

void escapes_install(void) {
    IMPORTS_REPLACE("kill", kill_for_qemu);
}

void escapes_enter_system_call(int64_t number, uint64_t first, uint64_t second, uint64_t third) {
    if (number == SYS_execve && is_program(guest_memory(first)))
        take_exec(guest_memory(first));
    else if (number == SYS_execveat)
        take_exec("another program");
    else if (number == SYS_kill)
        has_taken_signal = take_signal((pid_t)first, (int)second);
    else if (number == SYS_tkill && (pid_t)first == this_thread->tid)
        has_taken_signal = take_signal(getpid(), (int)second);
    else if (number == SYS_tgkill)
        has_taken_signal = take_signal((pid_t)first, (int)third);
}

int64_t escapes_leave_system_call(int64_t result) {
    bool is_done = has_taken_signal && result == QEMU_WILL_RESTART;
    has_taken_signal = false;
    if (!is_done)
        return result;
    /* QEMU is about to step back to the instruction. */
    this_thread->registers->rip += SYSCALL_INSTRUCTION_SIZE;
    this_thread->registers->rax = 0;
    return 0;
}
