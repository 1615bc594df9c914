#include "launcher/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What is meant for the user's program could break LLDB's Python, or make LLDB wait for a server.
 */
static const char *const PROGRAM_VARIABLES[] = {"PYTHONHOME", "PYTHONPATH", "LD_PRELOAD",
                                                "DEBUGINFOD_URLS"};

pid_t start_batch(struct ptrail_texts commands, int messages) {
    struct ptrail_texts lldb = lldb_with_plugin();
    add_word(&lldb, "--no-lldbinit");
    add_word(&lldb, "--no-use-colors");
    add_word(&lldb, "--batch");
    for (size_t i = 0; i < commands.count; i++)
        add_lldb_command(&lldb, commands.items[i]);
    pid_t pid = fork_dependant();
    if (pid)
        return pid;
    setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < sizeof PROGRAM_VARIABLES / sizeof *PROGRAM_VARIABLES; i++)
        unsetenv(PROGRAM_VARIABLES[i]);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0)
        die(EXIT_OWN_FAILURE, "cannot open /dev/null: %s", strerror(errno));
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(messages, STDERR_FILENO);
    close(messages);
    execute(lldb);
}

int make_memory_file(void) {
    int file = memfd_create("ptrail", 0);
    if (file < 0)
        die(EXIT_OWN_FAILURE, "cannot make a file in memory: %s", strerror(errno));
    return file;
}

char *read_memory_file(int file) {
    off_t size = lseek(file, 0, SEEK_END);
    char *text = size < 0 ? NULL : ptrail_arena_allocate(&arena, (size_t)size + 1);
    if (!text || pread(file, text, (size_t)size, 0) != size)
        die(EXIT_OWN_FAILURE, "cannot read what LLDB wrote");
    return text;
}
