#include "capture/emulator/single_step.h"

#include "support/check.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REP_PREFIX = 0xf3 };

static pid_t start(const char *const *arguments) {
    pid_t pid = fork();
    if (!pid) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(*arguments, (char *const *)arguments);
        _exit(127);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSTOPPED(status));
    return pid;
}

static uint64_t program_counter(pid_t pid) {
    struct user_regs_struct registers;
    assert_int_equal(ptrace(PTRACE_GETREGS, pid, NULL, &registers), 0);
    return registers.rip;
}

struct address_list single_step(const char *const *arguments) {
    struct address_list completed = {0};
    pid_t pid = start(arguments);
    for (long signal = 0;;) {
        uint64_t pc = program_counter(pid);
        int status;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, signal), 0);
        assert_int_equal(waitpid(pid, &status, 0), pid);
        if (!WIFSTOPPED(status))
            return completed;
        siginfo_t info;
        assert_int_equal(ptrace(PTRACE_GETSIGINFO, pid, NULL, &info), 0);
        /* A step that delivers a signal only enters its handler. */
        bool has_run = !signal && info.si_signo == SIGTRAP;
        bool repeats = program_counter(pid) == pc &&
                       (ptrace(PTRACE_PEEKTEXT, pid, pc, NULL) & 0xff) == REP_PREFIX;
        if (has_run && !repeats)
            address_list_add(&completed, pc);
        signal = info.si_signo != SIGTRAP || info.si_code == SI_KERNEL ? info.si_signo : 0;
    }
}
