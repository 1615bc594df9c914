/* Each line that runs ends with its count. */
// clang-format off
volatile int sink;

static inline __attribute__((always_inline)) void bump(int times) {
    do
        sink++;
    while (--times > 0);
}

__attribute__((noinline)) void step(int i) { // 8
    if (i % 4) // 8
        bump(sink % 2 + 2); // 6
    if (i == 3) // 8
        bump(1); // 1
    sink = i; // 8
}

int main(void) {
    for (volatile int i = 0; i < 8; i++)
        step(i);
    return 0;
}
