/* Coroutines that wait in the same place, hand over to each other, and end. */
#include "mark.h"

#include <ucontext.h>

enum { COUNT = 3 };

static volatile int zero, current, again;
static ucontext_t scheduler, tasks[COUNT], saved;
static char stacks[COUNT][1 << 17];

APART static void pass(int to) {
    int from = current;
    current = to;
    swapcontext(&tasks[from], to < 0 ? &scheduler : &tasks[to]);
    MARK();
}

APART static void nested(int depth) {
    depth ? nested(depth - 1) : pass(-1);
    MARK();
}

static void first(void) {
    MARK();
    pass(-1);
    pass(2);
    MARK();
}

static void second(void) {
    nested(zero + 2);
    nested(zero);
    MARK();
}

static void third(void) {
    nested(zero + 1);
    pass(-1);
    MARK();
}

APART static void resume(int task) {
    current = task;
    swapcontext(&scheduler, &tasks[task]);
    MARK();
}

APART static void go_back(int depth) {
    if (depth)
        go_back(depth - 1);
    setcontext(&saved);
    STAY();
}

int main(void) {
    void (*bodies[COUNT])(void) = {first, second, third};
    for (volatile int i = 0; i < COUNT; i++) {
        getcontext(&tasks[i]);
        tasks[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        tasks[i].uc_link = &scheduler;
        makecontext(&tasks[i], bodies[i], 0);
    }
    static const int order[] = {0, 1, 2, 1, 0, 2, 0, 1};
    for (unsigned i = 0; i < sizeof order / sizeof *order; i++)
        resume(order[i]);
    getcontext(&saved);
    MARK();
    if (again++ < 2)
        go_back(zero + 2);
    return 0;
}
