/* From a command as typed to the executable that runs it, since LLDB can open only that. */
#include "launcher/launcher.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's limits on a script's first line, and on scripts that name other scripts. */
enum { FIRST_LINE_BYTES = 256, MAX_INTERPRETERS = 5 };

static bool is_runnable(const char *path) {
    struct stat status;
    if (stat(path, &status))
        return false;
    errno = EACCES;
    return S_ISREG(status.st_mode) && !access(path, X_OK);
}

const char *search_path(const char *name) {
    if (strchr(name, '/'))
        return is_runnable(name) ? name : NULL;
    const char *folders = getenv("PATH");
    int reason = ENOENT;
    char *rest = format("%s", folders ? folders : "/bin:/usr/bin");
    for (const char *folder; *name && (folder = strsep(&rest, ":"));) {
        const char *path = format("%s/%s", *folder ? folder : ".", name);
        if (is_runnable(path))
            return path;
        reason = errno == EACCES ? EACCES : reason;
    }
    errno = reason;
    return NULL;
}

static _Noreturn void refuse(const char *name) {
    die(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, "cannot run %s: %s", name,
        strerror(errno));
}

/* Gives false if the program is no script. One with no "#!" line goes to the shell. */
static bool put_interpreter_first(struct command *command) {
    char line[FIRST_LINE_BYTES + 1] = "";
    FILE *file = fopen(command->program, "re");
    if (!file)
        refuse(command->program);
    fread(line, 1, FIRST_LINE_BYTES, file);
    fclose(file);
    if (!memcmp(line, ELFMAG, SELFMAG))
        return false;
    char *rest = format("%.*s", (int)strcspn(line, "\n"), line);
    rest = strncmp(rest, "#!", 2) ? format("/bin/sh") : rest + 2 + strspn(rest + 2, " \t");
    for (char *end = strchr(rest, '\0'); end > rest && strchr(" \t", end[-1]);)
        *--end = '\0';
    const char *interpreter = strsep(&rest, " \t");
    if (!is_runnable(interpreter))
        refuse(format("%s, the interpreter of %s", interpreter, command->program));

    struct ptrail_texts words = {0};
    add_word(&words, interpreter);
    if (rest)
        add_word(&words, rest + strspn(rest, " \t"));
    add_word(&words, command->program);
    for (size_t i = 1; i < command->words.count; i++)
        add_word(&words, command->words.items[i]);
    command->program = interpreter;
    command->words = words;
    return true;
}

struct command find_command(struct ptrail_texts words) {
    struct command command = {0};
    size_t start = 0;
    if (words.count && words.items[0][0] == '-') {
        while (start < words.count && strcmp(words.items[start], "--") != 0)
            add_word(&command.options, words.items[start++]);
        start++;
    }
    if (start >= words.count)
        die(EXIT_OWN_FAILURE, "name the command after '--'; see 'ptrail --help'");
    command.words = (struct ptrail_texts){words.items + start, words.count - start};
    command.name = basename(command.words.items[0]);
    if (!(command.program = search_path(command.words.items[0])))
        refuse(command.words.items[0]);
    for (int depth = 0; put_interpreter_first(&command); depth++)
        if (depth == MAX_INTERPRETERS)
            die(EXIT_NOT_RUNNABLE, "cannot run %s: its interpreters name each other",
                words.items[start]);
    return command;
}
