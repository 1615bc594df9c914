/* Goes the same way in every round and in every run, with each kind of branch and no libc. With an
 * argument it makes enough rounds to wrap a small ring. */
enum { GETPID = 39, EXIT_GROUP = 231, SHORT_RUN = 3, LONG_RUN = 20000 };

/* Deeper than the 64 returns that a CPU can compress. */
enum { DEPTH = 70 };

static volatile long sink;

static void system_call(long number) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(0L) : "rcx", "r11", "memory");
}

static void descend(int depth) {
    if (depth)
        descend(depth - 1);
    sink++;
}

void pick(int choice) {
    switch (choice) {
    case 0:
        sink += 2;
        break;
    case 1:
        sink *= 3;
        break;
    case 2:
        sink ^= 5;
        break;
    case 3:
        sink -= 7;
        break;
    case 4:
        sink |= 11;
        break;
    }
}

void one_round(void) {
    void (*volatile call)(int) = pick;
    for (int i = 0; i < 12; i++)
        call(i * 7 % 6);
    descend(DEPTH);
    system_call(GETPID);
}

void begin(const long *argument_count) {
    for (long left = *argument_count > 1 ? LONG_RUN : SHORT_RUN; left; left--)
        one_round();
    system_call(EXIT_GROUP);
}

__asm__(".globl _start\n_start: mov %rsp, %rdi\ncall begin");
