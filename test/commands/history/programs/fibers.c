/* Coroutines with a switch of their own, which no symbol gives away, by a return or by a jump. */
#include "mark.h"

enum { COUNT = 2, WORDS = 1 << 14, SAVED_REGISTERS = 6 };

#ifdef BY_JUMP
#define RESUME "pop %rcx; jmp *%rcx"
#else
#define RESUME "ret"
#endif

void transfer(void **from, void *to);
__asm__(".text; .globl transfer; .type transfer, @function; transfer: .cfi_startproc\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n" RESUME "\n"
        ".cfi_endproc; .size transfer, . - transfer");

static volatile int zero, current;
static void *scheduler, *fibers[COUNT];
static _Alignas(16) void *stacks[COUNT][WORDS];

APART static void yield(int depth) {
    depth ? yield(depth - 1) : transfer(&fibers[current], scheduler);
    MARK();
}

static void first(void) {
    for (;;) {
        MARK();
        yield(zero);
    }
}

static void second(void) {
    for (;;) {
        yield(zero + 2);
        MARK();
    }
}

APART static void resume(int fiber) {
    current = fiber;
    transfer(&scheduler, fibers[fiber]);
    MARK();
}

int main(void) {
    for (int i = 0; i < COUNT; i++) {
        stacks[i][WORDS - 2] = i ? (void *)second : (void *)first;
        fibers[i] = &stacks[i][WORDS - 2 - SAVED_REGISTERS];
    }
    for (int round = zero; round < 8; round++)
        resume(round / 2 % 2);
    return 0;
}
