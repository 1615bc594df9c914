#include "capture/qemu/escapes.h"

#include "capture/qemu/stub.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local bool has_stopped_at_exec, has_taken_signal;

static bool would_stop(int signal) {
    struct sigaction action;
    return (signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) &&
           !sigaction(signal, NULL, &action) && action.sa_handler == SIG_DFL;
}

/* A `pid` of 0 is the process group, whose other members must still get a SIGKILL. */
static void take_signal(pid_t pid, int signal) {
    if (signal == SIGKILL && pid == getpid())
        has_taken_signal = stub_tell(NEWS_KILLED, "");
    else if (would_stop(signal) && (!pid || pid == getpid()))
        has_taken_signal = stub_tell(NEWS_STOPPED, "");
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

void escapes_enter_system_call(int64_t number, uint64_t first, uint64_t second, uint64_t third) {
    if (number == SYS_execve && is_program(guest_memory(first)))
        take_exec(guest_memory(first));
    else if (number == SYS_execveat)
        take_exec("another program");
    else if (number == SYS_kill)
        take_signal((pid_t)first, (int)second);
    else if (number == SYS_tkill && (pid_t)first == this_thread->tid)
        take_signal(getpid(), (int)second);
    else if (number == SYS_tgkill)
        take_signal((pid_t)first, (int)third);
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
