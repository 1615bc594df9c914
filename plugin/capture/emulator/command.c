/* Starting the emulator, and ending what it has started. */
#include "capture/emulator/state.h"

#include "base/system_file.h"
#include "base/text/text.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count_strings(const char *const *strings) {
    size_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

static const char **append(const char **end, const char *const *strings) {
    while (strings && *strings)
        *end++ = *strings++;
    return end;
}

struct ptrail_error *ptrail_emulator_command(const struct ptrail_recorder *recorder,
                                             struct ptrail_arena *arena, const char *program,
                                             const char *const *arguments,
                                             const char *const *options, char ***command) {
    const struct ptrail_emulator *emulator = (const struct ptrail_emulator *)recorder;
    const char *own[] = {emulator->tool,
                         ptrail_text_format(arena, "--channel=%d", emulator->memory),
                         ptrail_text_format(arena, "--program=%s", program), NULL};
    size_t count = PTRAIL_COUNT_OF(own) + count_strings(options) + 1 + count_strings(arguments);
    const char **words = ptrail_arena_allocate(arena, count * sizeof *words);
    if (!words || !own[1] || !own[2])
        return ptrail_out_of_memory();
    const char **end = append(append(words, own), options);
    *end++ = "--";
    *append(end, arguments) = NULL;
    *command = (char **)words;
    return NULL;
}

static struct ptrail_error *try_out(struct ptrail_recorder *recorder, char **command) {
    posix_spawn_file_actions_t actions;
    int memory = ptrail_emulator_descriptor(recorder), status = 0;
    pid_t pid;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, memory, memory);
    if (!failure)
        failure = posix_spawn(&pid, *command, &actions, NULL, command, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    if ((errno = failure))
        return ptrail_fail_errno("cannot run ptrail's emulator, %s", *command);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    char notice[PTRAIL_EMULATOR_NOTICE_SIZE];
    if (ptrail_emulator_take_notice(recorder, notice, sizeof notice))
        return ptrail_fail("%s", notice);
    if (status)
        return ptrail_fail(
            "ptrail's emulator, %s, does not start; it may be from another build, or "
            "'ulimit -v' may be too low",
            *command);
    return NULL;
}

struct ptrail_error *ptrail_emulator_check(const char *tool, const char *program) {
    struct ptrail_recorder *recorder;
    struct ptrail_arena arena = {0};
    char **command;
    PTRAIL_TRY(ptrail_emulator_create(tool, &recorder));
    struct ptrail_error *error =
        ptrail_emulator_command(recorder, &arena, program, (const char *[]){program, NULL},
                                (const char *[]){"--check", NULL}, &command);
    if (!error)
        error = try_out(recorder, command);
    ptrail_arena_deinit(&arena);
    recorder->methods->destroy(recorder);
    return error;
}

/* A process that was killed outright could not say so, and its pid may be another's by now. */
static bool is_still_there(const struct ptrail_channel_process *process) {
    uint64_t ticks, tick_ns = PTRAIL_CHANNEL_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    return ptrail_process_start_ticks(process->pid, &ticks) && ticks <= process->born_ns / tick_ns;
}

void ptrail_emulator_kill(struct ptrail_recorder *recorder) {
    const struct ptrail_emulator *emulator = (const struct ptrail_emulator *)recorder;
    emulator->channel->is_killed = true;
    for (uint32_t i = 1; i <= ptrail_emulator_last_process(emulator); i++) {
        struct ptrail_channel_process process = emulator->channel->processes[i];
        if ((pid_t)process.pid > 1 && !process.ending.has_ended && is_still_there(&process))
            kill((pid_t)process.pid, SIGKILL);
    }
}
