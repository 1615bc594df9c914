/* longjmp over several frames, and into recursion. */
#include "mark.h"

#include <setjmp.h>

static volatile int zero;
static jmp_buf outer, levels[5];

APART static void descend(int depth, jmp_buf target) {
    if (!depth) {
        MARK();
        longjmp(target, 1);
    }
    descend(depth - 1, target);
    STAY();
}

/* Only one of the frames of this function calls setjmp. */
APART static void save_midway(int depth) {
    if (depth == 3 && setjmp(outer)) {
        MARK();
        return;
    }
    depth ? save_midway(depth - 1) : descend(zero + 2, outer);
    MARK();
}

/* They all do, at the same place. Only the returns that follow tell which one resumed. */
APART static void save_everywhere(int depth, int target) {
    if (!setjmp(levels[depth]))
        depth ? save_everywhere(depth - 1, target) : descend(zero + 1, levels[target]);
    MARK();
}

int main(void) {
    for (volatile int round = 0; round < 3; round++) {
        if (!setjmp(outer))
            descend(round * 4, outer);
        MARK();
    }
    save_midway(zero + 5);
    save_everywhere(zero + 4, zero);
    save_everywhere(zero + 4, zero + 2);
    MARK();
    return 0;
}
