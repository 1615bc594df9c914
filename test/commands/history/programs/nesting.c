/* As many nested calls as its argument says, on a stack that is large enough, and one jump out. */
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

static volatile int depth;
static jmp_buf top;

__attribute__((noinline)) void bottom(void) {
    if (!depth)
        longjmp(top, 1);
}

__attribute__((noinline)) void nest(void) {
    --depth ? nest() : bottom();
    depth++;
}

static void start(void) {
    if (!setjmp(top))
        nest();
}

int main(int count, char **words) {
    static ucontext_t first, deep;
    depth = count > 1 ? atoi(words[1]) : 1;
    getcontext(&deep);
    deep.uc_stack.ss_size = 64UL * depth + 65536;
    deep.uc_stack.ss_sp = malloc(deep.uc_stack.ss_size);
    deep.uc_link = &first;
    makecontext(&deep, start, 0);
    swapcontext(&first, &deep);
    return 0;
}
