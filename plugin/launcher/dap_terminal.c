#include "launcher/dap_terminal.h"

#include "base/array.h"
#include "launcher/launcher.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* The user's shell starts first, and may be slow. */
enum { LONGEST_WAIT_MS = 30000 };

static const char SCRIPT[] = "trap '' INT QUIT TSTP; tty >$1 && read -r line <$2";

/* The script opens both through /proc. The second ends for it when this process does. */
static int name_pipe[2], life_pipe[2];

struct json_object *dap_terminal_request(const char *kind) {
    make_pipe(name_pipe);
    make_pipe(life_pipe);
    const char *words[] = {"/bin/sh",
                           "-c",
                           SCRIPT,
                           "ptrail",
                           format("/proc/%d/fd/%d", getpid(), name_pipe[1]),
                           format("/proc/%d/fd/%d", getpid(), life_pipe[0])};
    struct json_object *arguments = json_object_new_object(), *list = json_object_new_array();
    for (size_t i = 0; i < PTRAIL_COUNT_OF(words); i++)
        json_object_array_add(list, json_object_new_string(words[i]));
    json_object_object_add(arguments, "args", list);
    dap_set_text(arguments, "kind", kind);
    dap_set_text(arguments, "title", "ptrail");
    dap_set_text(arguments, "cwd", "");
    return dap_request("runInTerminal", arguments);
}

const char *dap_terminal_await(void) {
    char path[PATH_MAX] = "";
    if (poll(&(struct pollfd){name_pipe[0], POLLIN}, 1, LONGEST_WAIT_MS) <= 0 ||
        read(name_pipe[0], path, sizeof path - 1) <= 0 || *path != '/')
        return NULL;
    return format("%.*s", (int)strcspn(path, "\n"), path);
}
