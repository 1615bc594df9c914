#include <setjmp.h>
#include <signal.h>

#define APART __attribute__((noinline))

static volatile int sink;
static jmp_buf recovery;

static inline __attribute__((always_inline)) void count(int kind) {
    sink += kind;
}

APART void parse_header(int kind) {
    count(kind);
    if (kind == 1)
        longjmp(recovery, 1);
    if (kind == 2)
        raise(SIGUSR1);
    if (kind == 3) /* overwrites the return address */
        ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x4141;
    sink = 0;
}

APART void handle_message(int kind) {
    parse_header(kind);
    sink = 1;
}

static void on_signal(int number) {
    sink = number;
}

int main(void) {
    signal(SIGUSR1, on_signal);
    for (volatile int kind = 0; kind < 4; kind++)
        if (!setjmp(recovery))
            handle_message(kind);
    return 0;
}
