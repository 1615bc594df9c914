#include "support/emulate.h"

#include "capture/capture.h"
#include "capture/emulator/emulator.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static struct ptrail_error *start(char **command, int memory, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, memory, memory);
    int failure = posix_spawn(pid, *command, &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return (errno = failure) ? ptrail_fail_errno("cannot run %s", *command) : NULL;
}

static struct ptrail_error *watch(struct ptrail_capture *capture, pid_t pid,
                                  bool (*look)(struct ptrail_recording *recording)) {
    for (bool goes_on = true; goes_on;) {
        struct ptrail_recording *recording;
        PTRAIL_TRY(ptrail_capture_snapshot(capture, &(struct ptrail_inferior){.pid = (uint64_t)pid},
                                           &recording));
        goes_on = look(recording);
        ptrail_recording_release(recording);
    }
    ptrail_emulator_kill(ptrail_capture_recorder(capture));
    return NULL;
}

struct ptrail_error *emulate(const char *const *arguments, struct emulation emulation,
                             struct ptrail_recording **recording, int *status) {
    struct ptrail_recorder *recorder;
    struct ptrail_capture *capture;
    PTRAIL_TRY(ptrail_emulator_check(EMULATOR_PATH, *arguments));
    PTRAIL_TRY(ptrail_emulator_create(EMULATOR_PATH, &recorder));
    PTRAIL_TRY(ptrail_capture_create(recorder, &capture));
    ptrail_emulator_limit_instructions(recorder, emulation.instruction_limit);
    emulation.options.is_at_launch = true;
    if (!emulation.options.buffer_size)
        emulation.options.buffer_size = UINT64_C(1) << 30;
    if (!emulation.options.total_size_limit)
        emulation.options.total_size_limit = UINT64_MAX;

    struct ptrail_arena arena = {0};
    char **command, notice[PTRAIL_EMULATOR_NOTICE_SIZE];
    pid_t pid = 0;
    struct ptrail_error *error =
        ptrail_capture_start_process(capture, &(struct ptrail_inferior){0}, &emulation.options);
    if (!error)
        error = ptrail_emulator_record_values(recorder, emulation.values_size);
    if (!error)
        error = ptrail_emulator_command(recorder, &arena, *arguments, arguments, NULL, &command);
    if (!error)
        error = start(command, ptrail_emulator_descriptor(recorder), &pid);
    if (!error && emulation.watch)
        error = watch(capture, pid, emulation.watch);
    if (!error && waitpid(pid, status, 0) < 0)
        error = ptrail_fail_errno("cannot wait for %s", *command);
    if (!error)
        error = ptrail_capture_snapshot(capture, &(struct ptrail_inferior){.pid = (uint64_t)pid},
                                        recording);
    while (emulation.notices && ptrail_emulator_take_notice(recorder, notice, sizeof notice))
        fprintf(emulation.notices, "%s\n", notice);
    ptrail_emulator_kill(recorder);
    ptrail_capture_destroy(capture);
    ptrail_arena_deinit(&arena);
    return error;
}
