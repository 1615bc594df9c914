/* The program that session.py debugs. Its argument chooses what it does. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define VISIBLE __attribute__((noinline, noclone))

volatile long counts[4], watched[64];
pid_t child;

VISIBLE void ready(void) {
    __asm__ volatile("");
}

VISIBLE void count(long index) {
    counts[index]++;
}

__attribute__((noipa)) double scale(double value, long factor) {
    return value * (double)factor;
}

static void *spin(void *index) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;;)
        count((long)index);
}

static void *count_to_50(void *index) {
    for (int i = 0; i < 50; i++)
        count((long)index);
    return NULL;
}

static void *wait_for_ever(void *unused) {
    pause();
    abort();
}

static void *wait_for_signal(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    count(0);
    _exit(sigwaitinfo(&all, NULL));
}

static void *outlive(void *first) {
    pthread_join((pthread_t)first, NULL);
    ready();
    exit(3);
}

static void hang(int signal) {
    ready();
    for (;;)
        count(0);
}

static void note_sender(int signal, siginfo_t *info, void *context) {
    counts[0] = info->si_code == SI_USER ? 9 : 1;
}

static void start(int number, void *(*work)(void *), pthread_t *threads) {
    for (long i = 0; i < number; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
}

static void run_in_fours(int rounds) {
    pthread_t threads[4];
    while (rounds--) {
        start(4, count_to_50, threads);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
}

int main(int argc, char **argv) {
    pthread_t threads[4];
    int status = 0;
    if (!strcmp(argv[1], "spin")) {
        start(1, wait_for_ever, threads);
        start(3, spin, threads);
        while (!counts[0] || !counts[1] || !counts[2])
            usleep(1000);
    } else if (!strcmp(argv[1], "crowd")) {
        for (int i = 0; i < 40; i++)
            start(1, wait_for_ever, threads);
        wait_for_ever(NULL);
    } else if (!strcmp(argv[1], "float")) {
        status = (int)scale(1.5, 4);
    } else if (!strcmp(argv[1], "sigwait")) {
        start(1, wait_for_signal, threads);
        while (!counts[0])
            usleep(1000);
        usleep(20000);
        ready();
        usleep(20000);
        pthread_kill(threads[0], SIGUSR2);
        wait_for_ever(NULL);
    } else if (!strcmp(argv[1], "outlive")) {
        pthread_create(threads, NULL, outlive, (void *)pthread_self());
        pthread_exit(NULL);
    } else if (!strcmp(argv[1], "spawn")) {
        start(1, wait_for_ever, threads);
        posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ);
        wait(NULL);
    } else if (!strcmp(argv[1], "handler")) {
        struct sigaction action = {.sa_handler = hang};
        sigfillset(&action.sa_mask);
        sigaction(SIGALRM, &action, NULL);
        raise(SIGALRM);
    } else if (!strcmp(argv[1], "close")) {
        closefrom(3);
        for (int descriptor = 3; descriptor < 1024; descriptor++)
            close(descriptor);
    } else if (!strcmp(argv[1], "exec")) {
        if (execl("/no/such/program", "program", NULL) && errno == ENOENT)
            execvp(argv[2], argv + 2);
    } else if (!strcmp(argv[1], "fork")) {
        if (!fork())
            execvp(argv[2], argv + 2);
        wait(&status);
        status = WIFEXITED(status) ? WEXITSTATUS(status) : 100 + WTERMSIG(status);
    } else if (!strcmp(argv[1], "daemon")) {
        if (!(child = fork()) && setsid() > 0)
            wait_for_ever(NULL);
    } else if (!strcmp(argv[1], "crash")) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        count(1L << 40);
    } else if (!strcmp(argv[1], "jump")) {
        ((void (*volatile)(void))0x40)();
    } else if (!strcmp(argv[1], "catch")) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO},
                  NULL);
        kill(getpid(), SIGUSR1);
        status = (int)counts[0];
    } else if (!strcmp(argv[1], "timer")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO},
                  NULL);
        ualarm(200, 200);
        count_to_50((void *)1);
        if (argv[2])
            pause();
        ualarm(0, 0);
    } else if (!strcmp(argv[1], "watch")) {
        ready();
        for (int i = 0; i < 8; i++)
            watched[8 * i] = i + 1;
        status = (int)watched[1];
    } else if (!strcmp(argv[1], "raise")) {
        status = raise(atoi(argv[2])) ? 1 : 6;
    } else if (!strcmp(argv[1], "rounds")) {
        run_in_fours(atoi(argv[2]));
    } else if (!strcmp(argv[1], "children")) {
        if (!fork())
            _exit(count_to_50(NULL) ? 1 : 3);
        wait(&status);
        status = WEXITSTATUS(status) + WEXITSTATUS(system("exit 4"));
    }
    ready();
    if (!strcmp(argv[1], "sleep"))
        status = usleep(400000) || close(creat("slept", 0600)) ? 1 : 5;
    if (!strcmp(argv[1], "spin"))
        wait_for_ever(NULL);
    return status;
}
