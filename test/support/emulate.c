#include "support/emulate.h"

#include "capture/capture.h"
#include "capture/emulator/emulator.h"

#include <errno.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 256 };

static struct ptrail_error *run(const char *plugin_option, const char *const *arguments, pid_t *pid,
                                int *status) {
    const char *command[MAX_ARGUMENTS] = {PTRAIL_QEMU_PROGRAM, "-plugin", plugin_option, "--"};
    for (size_t count = 4; (command[count] = *arguments++); count++)
        if (count == MAX_ARGUMENTS - 1)
            return ptrail_fail("too many arguments");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if ((errno = posix_spawnp(pid, *command, NULL, NULL, (char *const *)command, environ)) ||
        waitpid(*pid, status, 0) < 0)
        return ptrail_fail_errno("cannot run %s", *command);
    return NULL;
}

struct ptrail_error *emulate(const char *const *arguments, struct emulation emulation,
                             struct ptrail_recording **recording, int *status) {
    struct ptrail_recorder *recorder;
    struct ptrail_capture *capture;
    PTRAIL_TRY(ptrail_emulator_check(PTRAIL_QEMU_PROGRAM, QEMU_PLUGIN_PATH, *arguments));
    PTRAIL_TRY(ptrail_emulator_create(QEMU_PLUGIN_PATH, &recorder));
    PTRAIL_TRY(ptrail_capture_create(recorder, &capture));
    ptrail_emulator_limit_instructions(recorder, emulation.instruction_limit);
    if (!emulation.options.buffer_size)
        emulation.options.buffer_size = UINT64_C(1) << 30;
    if (!emulation.options.total_size_limit)
        emulation.options.total_size_limit = UINT64_MAX;

    pid_t pid = 0;
    struct ptrail_error *error =
        ptrail_capture_start_process(capture, &(struct ptrail_inferior){0}, &emulation.options);
    if (!error)
        error = run(ptrail_emulator_plugin_option(recorder), arguments, &pid, status);
    if (!error)
        error = ptrail_capture_snapshot(capture, &(struct ptrail_inferior){.pid = (uint64_t)pid},
                                        recording);
    ptrail_capture_destroy(capture);
    return error;
}
