/* Handlers that return, nest, follow one another, repair a fault or jump out, on either stack. */
#include "mark.h"

#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/time.h>

static volatile int zero, ticks;
static sigjmp_buf escape;
static char *volatile page;

APART static void helper(int number) {
    ticks += number > 100;
    MARK();
}

static void plain(int number) {
    helper(number);
}

static void nesting(int number) {
    raise(SIGUSR1);
    helper(number);
    MARK();
}

static void repairing(int number) {
    helper(number);
    mprotect(page, 4096, PROT_WRITE);
}

static void escaping(int number) {
    helper(number);
    siglongjmp(escape, 1);
}

static void ticking(int number) {
    if (ticks < 20)
        helper(number + 100);
    STAY();
}

APART static void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaction(number, &action, NULL);
}

APART static void send(int number) {
    raise(number);
    MARK();
}

APART static void send_two_at_once(void) {
    sigset_t both, before;
    sigemptyset(&both);
    sigaddset(&both, SIGHUP);
    sigaddset(&both, SIGINT);
    sigprocmask(SIG_BLOCK, &both, &before);
    raise(SIGHUP);
    raise(SIGINT);
    sigprocmask(SIG_SETMASK, &before, NULL);
    MARK();
}

APART static void touch(int depth) {
    if (depth)
        touch(depth - 1);
    *page = 1;
    MARK();
}

APART static int spin(int depth) {
    int result = depth ? spin(depth - 1) : ticks;
    STAY();
    return result;
}

int main(void) {
    static char other_stack[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    handle(SIGUSR1, plain, 0);
    handle(SIGUSR2, nesting, SA_ONSTACK);
    send(SIGUSR1);
    send(SIGUSR2);

    struct sigaction masked = {.sa_handler = plain};
    sigfillset(&masked.sa_mask);
    sigaction(SIGHUP, &masked, NULL);
    sigaction(SIGINT, &masked, NULL);
    send_two_at_once();

    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, escaping, 0);
    if (!sigsetjmp(escape, 1))
        touch(zero + 2);
    MARK();
    handle(SIGSEGV, repairing, 0);
    touch(zero + 1);

    handle(SIGALRM, ticking, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (spin(zero + 3) < 20) {
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    MARK();
    return 0;
}
