/* `ptrail run`. An LLDB starts the command for us, so this passes signals down and the end up. */
#include "commands/run/exchange.h"
#include "launcher/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int PASSED_SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/* A closed stream's number must not go to a file of ours, so /dev/null takes it here. */
static void copy_streams(int streams[PTRAIL_STREAM_COUNT]) {
    for (int i = 0; i < PTRAIL_STREAM_COUNT; i++)
        if ((streams[i] = fcntl(i, F_DUPFD, PTRAIL_STREAM_COUNT)) < 0 &&
            (errno != EBADF || open("/dev/null", O_RDWR) != i))
            die(EXIT_OWN_FAILURE, "cannot pass on the standard streams: %s", strerror(errno));
}

static struct ptrail_run_exchange *make_exchange(const struct command *command, int *file) {
    struct ptrail_run_exchange header = {.group = getpgrp(),
                                         .argument_count = command->words.count};
    for (int i = PTRAIL_STREAM_COUNT; i < FD_SETSIZE; i++)
        if (!fcntl(i, F_GETFD))
            FD_SET(i, &header.inherited);
    copy_streams(header.streams);
    sigprocmask(SIG_SETMASK, NULL, &header.blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
            sigaddset(&header.ignored, number);
    }
    signal(SIGXFSZ, SIG_IGN); /* `ulimit -f` applies to files in memory too */
    struct ptrail_texts strings = {0};
    add_word(&strings, command->name);
    for (size_t i = 0; i < command->words.count; i++)
        add_word(&strings, command->words.items[i]);
    for (; environ[header.variable_count]; header.variable_count++)
        add_word(&strings, environ[header.variable_count]);
    size_t size = sizeof header;
    for (size_t i = 0; i < strings.count; i++)
        size += strlen(strings.items[i]) + 1;

    *file = make_memory_file();
    struct ptrail_run_exchange *exchange =
        ftruncate(*file, (off_t)size)
            ? MAP_FAILED
            : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0);
    if (exchange == MAP_FAILED)
        die(EXIT_OWN_FAILURE, "cannot share memory with LLDB: %s", strerror(errno));
    memcpy(exchange, &header, sizeof header);
    char *next = exchange->strings;
    for (size_t i = 0; i < strings.count; i++)
        next = stpcpy(next, strings.items[i]) + 1;
    return exchange;
}

static _Noreturn void die_of(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* ours would be of no use */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    exit(128 + number);
}

/* What the terminal sends reaches the program by itself, as it is in our process group. */
static void await_lldb(pid_t lldb, struct ptrail_run_exchange *exchange, const sigset_t *awaited) {
    while (waitpid(lldb, NULL, WNOHANG) == 0) {
        siginfo_t details;
        int number = sigwaitinfo(awaited, &details);
        pid_t program = exchange->pid;
        if (number < 0 || number == SIGCHLD)
            continue;
        if (!program && !exchange->outcome.has_failed)
            die_of(number);
        exchange->is_stopped = true;
        /* A terminal that hangs up tells only the leader of its session. */
        bool has_reached_program =
            details.si_code == SI_KERNEL && (number != SIGHUP || getsid(0) != getpid());
        if (program && !has_reached_program && details.si_pid != program)
            kill(program, number);
    }
}

int run_command(struct ptrail_texts words) {
    struct command command = find_command(words);
    int file;
    struct ptrail_run_exchange *exchange = make_exchange(&command, &file);
    struct ptrail_texts commands = {0};
    add_word(&commands, "settings set target.process.stop-on-exec false");
    add_word(&commands, "settings set target.preload-symbols false");
    add_word(&commands, "settings set symbols.load-on-demand true");
    /* A bundle keeps only the user's own debug files. */
    add_word(&commands, "settings set symbols.enable-external-lookup false");
    add_word(&commands, "settings set target.debug-file-search-paths .");
    add_word(&commands, "settings set plugin.jit-loader.gdb.enable off");
    add_word(&commands, format("target create -- %s", quote(command.program)));
    add_word(&commands,
             format("process trace run%s --launcher %d", quote_all(command.options), file));

    sigset_t awaited;
    sigemptyset(&awaited);
    for (size_t i = 0; i < sizeof PASSED_SIGNALS / sizeof *PASSED_SIGNALS; i++)
        if (!sigismember(&exchange->ignored, PASSED_SIGNALS[i]))
            sigaddset(&awaited, PASSED_SIGNALS[i]);
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    signal(SIGCHLD, SIG_DFL);
    int messages = make_memory_file();
    await_lldb(start_batch(commands, messages), exchange, &awaited);
    sigprocmask(SIG_SETMASK, &exchange->blocked, NULL);

    const struct ptrail_run_outcome *outcome = &exchange->outcome;
    char *text = read_memory_file(messages);
    if (!outcome->is_known) {
        text[strlen(text) - (*text && strchr(text, '\0')[-1] == '\n')] = '\0';
        text += strncmp(text, "error: ", strlen("error: ")) ? 0 : strlen("error: ");
        die(EXIT_OWN_FAILURE, "%s", *text ? text : "LLDB ended before the command did");
    }
    if (outcome->has_failed)
        report_failure(outcome, text);
    if (outcome->has_timed_out)
        return EXIT_TIMED_OUT;
    if (outcome->signal)
        die_of(outcome->signal);
    return outcome->exit_status;
}
