/* Goes as many calls deep as its argument says, and switches stacks that often from there. */
#include <stdlib.h>
#include <ucontext.h>

static ucontext_t home, other;
static volatile int rounds;

static void task(void) {
    for (;;)
        swapcontext(&other, &home);
}

__attribute__((noinline)) static void descend(int depth) {
    if (depth)
        descend(depth - 1);
    for (; rounds > 0; rounds--)
        swapcontext(&home, &other);
}

int main(int count, char **words) {
    static char stack[1 << 16];
    rounds = count > 1 ? atoi(words[1]) : 1;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&other, task, 0);
    descend(rounds);
    return 0;
}
