/* Calls whose number and nesting are known, whatever the optimiser does. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

volatile int sink;
static jmp_buf escape;
static ucontext_t home, away;

KEEP void leaf(void) {
    sink++;
}

KEEP void descend(int levels) {
    if (levels > 1)
        descend(levels - 1);
    sink++;
}

KEEP int is_odd(int n);
KEEP int is_even(int n) {
    return n ? is_odd(n - 1) : 1;
}
KEEP int is_odd(int n) {
    return n ? is_even(n - 1) : 0;
}

KEEP void give_up(void) {
    longjmp(escape, 1);
}

KEEP void attempt(void) {
    if (!setjmp(escape))
        give_up();
    leaf();
    sink++;
}

KEEP void on_signal(int number) {
    leaf();
    sink = number;
}

KEEP void coroutine(void) {
    for (int i = 0; i < 3; i++) {
        leaf();
        swapcontext(&away, &home);
    }
}

KEEP void switch_stacks(void) {
    static char stack[1 << 16];
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    makecontext(&away, coroutine, 0);
    for (int i = 0; i < 4; i++)
        swapcontext(&home, &away);
}

KEEP int compare(const void *a, const void *b) {
    return *(const char *)a - *(const char *)b;
}

KEEP void rehash(void) {
    for (int i = 0; i < 5000; i++)
        sink = i;
}

KEEP void insert(int number) {
    if (number == 41)
        rehash();
    sink++;
}

KEEP void request(int number) {
    leaf();
    insert(number);
    if (number == 7)
        usleep(200000);
    for (int i = 0; number == 20 && i < 1000; i++)
        sink = i;
    sink++;
}

static inline __attribute__((always_inline)) void first_half(void) {
    sink = 1;
    leaf();
}

static inline __attribute__((always_inline)) void second_half(void) {
    sink = 2;
    leaf();
}

KEEP void halves(void) {
    first_half();
    second_half();
    sink++;
}

KEEP char *find_slash(const char *path) {
    return strchr(path, '/');
}

int main(int argc, char **argv) {
    char letters[] = "dcba";
    descend(argc > 1 ? atoi(argv[1]) : 30);
    sink = is_even(1000);
    attempt();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    switch_stacks();
    qsort(letters, 4, 1, compare);
    sink = (int)strlen(argv[0]);
    sink = !find_slash(argv[0]);
    halves();
    for (int number = 1; number <= 50; number++)
        request(number);
    return 0;
}
