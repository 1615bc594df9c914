/* `process trace run`. */
#include "base/text/text.h"
#include "capture/emulator/value_channel.h"
#include "commands/live/launch.h"
#include "commands/run/alarm.h"
#include "commands/run/exchange.h"
#include "commands/run/outcome.h"
#include "trace/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct runner {
    const struct ptrail_process_run_options *options;
    struct ptrail_run_exchange *exchange;
    const char *name;
    struct ptrail_launch launch;
};

static void set_up_program(void *context) {
    struct ptrail_run_exchange *exchange = context;
    for (int i = 0; i < PTRAIL_STREAM_COUNT; i++)
        exchange->streams[i] < 0 ? close(i) : dup2(exchange->streams[i], i);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&exchange->ignored, number) == 1)
            signal(number, SIG_IGN);
    sigprocmask(SIG_SETMASK, &exchange->blocked, NULL);
    setpgid(0, exchange->group);
    exchange->pid = getpid();
}

/* Takes `count` strings from `*next`, as a list that ends with null. */
static const char **take_strings(struct ptrail_arena *arena, const char **next, uint64_t count) {
    const char **list = ptrail_arena_allocate(arena, (count + 1) * sizeof *list);
    for (uint64_t i = 0; list && i < count; i++, *next += strlen(*next) + 1)
        list[i] = *next;
    return list;
}

static struct ptrail_error *prepare(struct ptrail_invocation *invocation, struct runner *runner) {
    static const char *no_terminal[] = {"--no-stdio"};
    const struct ptrail_process_run_options *options = runner->options;
    struct ptrail_launch *launch = &runner->launch;
    if (!options->repeat || (options->has_timeout && !options->timeout))
        return ptrail_fail("--repeat and --timeout must be at least 1");
    PTRAIL_TRY(ptrail_live_process_options(invocation, options, &launch->capturing));
    launch->values_size = options->has_values_size ? options->values_size
                          : options->values        ? PTRAIL_DEFAULT_VALUES_SIZE
                                                   : 0;
    if (launch->values_size && options->filter.count)
        return ptrail_fail("values cannot be recorded with --filter");

    struct ptrail_run_exchange *exchange = runner->exchange;
    for (int i = PTRAIL_STREAM_COUNT; i < FD_SETSIZE; i++)
        if (!FD_ISSET(i, &exchange->inherited))
            fcntl(i, F_SETFD, FD_CLOEXEC);
    runner->name = exchange->strings;
    const char *next = runner->name + strlen(runner->name) + 1;
    const char **arguments = take_strings(&invocation->arena, &next, exchange->argument_count);
    const char **environment = take_strings(&invocation->arena, &next, exchange->variable_count);
    launch->line.options = (struct ptrail_texts){no_terminal, 1};
    launch->unattended =
        (struct ptrail_unattended_program){arguments, environment, set_up_program, exchange};
    return arguments && environment ? NULL : ptrail_out_of_memory();
}

static bool is_stopped(const struct ptrail_invocation *invocation) {
    return invocation->host->process_state(invocation->context) == PTRAIL_PROCESS_STOPPED;
}

/* Making the folder is what claims its name, as several runs may fail at once. */
static struct ptrail_error *make_folder(struct ptrail_arena *arena, const char *name,
                                        const char **folder) {
    for (unsigned number = 1;; number++) {
        if (!(*folder = ptrail_text_format(arena, "ptrail-%s-%u", name, number)))
            return ptrail_out_of_memory();
        if (!mkdir(*folder, ACCESSPERMS))
            return NULL;
        if (errno != EEXIST)
            return ptrail_fail_errno("cannot make the folder %s", *folder);
    }
}

/* A folder that was made for the bundle is removed if that cannot be saved. */
static struct ptrail_error *save_in(struct ptrail_invocation *invocation,
                                    const struct runner *runner, const char *folder) {
    invocation->arguments = (struct ptrail_texts){&folder, 1};
    struct ptrail_error *error = ptrail_invoke_trace_save(
        invocation, &(struct ptrail_trace_save_options){.values = runner->launch.values_size});
    if (!error)
        snprintf(runner->exchange->outcome.bundle, PATH_MAX, "%s", folder);
    else if (folder != runner->options->output)
        rmdir(folder);
    return error;
}

static struct ptrail_error *save_as_asked(struct ptrail_invocation *invocation,
                                          const struct runner *runner) {
    const char *folder = runner->options->output;
    if (!folder)
        PTRAIL_TRY(make_folder(&invocation->arena, runner->name, &folder));
    return save_in(invocation, runner, folder);
}

/* The failure may never come again, so a folder that cannot be written must not cost its trace. */
static struct ptrail_error *save(struct ptrail_invocation *invocation,
                                 const struct runner *runner) {
    struct ptrail_error *error = save_as_asked(invocation, runner);
    if (!error)
        return NULL;
    const char *parent = getenv("TMPDIR");
    char *folder = ptrail_text_format(&invocation->arena, "%s/ptrail-%s-XXXXXX",
                                      parent && *parent ? parent : P_tmpdir, runner->name);
    if (!folder || !mkdtemp(folder))
        return error;
    ptrail_invocation_warn(invocation, "%s; trying a temporary folder",
                           ptrail_error_message(error));
    ptrail_error_destroy(error);
    return save_in(invocation, runner, folder);
}

/* Leaves the outcome unknown if LLDB has refused the launch, with its own words. */
static struct ptrail_error *run_once(struct ptrail_invocation *invocation, struct runner *runner) {
    struct ptrail_run_outcome *outcome = &runner->exchange->outcome;
    *outcome = (struct ptrail_run_outcome){.runs = outcome->runs + 1};
    struct ptrail_launch launch = runner->launch;
    struct ptrail_alarm alarm;
    PTRAIL_TRY(
        ptrail_alarm_set(&alarm, invocation, runner->options->timeout, &runner->exchange->pid));
    struct ptrail_error *error = ptrail_launch_emulated(invocation, &launch);
    outcome->has_timed_out =
        ptrail_alarm_cancel(&alarm) && (is_stopped(invocation) || alarm.has_killed);
    runner->exchange->pid = 0;
    if (error || !ptrail_target_is_traced(invocation->target))
        return error;
    PTRAIL_TRY(ptrail_invocation_open_trace(invocation));
    PTRAIL_TRY(ptrail_judge_run(ptrail_trace_recording(invocation->trace), runner->name, outcome));
    error = outcome->has_failed ? save(invocation, runner) : NULL;
    /* It stands before a fatal signal. Unlike a kill, dying of that leaves its children alone. */
    if (is_stopped(invocation) && !outcome->has_timed_out)
        invocation->host->live->resume(invocation->context);
    return error;
}

/* Each run reads a file of input from the same place, and has a trace of its own. */
static struct ptrail_error *repeat(struct ptrail_invocation *invocation, struct runner *runner) {
    struct ptrail_run_exchange *exchange = runner->exchange;
    const struct ptrail_run_outcome *outcome = &exchange->outcome;
    off_t input_offset = lseek(exchange->streams[STDIN_FILENO], 0, SEEK_CUR);
    do {
        if (input_offset >= 0)
            lseek(exchange->streams[STDIN_FILENO], input_offset, SEEK_SET);
        struct ptrail_invocation run;
        ptrail_invocation_init(&run, invocation->session, invocation->context, invocation->target);
        PTRAIL_TRY(ptrail_invocation_finish(&run, run_once(&run, runner)));
    } while (outcome->is_known && !outcome->has_failed && !outcome->signal &&
             !exchange->is_stopped && outcome->runs < runner->options->repeat);
    return NULL;
}

struct ptrail_error *ptrail_invoke_process_run(struct ptrail_invocation *invocation,
                                               const struct ptrail_process_run_options *options) {
    int descriptor = (int)PTRAIL_MIN(options->launcher, INT_MAX);
    struct stat status;
    /* Only memory files have seals. */
    if (!options->has_launcher || fcntl(descriptor, F_GET_SEALS) <= 0 ||
        fstat(descriptor, &status) || (size_t)status.st_size < sizeof(struct ptrail_run_exchange))
        return ptrail_fail("this command is for the program 'ptrail run'; at the prompt, use "
                           "'process trace launch'");
    size_t size = (size_t)status.st_size;
    struct runner runner = {options,
                            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)};
    if (runner.exchange == MAP_FAILED)
        return ptrail_fail_errno("cannot share memory with 'ptrail run'");
    close(descriptor);
    struct ptrail_error *error = prepare(invocation, &runner);
    if (!error)
        error = repeat(invocation, &runner);
    munmap(runner.exchange, size);
    return error;
}
