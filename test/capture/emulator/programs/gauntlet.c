/* Every way in which control moves, in a pseudo-random order, and at last a crash. It has no libc,
 * whose choice of routines depends on the CPU, so it runs the same instructions everywhere. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define CODE ((volatile unsigned char *)0x10000000)
#define HAS_RESTORER 0x04000000
#define CLOBBERS "rax", "rcx", "rdx", "rsi", "rdi", "r15", "xmm0", "memory"
/* The handler goes on after the text. */
#define FAULT(text) __asm__ volatile("lea 9f(%%rip), %%r15\n" text "\n9:" ::: CLOBBERS)

static volatile unsigned sink;
static unsigned seed = 1;

static unsigned below(unsigned bound) {
    seed = seed * 1103515245 + 12345;
    return (seed >> 16) % bound;
}

static long call_kernel(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static void handle(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* This faults unless the stack is aligned as the ABI says. */
    volatile float __attribute__((vector_size(16))) aligned = {1, 2, 3, 4};
    if (number != SIGUSR1)
        registers[REG_RIP] = registers[REG_R15];
}

void restore(void);
__asm__("restore: mov $15, %eax; syscall\n"
        ".globl _start\n_start: call run");

static void set_handler(int number, void *handler) {
    long action[4] = {(long)handler, SA_SIGINFO | SA_NODEFER | HAS_RESTORER, (long)restore, 0};
    call_kernel(SYS_rt_sigaction, number, (long)action, 0, 8);
}

static __attribute__((noinline)) void recurse(unsigned depth) {
    if (depth)
        recurse(depth - 1);
    __asm__ volatile("");
}

static void deep_calls(void) {
    recurse(below(100));
}

static void branches(void) {
    for (unsigned count = below(40); count; count--)
        if (below(2))
            sink++;
}

static void strings(void) {
    static char bytes[16];
    void *to = bytes;
    unsigned long count = below(sizeof bytes);
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : : "memory");
}

static void odd_branches(void) {
    __asm__ volatile("call 1f\n1: pop %%rax\n"
                     "lea 2f(%%rip), %%rax; push %%rax; ret\n"
                     "2: call 3f; ud2\n3: addq $2, (%%rsp); lea 4f(%%rip), %%rax\n"
                     "mov %%rax, (%%rsp); ret\n"
                     "4: mov $3, %%ecx\n5: loop 5b\n"
                     "jz 6f\n6: pause; lea 7f(%%rip), %%rax; jmp *%%rax\n7:" ::
                         : CLOBBERS);
}

static void page_crossing(void) {
    __asm__ volatile("jmp 1f; .balign 4096; .skip 4093\n1: nop; mov $1, %%eax; nop" ::: CLOBBERS);
}

static void faults_in_mid_block(void) {
    FAULT("xor %%eax, %%eax; nop; mov (%%rax), %%ecx; nop; nop");
    FAULT("xor %%ecx, %%ecx; nop; div %%ecx; nop");
    /* Nothing uses what these two give. */
    FAULT("xor %%eax, %%eax; test %%al, (%%rax); xor %%ecx, %%ecx; nop");
    FAULT("xor %%ecx, %%ecx; div %%ecx; xor %%eax, %%eax; xor %%edx, %%edx");
    FAULT("nop; ud2");
    FAULT("nop; hlt");
    FAULT("nop; int3");
    FAULT("xor %%eax, %%eax; jmp *(%%rax)");
    FAULT("mov $64, %%eax; jmp *%%rax");
}

/* The program counter is then the same as if the loop had gone round once more. */
static void faults_at_loop_heads(void) {
    FAULT("mov $0x10000ff0, %%eax\n1: mov (%%rax), %%ecx; add $4, %%rax; jnz 1b");
    FAULT("mov $3, %%ecx; xor %%eax, %%eax\n1: div %%cl; mov $0, %%eax; dec %%ecx; jns 1b");
    FAULT("mov $0x10000ffc, %%edi; mov $9, %%ecx; rep stosb");
}

static void signal_from_kernel(void) {
    call_kernel(SYS_kill, call_kernel(SYS_getpid, 0, 0, 0, 0), SIGUSR1, 0, 0);
}

static void generated_code(void) {
    unsigned count = below(6);
    for (unsigned i = 0; i < count; i++)
        CODE[i] = 0x90;
    CODE[count] = 0xc3;
    ((void (*)(void))CODE)();
}

static void (*const actions[])(void) = {deep_calls,
                                        branches,
                                        branches,
                                        strings,
                                        odd_branches,
                                        page_crossing,
                                        faults_in_mid_block,
                                        faults_at_loop_heads,
                                        signal_from_kernel,
                                        generated_code};

void run(void) {
    static const int caught[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGUSR1};
    for (unsigned i = 0; i < sizeof caught / sizeof *caught; i++)
        set_handler(caught[i], handle);
    call_kernel(SYS_mmap, (long)CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
    for (long round = 0; round < 120; round++)
        actions[below(sizeof actions / sizeof *actions)]();
    set_handler(SIGSEGV, SIG_DFL);
    ((void (*volatile)(void))0x40)();
}
