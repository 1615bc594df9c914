#include "server/relay/spawn.h"

#include "base/text/text.h"
#include "capture/emulator/emulator.h"
#include "server/relay/stub_protocol.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STREAM_COUNT = 3 };

void ptrail_spawn_deinit(struct ptrail_spawn *spawn) {
    ptrail_arena_deinit(&spawn->arena);
    free(spawn->arguments.items);
    free(spawn->environment.items);
    *spawn = (struct ptrail_spawn){0};
}

static struct ptrail_error *copy_text(struct ptrail_spawn *spawn, struct ptrail_gdb_packet packet,
                                      bool is_hex, const char **text) {
    char *copy = ptrail_arena_allocate(&spawn->arena, packet.size + 1);
    if (!copy)
        return ptrail_out_of_memory();
    if (is_hex)
        ptrail_gdb_take_hex(&packet, copy, packet.size);
    else
        memcpy(copy, packet.text, packet.size);
    *text = copy;
    return NULL;
}

struct ptrail_error *ptrail_spawn_configure(struct ptrail_spawn *spawn,
                                            struct ptrail_gdb_packet packet, bool *is_known) {
    static const char *const streams[] = {"QSetSTDIN:", "QSetSTDOUT:", "QSetSTDERR:"};
    *is_known = true;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (ptrail_gdb_take(&packet, streams[i]))
            return copy_text(spawn, packet, true, &spawn->streams[i]);
    if (ptrail_gdb_take(&packet, "QSetWorkingDir:"))
        return copy_text(spawn, packet, true, &spawn->folder);
    bool is_hex = ptrail_gdb_take(&packet, "QEnvironmentHexEncoded:");
    *is_known = is_hex || ptrail_gdb_take(&packet, "QEnvironment:");
    if (!*is_known)
        return NULL;
    const char *variable = NULL;
    PTRAIL_TRY(copy_text(spawn, packet, is_hex, &variable));
    return PTRAIL_PUSH(&spawn->environment, variable) ? NULL : ptrail_out_of_memory();
}

/* Output and errors that go to one file share its offset, so that neither overwrites the other. */
static struct ptrail_error *open_streams(const struct ptrail_spawn *spawn,
                                         int streams[STREAM_COUNT]) {
    for (int i = 0; i < STREAM_COUNT; i++) {
        const char *path = spawn->streams[i] ? spawn->streams[i] : "/dev/null";
        int mode = i == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        streams[i] = i == STDERR_FILENO && ptrail_text_equal(path, spawn->streams[STDOUT_FILENO])
                         ? fcntl(streams[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)
                         : open(path, mode | O_NOCTTY | O_CLOEXEC, 0666);
        if (streams[i] < 0)
            return ptrail_fail_errno("cannot open %s", path);
    }
    return NULL;
}

static void close_all_but(unsigned first, unsigned second) {
    unsigned low = PTRAIL_MIN(first, second), high = PTRAIL_MAX(first, second);
    close_range(STREAM_COUNT, low - 1, 0);
    close_range(low + 1, high - 1, 0);
    close_range(high + 1, ~0U, 0);
}

/* In a process group of its own, the program does not get the Ctrl-C that is meant for the
 * debugger. */
static bool set_up_child(const struct ptrail_spawn *spawn, const int streams[STREAM_COUNT],
                         int channel, int stub) {
    for (int i = 0; i < STREAM_COUNT; i++)
        if (dup2(streams[i], i) < 0)
            return false;
    close_all_but((unsigned)channel, (unsigned)stub);
    return !setpgid(0, 0) && !(spawn->folder && chdir(spawn->folder));
}

static void reset_signals(void) {
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static struct ptrail_error *start(struct ptrail_spawn *spawn,
                                  const struct ptrail_relay_options *options,
                                  const int streams[STREAM_COUNT], int stub, pid_t *pid) {
    const struct ptrail_unattended_program *unattended = &options->unattended;
    const char *const *arguments =
        unattended->set_up ? unattended->arguments : spawn->arguments.items;
    const char *const *environment =
        unattended->set_up ? unattended->environment : spawn->environment.items;
    const char *stub_options[] = {ptrail_text_format(&spawn->arena, PTRAIL_STUB_OPTION "=%d", stub),
                                  NULL};
    char **command;
    if (!stub_options[0])
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_emulator_command(options->emulator, &spawn->arena, spawn->arguments.items[0],
                                       arguments, stub_options, &command));
    int channel = ptrail_emulator_descriptor(options->emulator);
    if ((*pid = fork()))
        return *pid < 0 ? ptrail_fail_errno("cannot start the emulator") : NULL;
    reset_signals();
    fcntl(channel, F_SETFD, 0);
    fcntl(stub, F_SETFD, 0);
    if (unattended->set_up)
        unattended->set_up(unattended->context);
    if (unattended->set_up || set_up_child(spawn, streams, channel, stub))
        execve(command[0], command, (char *const *)environment);
    _exit(EXIT_FAILURE);
}

static struct ptrail_error *read_arguments(struct ptrail_spawn *spawn,
                                           struct ptrail_gdb_packet packet) {
    /* The last argument may be empty, so the separators tell how many there are. */
    for (bool has_more = true; has_more;) {
        const char *argument = NULL;
        has_more = memchr(packet.text, ';', packet.size);
        PTRAIL_TRY(copy_text(spawn, ptrail_gdb_take_field(&packet, ';'), true, &argument));
        if (!PTRAIL_PUSH(&spawn->arguments, argument))
            return ptrail_out_of_memory();
    }
    bool is_ended = PTRAIL_PUSH(&spawn->arguments, NULL) && PTRAIL_PUSH(&spawn->environment, NULL);
    return is_ended ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_spawn_run(struct ptrail_spawn *spawn,
                                      struct ptrail_gdb_packet arguments,
                                      const struct ptrail_relay_options *options, pid_t *pid,
                                      int *socket) {
    PTRAIL_TRY(read_arguments(spawn, arguments));
    if (spawn->folder && access(spawn->folder, X_OK))
        return ptrail_fail_errno("cannot enter the working directory %s", spawn->folder);
    int ends[2], opened[STREAM_COUNT] = {-1, -1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return ptrail_fail_errno("cannot make sockets for the emulator");
    struct ptrail_error *error = options->unattended.set_up ? NULL : open_streams(spawn, opened);
    if (!error)
        error = start(spawn, options, opened, ends[1], pid);
    for (int i = 0; i < STREAM_COUNT && opened[i] >= 0; i++)
        close(opened[i]);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *socket = ends[0];
    return error;
}
