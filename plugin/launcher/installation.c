/* Finding the plug-in and the LLDB that it was built for, and starting the two. */
#include "launcher/launcher.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *find_plugin(void) {
    static const char *const places[] = {".", PTRAIL_INSTALLED_PLUGIN_FOLDER};
    char self[PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        die(EXIT_OWN_FAILURE, "cannot find this program's own file: %s", strerror(errno));
    const char *folder = dirname(self);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (realpath(format("%s/%s/libptrail.so", folder, places[i]), found))
            return format("%s", found);
    die(EXIT_OWN_FAILURE, "libptrail.so is neither in %s nor in %s/%s", folder, folder, places[1]);
}

const char *find_lldb_program(const char *name) {
    const char *chosen = getenv("PTRAIL_LLDB_FOLDER");
    const char *path = format("%s/%s", chosen && *chosen ? chosen : PTRAIL_LLDB_FOLDER, name);
    if (!access(path, X_OK))
        return path;
    const char *other =
        chosen && *chosen ? NULL : search_path(format("%s-" PTRAIL_LLDB_MAJOR, name));
    if (!other)
        die(EXIT_OWN_FAILURE,
            "%s is missing; install LLDB " PTRAIL_LLDB_MAJOR
            ", or set PTRAIL_LLDB_FOLDER to the folder that holds its programs",
            path);
    return other;
}

const char *plugin_load_command(void) {
    return format("plugin load %s", quote(find_plugin()));
}

const char *load_command(const char *path) {
    return format("trace load -- %s", quote(*path == '~' ? format("./%s", path) : path));
}

struct ptrail_texts lldb_with_plugin(void) {
    struct ptrail_texts lldb = {0};
    add_word(&lldb, find_lldb_program("lldb"));
    add_lldb_command(&lldb, plugin_load_command());
    return lldb;
}

void add_lldb_command(struct ptrail_texts *lldb, const char *command) {
    add_word(lldb, "--one-line");
    add_word(lldb, command);
}

pid_t fork_dependant(void) {
    pid_t pid = fork();
    if (pid < 0)
        die(EXIT_OWN_FAILURE, "cannot start LLDB: %s", strerror(errno));
    if (!pid)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

void execute(struct ptrail_texts words) {
    add_word(&words, NULL);
    execv(words.items[0], (char *const *)words.items);
    die(EXIT_OWN_FAILURE, "cannot run %s: %s", words.items[0], strerror(errno));
}
