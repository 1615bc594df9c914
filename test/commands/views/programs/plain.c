/* Needs no library, and has no recursion: LLDB's own plug-in gets its tree right. */
volatile int sink;

static inline __attribute__((always_inline)) int scale(int x) {
    sink = x;
    return x * 3;
}

int leaf(int x) {
    return x + sink;
}

int (*volatile callee)(int) = leaf;

int middle(int x) {
    int sum = x;
    for (int i = 0; i < 5; i++)
        sum += callee(i) + scale(sum);
    return sum;
}

void _start(void) {
    for (int i = 0; i < 150; i++)
        sink = middle(i);
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
