/* Works for ever, with recursion, callbacks from the C library and longjmp. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 200 };

static jmp_buf retry;
static char words[WORDS][16];

static int compare(const void *one, const void *other) {
    return strcmp(one, other);
}

__attribute__((noinline)) static unsigned descend(unsigned depth, unsigned number) {
    if (depth == 0 && number % 97 == 0)
        longjmp(retry, 1);
    return depth ? descend(depth - 1, number * 3 + 1) ^ descend(depth / 4, number + 7) : number;
}

int main(void) {
    getppid();
    for (;;) {
        setjmp(retry);
        for (int i = 0; i < WORDS; i++)
            snprintf(words[i], sizeof *words, "%x", i % 50 ? rand() : descend(9, rand()));
        qsort(words, WORDS, sizeof *words, compare);
    }
}
