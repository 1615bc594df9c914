/* Programs for scenes_test.c, chosen by the first argument. They call `mark` and `other_mark`,
 * whose addresses the test knows, and exit with the line of a check that fails. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__))

void mark(void), other_mark(void), patched(void), weave(long rounds, void (*callback)(void));
__asm__(".pushsection .marks, \"ax\"\n"
        "mark: ret\n"
        "other_mark: ret\n"
        "patched: nop; ret\n"
        /* The test filters from offset 16 up to 64. This enters and leaves that in every way. */
        ".org 12, 0x90\n"
        "weave: push %rbx; mov %rdi, %rbx\n"
        "1: call *%rsi; call mark; call 4f\n"
        "test $1, %bl; jnz 3f\n"
        "2: dec %rbx; jnz 1b\n"
        "jmp 5f\n"
        "4: ret\n"
        ".org 63, 0x90\n"
        "5: nop; pop %rbx; ret\n"
        "3: jmp 2b\n"
        ".popsection");

volatile unsigned long turn, sink;

static void *work(void *rounds) {
    for (unsigned long i = 0; i < (unsigned long)rounds; i++)
        sink++;
    mark();
    return NULL;
}

static void run_threads(int count, void *(*function)(void *), long argument, long step) {
    pthread_t threads[8];
    for (int i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], NULL, function, (void *)(argument + i * step)));
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* No system call tells the scheduler that a thread is waiting. */
static void *take_turns(void *first) {
    for (unsigned long mine = (unsigned long)first; mine < 30; mine += 3) {
        while (turn != mine)
            continue;
        mark();
        turn++;
    }
    return NULL;
}

static int error_of_exec(const char *contents, mode_t mode) {
    char path[] = "./scene-XXXXXX";
    int file = mkstemp(path);
    CHECK(write(file, contents, strlen(contents)) >= 0 && !fchmod(file, mode) && !close(file));
    execl(path, path, NULL);
    int error = errno;
    unlink(path);
    return error;
}

static void *replace_program(void *unused) {
    execve("/proc/self/exe", (char *[]){"a name", "after-exec", "", NULL},
           (char *[]){"VALGRIND_OPTS=--nonsense", "LD_PRELOAD=libm.so.6", "A=1", NULL});
    _exit(__LINE__);
}

static void exec_again(void) {
    static char huge[1 << 18];
    memset(huge, 'x', sizeof huge - 1);
    CHECK(execl("/no/such", "such", NULL) && errno == ENOENT);
    CHECK(execl("/", "/", NULL) && errno == EACCES);
    CHECK(execl("/bin/sh", "sh", huge, NULL) && errno == E2BIG);
    CHECK(error_of_exec("#!/bin/sh\n", 0600) == EACCES);
    CHECK(error_of_exec("text", 0700) == ENOEXEC);
    CHECK(error_of_exec("#!/no/such\n", 0700) == ENOENT);
    pid_t child;
    CHECK(posix_spawn(&child, "/no/such", NULL, NULL, (char *[]){"such", NULL}, NULL) == ENOENT);
    struct rlimit files;
    CHECK(!getrlimit(RLIMIT_NOFILE, &files));
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, files.rlim_max}));
    mark();
    run_threads(1, replace_program, 0, 0);
}

static void after_exec(char **arguments) {
    CHECK(!strcmp(arguments[0], "a name") && !*arguments[2] && !arguments[3]);
    CHECK(!strcmp(environ[0], "VALGRIND_OPTS=--nonsense"));
    CHECK(!strcmp(environ[1], "LD_PRELOAD=libm.so.6") && !strcmp(environ[2], "A=1") && !environ[3]);
    CHECK(!access((const char *)getauxval(AT_EXECFN), X_OK) && getauxval(AT_PAGESZ) == 4096);
    struct rlimit files;
    CHECK(!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur == 100);
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, files.rlim_max}));
    other_mark();
}

static int status_of_child(int crashes) {
    int status;
    if (!fork()) {
        work((void *)100000);
        if (crashes)
            *(volatile int *)0x48 = 0;
        _exit(0);
    }
    wait(&status);
    return status;
}

static void *stay(void *rounds) {
    work(rounds);
    turn++;
    return (void *)(long)pause();
}

/* The first thread fills all the room, and then others need some. */
static void crowd(void) {
    work((void *)4000000);
    for (pthread_t thread; turn < 3;) {
        unsigned long before = turn;
        pthread_create(&thread, NULL, stay, (void *)600000);
        while (turn == before)
            usleep(1000);
    }
}

static void start_all_threads(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (pthread_t thread; !pthread_create(&thread, &small, stay, NULL);)
        continue;
}

static void change_code(void) {
    int file = memfd_create("code", 0);
    CHECK(!ftruncate(file, 4096));
    char *written = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, file, 0);
    void (*run)(void (*)(void)) = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    for (int i = 0; i < 6; i++) {
        memcpy(written, i % 2 ? "\xff\xe7" : "\x90\xc3", 2); /* jmp *%rdi, or nop; ret */
        run(mark);
    }
    patched();
    CHECK(!mprotect(mark, 4096, PROT_READ | PROT_WRITE | PROT_EXEC));
    memcpy(patched, "\xeb\xfd", 2); /* jmp other_mark */
    patched();
}

static void *weave_on(void *unused) {
    for (;;)
        weave(20, other_mark);
}

/* Each new thread takes room from the others, and the code keeps changing. */
static void keep_a_child_busy(void) {
    if (fork())
        pause();
    for (pthread_t thread; turn++ < 4; change_code())
        pthread_create(&thread, NULL, weave_on, NULL);
    weave_on(NULL);
}

static void leave_an_orphan(void) {
    int ends[2], status;
    CHECK(!pipe(ends));
    for (int i = 0; i < 2; i++) {
        pid_t child = fork();
        if (!child && write(ends[1], "", 1))
            pause();
        CHECK(read(ends[0], &status, 1) == 1);
        CHECK(i || (!kill(child, SIGKILL) && wait(&status) == child));
    }
}

static void count_signal(int number) {
    turn++;
}

static void meet_limits(void) {
    signal(SIGUSR1, count_signal);
    CHECK(!sigqueue(getpid(), SIGUSR1, (union sigval){0}) && turn == 1);
    CHECK(mmap(NULL, 1L << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    volatile long double number = 3;
    signal(SIGILL, _exit);
    for (int i = 0; i < 2; i++) {
        CHECK(syscall(1000) == -1 && errno == ENOSYS);
        number = number / 7;
        fesetround(FE_UPWARD);
    }
    __asm__ volatile(".byte 0x62, 0xf1, 0x7d, 0x48, 0xef, 0xc0"); /* vpxord of zmm0 */
}

/* It divides by zero in its thousandth round. */
void down(void);
__asm__(".pushsection .marks, \"ax\"; .org 128\n"
        "down: incq sink(%rip); mov sink(%rip), %rcx; sub $1000, %rcx; cqo; idiv %rcx; call down\n"
        ".popsection");

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    if (!strcmp(scene, "turns"))
        run_threads(3, take_turns, 0, 1);
    if (!strcmp(scene, "exec"))
        exec_again();
    if (!strcmp(scene, "after-exec"))
        after_exec(arguments);
    if (!strcmp(scene, "children"))
        for (int i = 0; i < 6; i++)
            CHECK(status_of_child(!i) == (i ? 0 : SIGSEGV));
    if (!strcmp(scene, "brief-threads"))
        for (int i = 0; i < 8; i++)
            run_threads(1, work, 300000, 0);
    if (!strcmp(scene, "crowd"))
        crowd();
    if (!strcmp(scene, "all-threads"))
        start_all_threads();
    if (!strcmp(scene, "orphan"))
        leave_an_orphan();
    if (!strcmp(scene, "busy-child"))
        keep_a_child_busy();
    if (!strcmp(scene, "changes"))
        change_code();
    if (!strcmp(scene, "limits"))
        meet_limits();
    if (!strcmp(scene, "weave"))
        for (int i = 0; i < 100; i++)
            weave(20, other_mark);
    if (!strcmp(scene, "recursion"))
        down();
    if (!strcmp(scene, "run"))
        execv(arguments[2], arguments + 2);
    return 0;
}
