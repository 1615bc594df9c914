/* `ptrail open` and `ptrail debug`, which become an LLDB at its prompt. */
#include "launcher/launcher.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int open_trace(struct ptrail_texts words) {
    if (!words.count)
        die(EXIT_OWN_FAILURE, "name a bundle or a perf.data file; see 'ptrail --help'");
    const char *path = words.items[0];
    if (access(path, R_OK))
        die(EXIT_OWN_FAILURE, "cannot open %s: %s", path, strerror(errno));
    struct ptrail_texts lldb = lldb_with_plugin();
    add_lldb_command(&lldb, load_command(path));
    for (size_t i = 1; i < words.count; i++)
        add_word(&lldb, words.items[i]);
    execute(lldb);
}

int debug_command(struct ptrail_texts words) {
    struct command command = find_command(words);
    struct ptrail_texts arguments = {command.words.items + 1, command.words.count - 1};
    const char *options = quote_all(command.options);
    struct ptrail_texts lldb = lldb_with_plugin();
    add_lldb_command(&lldb, format("target create -- %s", quote(command.program)));
    /* LLDB's own would run the program again with no trace. */
    for (const char *const *name = (const char *[]){"r", "run", NULL}; *name; name++) {
        add_lldb_command(&lldb, format("command unalias %s", *name));
        add_lldb_command(&lldb,
                         format("command alias -- %s process trace launch%s --", *name, options));
    }
    add_lldb_command(&lldb, format("process trace launch --stop-at-entry%s --%s", options,
                                   quote_all(arguments)));
    add_word(&lldb, "--source-quietly");
    execute(lldb);
}
