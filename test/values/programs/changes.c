/* Changes its memory and its flags in every way that the log must know of. Before and after each
 * change it calls expect() or expect_unknown(), which the test finds in the trace. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <immintrin.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../expectations.h"

#define CHECK(condition) ((condition) ? (void)0 : abort())

enum { PAGE = 4096 };

static uint64_t seed = 88172645463325252U;

static uint64_t next_random(void) {
    seed ^= seed << 13;
    seed ^= seed >> 7;
    return seed ^= seed << 17;
}

static void scramble(void *start, size_t size) {
    for (size_t i = 0; i < size; i += 7)
        ((volatile char *)start)[i] = (char)(next_random() | 1);
}

static void mark(enum expectation kind, const volatile void *start, size_t size, uint64_t hash) {
    __asm__ volatile(EXPECTATION_CODE : : "a"(kind), "D"(start), "S"(size), "d"(hash) : "memory");
}

static void expect(const volatile void *start, size_t size) {
    mark(EXPECT_BYTES, start, size, hash_bytes((const void *)start, size));
}

static void expect_unknown(const volatile void *start) {
    mark(EXPECT_UNKNOWN, start, 1, 0);
}

#define AROUND(start, size, change) (expect(start, size), (change), expect(start, size))

static char *map(void *at, size_t size, int flags) {
    char *start = mmap(at, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

/* The test compares the flags at each pushf with what that pushes. */
#define TRY(code)                                                                                  \
    ({                                                                                             \
        uint64_t a = operand(), b = operand();                                                     \
        __asm__ volatile("lea -128(%%rsp), %%rsp; bt $9, %1;" code                                 \
                         "; pushf; lea 136(%%rsp), %%rsp"                                          \
                         : "+a"(a), "+c"(b)                                                        \
                         :                                                                         \
                         : "rdx", "cc");                                                           \
    })
#define TRY_WIDE(operation) TRY(operation " %k1, %k0"), TRY(operation " %1, %0")
#define TRY_BINARY(operation)                                                                      \
    TRY(operation " %b1, %b0"), TRY(operation " %w1, %w0"), TRY_WIDE(operation)
#define TRY_UNARY(start) TRY(start " %b0"), TRY(start " %w0"), TRY(start " %k0"), TRY(start " %0")

static uint64_t operand(void) {
    uint64_t random = next_random();
    return random % 3 ? random >> random % 64
                      : (UINT64_C(1) << (7 + random % 8 * 8)) - (random >> 9) % 3;
}

static void set_flags(void) {
    TRY_BINARY("add"), TRY_BINARY("sub"), TRY_BINARY("adc"), TRY_BINARY("sbb"), TRY_BINARY("and");
    TRY_UNARY("inc"), TRY_UNARY("dec"), TRY_UNARY("neg"), TRY_UNARY("mul"), TRY_UNARY("imul");
    TRY_UNARY("shl %b1,"), TRY_UNARY("shr %b1,"), TRY_UNARY("sar $3,");
    TRY_UNARY("rol %b1,"), TRY_UNARY("ror %b1,"), TRY_UNARY("rcl %b1,");
    TRY_WIDE("bsf"), TRY("std; pushf; pop %%rdx; cld");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi")) {
        TRY_WIDE("blsi"), TRY_WIDE("blsmsk"), TRY_WIDE("blsr"), TRY("andn %1, %0, %0");
        TRY_WIDE("adcx"), TRY_WIDE("adox");
    }
}

__attribute__((target("avx2"))) static void store_vectors(char *bytes) {
    __m256i value = _mm256_set1_epi64x((long long)next_random());
    __m256i mask = _mm256_setr_epi32(-1, 0, 0, -1, -1, 0, -1, 0);
    AROUND(bytes, 256, _mm256_storeu_si256((void *)(bytes + 33), value));
    AROUND(bytes, 256, _mm256_maskstore_epi32((void *)(bytes + 100), mask, value));
    __asm__ volatile("vpaddq %1, %1, %%ymm9; vpxor %2, %%ymm9, %%ymm9; vmovdqu %%ymm9, %0;"
                     "mov %3, %%eax;" EXPECTATION_CODE
                     : "=m"(*(__m256i *)bytes)
                     : "x"(value), "x"(mask), "i"(EXPECT_YMM9), "D"(bytes)
                     : "xmm9", "rax");
}

static void store_in_odd_ways(void) {
    static _Alignas(64) char bytes[1024];
    char *to = bytes + 3, *from = bytes + 500;
    size_t count = 300;
    uint64_t *words = (uint64_t *)bytes;
    scramble(bytes, sizeof bytes);
    expect(bytes, sizeof bytes);
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    AROUND(bytes, sizeof bytes, __atomic_fetch_add(words, 5, __ATOMIC_SEQ_CST));
    AROUND(bytes, sizeof bytes, __atomic_exchange_n(words + 1, 7, __ATOMIC_SEQ_CST));
    AROUND(bytes, sizeof bytes,
           __sync_val_compare_and_swap((unsigned __int128 *)bytes, *(unsigned __int128 *)bytes, 9));
    AROUND(bytes, sizeof bytes, *(volatile long double *)(bytes + 64) = (long double)seed);
    AROUND(bytes, sizeof bytes, _fxsave64(bytes + 128));
    if (__builtin_cpu_supports("avx2"))
        store_vectors(bytes);
}

static void call_the_kernel(void) {
    static char bytes[3 * PAGE];
    struct stat status = {0};
    struct timeval wait = {0, 1};
    struct iovec parts[] = {{bytes + 10, 3}, {bytes + PAGE, 100}};
    fd_set ready;
    int ends[2] = {0};
    scramble(bytes, sizeof bytes);
    AROUND(ends, sizeof ends, CHECK(!pipe(ends)));
    AROUND(&status, sizeof status, CHECK(!fstat(ends[0], &status)));
    FD_ZERO(&ready);
    FD_SET(ends[0], &ready);
    AROUND(&ready, sizeof ready, CHECK(!select(ends[0] + 1, &ready, NULL, NULL, &wait)));
    CHECK(write(ends[1], "a few words", 11) == 11);
    AROUND(bytes, sizeof bytes, CHECK(readv(ends[0], parts, 2) == 11));
    CHECK(write(ends[1], "more", 4) == 4);
    AROUND(bytes, sizeof bytes, CHECK(read(ends[0], bytes, sizeof bytes) == 4));
    mark(EXPECT_WRITTEN_BY_CALL, bytes, 4, SYS_read);
}

static void change_mappings(void) {
    char *start = map(NULL, 8 * PAGE, MAP_PRIVATE), *target = map(NULL, 16 * PAGE, MAP_PRIVATE);
    scramble(start + PAGE, 5 * PAGE);
    scramble(target, PAGE);
    AROUND(start, 8 * PAGE, CHECK(!madvise(start + PAGE, PAGE, MADV_DONTNEED)));
    AROUND(start, 8 * PAGE, CHECK(!madvise(start + 2 * PAGE, PAGE, MADV_FREE)));
    AROUND(start, 8 * PAGE, map(start + 3 * PAGE, PAGE, MAP_PRIVATE | MAP_FIXED));
    AROUND(target, PAGE,
           CHECK(mremap(start + 4 * PAGE, 4 * PAGE, 16 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
                        target) == target));
    expect_unknown(start + 4 * PAGE);
    scramble(target, 16 * PAGE);
    expect(target, 16 * PAGE);
    CHECK(mremap(target, 16 * PAGE, PAGE, 0) == target && !munmap(start, 4 * PAGE));
    expect_unknown(start);

    /* One address is shared, then private, then shared. */
    for (int i = 0; i < 3; i++) {
        map(start, PAGE, (i == 1 ? MAP_PRIVATE : MAP_SHARED) | MAP_FIXED);
        scramble(start, PAGE);
        i == 1 ? expect(start, PAGE) : expect_unknown(start);
        scramble(start, PAGE);
        CHECK(i == 2 || !munmap(start, PAGE));
    }

    char *heap = sbrk(2 * PAGE);
    scramble(heap, 2 * PAGE);
    expect(heap, 2 * PAGE);
    sbrk(-2 * PAGE);
}

static void change_a_mapped_file(void) {
    char path[] = "/tmp/ptrail-values-XXXXXX";
    int file = mkstemp(path);
    CHECK(write(file, "old", 3) == 3 && !futimens(file, (struct timespec[]){{1}, {1}}));
    char *start = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    expect_unknown(start);
    CHECK(pwrite(file, "new", 3, 0) == 3 && !munmap(start, PAGE) && !unlink(path));
}

static char signal_stack[16 * PAGE], *guarded;

static void handle(int number) {
    expect(guarded, number == SIGSEGV ? 0 : PAGE);
    CHECK(!mprotect(guarded, PAGE, PROT_READ | PROT_WRITE));
}

/* The first half is stored before the second faults. */
__attribute__((target("avx2"))) static void store_across_pages(void) {
    expect_unknown(guarded - 16);
    CHECK(!mprotect(guarded, PAGE, PROT_READ));
    __asm__ volatile("vpcmpeqb %%ymm0, %%ymm0, %%ymm0; vmovdqu %%ymm0, -16(%0)"
                     :
                     : "r"(guarded)
                     : "xmm0", "memory");
    expect(guarded - 16, 32);
}

static void take_signals(void) {
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_ONSTACK};
    guarded = map(NULL, 2 * PAGE, MAP_PRIVATE) + PAGE;
    scramble(signal_stack + 12 * PAGE, 4 * PAGE);
    CHECK(!sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL));
    CHECK(!sigaction(SIGUSR1, &action, NULL) && !sigaction(SIGSEGV, &action, NULL));
    AROUND(signal_stack, sizeof signal_stack, raise(SIGUSR1));
    for (int protection = PROT_NONE; protection <= PROT_READ; protection++) {
        expect(guarded, PAGE);
        CHECK(!mprotect(guarded, PAGE, protection));
        scramble(guarded, PAGE);
    }
    for (int i = 0; i < 16; i++)
        ((volatile char *)guarded)[i] = 1;
    if (__builtin_cpu_supports("avx2"))
        store_across_pages();
}

static int pipe_ends[2];
static char message[64];
static volatile int is_reading;
static uint64_t total;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *count(void *reads) {
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(&lock);
        AROUND(&total, sizeof total, total += next_random());
        pthread_mutex_unlock(&lock);
        sched_yield();
    }
    if (reads)
        AROUND(message, sizeof message,
               (is_reading = 1, CHECK(read(pipe_ends[0], message, sizeof message) == 5)));
    return NULL;
}

static void run_threads(void) {
    pthread_t threads[2];
    CHECK(!pipe(pipe_ends));
    for (int i = 0; i < 2; i++)
        CHECK(!pthread_create(&threads[i], NULL, count, i ? message : NULL));
    while (!is_reading)
        sched_yield();
    CHECK(write(pipe_ends[1], "hello", 5) == 5);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* Fills a small ring many times over, while the first thread waits. */
static void *churn(void *unused) {
    void *blocks[64] = {0};
    for (int i = 0; i < 3000; i++) {
        size_t size = 1 + next_random() % 600, slot = next_random() % 64;
        free(blocks[slot]);
        scramble(blocks[slot] = malloc(size), size);
        if (i % 100 == 0)
            expect(blocks[slot], size);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 40; i++)
        set_flags();
    store_in_odd_ways();
    call_the_kernel();
    change_mappings();
    change_a_mapped_file();
    take_signals();
    run_threads();
    CHECK(!pthread_create(&thread, NULL, churn, NULL) && !pthread_join(thread, NULL));
    return 0;
}
