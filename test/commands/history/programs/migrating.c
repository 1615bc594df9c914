/* A coroutine that runs on the main thread, on another, and on the main thread again. */
#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>

static ucontext_t scheduler, coroutine;
static char stack[1 << 16];
static int yields;

static void yield(void) {
    swapcontext(&coroutine, &scheduler);
    if (++yields == 2)
        exit(0);
}

static void first(void) {
    yield();
}

static void second(void) {
    yield();
}

static void task(void) {
    first();
    second();
}

static void *resume(void *unused) {
    swapcontext(&scheduler, &coroutine);
    return unused;
}

int main(void) {
    pthread_t thread;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){stack, .ss_size = sizeof stack};
    makecontext(&coroutine, task, 0);
    resume(NULL);
    pthread_create(&thread, NULL, resume, NULL);
    pthread_join(thread, NULL);
    resume(NULL);
}
