/* Finding out why QEMU will not run, which a debugger reports only as a failure to connect. */
#include "capture/emulator/emulator.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome {
    int status;
    char output[512];
};

/* Gives an errno value. */
static int run(const char *const *arguments, struct outcome *outcome) {
    int output = memfd_create("ptrail", MFD_CLOEXEC);
    if (output < 0)
        return errno;
    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!failure)
        failure =
            posix_spawnp(&pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (!failure && waitpid(pid, &outcome->status, 0) < 0 && errno == EINTR)
        continue;
    if (!failure && pread(output, outcome->output, sizeof outcome->output - 1, 0) < 0)
        failure = errno;
    outcome->output[strcspn(outcome->output, "\n")] = '\0';
    close(output);
    return failure;
}

static const char *cure_for(const char *complaint) {
    if (strstr(complaint, "API version"))
        return ". ptrail was built for another version of QEMU; build it again, with "
               "-DPTRAIL_QEMU_MAJOR=<this QEMU's major version>";
    if (strstr(complaint, "unknown option"))
        return ". This QEMU was built without plug-ins, as static builds are; set "
               "platform.plugin.qemu-user.emulator-path to one configured with --enable-plugins";
    return "";
}

static struct ptrail_error *probe(const char *qemu, const char *option, const char *program) {
    struct outcome outcome = {0};
    errno = run((const char *[]){qemu, "-plugin", option, "--", program, NULL}, &outcome);
    if (errno == ENOENT)
        return ptrail_fail("the emulator, %s, was not found; install the package qemu-user, or set "
                           "platform.plugin.qemu-user.emulator-path",
                           qemu);
    if (errno)
        return ptrail_fail_errno("cannot run the emulator, %s", qemu);
    if (outcome.status || strcmp(outcome.output, "ptrail: ready") != 0)
        return ptrail_fail("%s cannot trace %s: %s%s", qemu, program,
                           *outcome.output ? outcome.output : "it ended without a word",
                           cure_for(outcome.output));
    return NULL;
}

struct ptrail_error *ptrail_emulator_check(const char *qemu, const char *plugin,
                                           const char *program) {
    if (access(plugin, R_OK))
        return ptrail_fail_errno("cannot read ptrail's plug-in for QEMU, %s", plugin);
    if (access(program, X_OK))
        return ptrail_fail_errno("cannot run %s", program);
    struct ptrail_recorder *recorder;
    PTRAIL_TRY(ptrail_emulator_create(plugin, &recorder));
    struct ptrail_arena arena = {0};
    const char *option =
        ptrail_text_format(&arena, "%s,probe=on", ptrail_emulator_plugin_option(recorder));
    struct ptrail_error *error = option ? probe(qemu, option, program) : ptrail_out_of_memory();
    ptrail_arena_deinit(&arena);
    recorder->methods->destroy(recorder);
    return error;
}
