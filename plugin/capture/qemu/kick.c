#include "capture/qemu/kick.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KICK_SIGNAL = 32 };

/* As the kernel has it; sigaction() refuses reserved signals. */
struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    uint64_t flags, restorer, mask;
};

static struct kernel_action qemu_action;

static void take_kick(int signal, siginfo_t *info, void *context) {
    (void)signal;
    /* QEMU's record of the thread may be half made or gone. Leaving the call makes up for this. */
    if (!this_thread || this_thread->place == PLACE_CHANGING_THREADS)
        return;
    this_thread->was_kicked = true;
    info->si_signo = SIGSTOP;
    qemu_action.handler(SIGSTOP, info, context);
}

/* QEMU has one handler for all signals, and never lets go of SIGSEGV. */
static void install_handler(void) {
    syscall(SYS_rt_sigaction, SIGSEGV, NULL, &qemu_action, sizeof qemu_action.mask);
    struct kernel_action action = qemu_action;
    action.handler = take_kick;
    syscall(SYS_rt_sigaction, KICK_SIGNAL, &action, NULL, sizeof action.mask);
}

void kick(const struct thread *thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    tgkill(getpid(), thread->tid, KICK_SIGNAL);
}
