/* What the parts of the `ptrail` program share. It is short-lived, so nothing here is freed, and a
 * failure ends it with a message. */
#ifndef PTRAIL_LAUNCHER_LAUNCHER_H
#define PTRAIL_LAUNCHER_LAUNCHER_H

#include "commands/framework/options.h"

#include <sys/types.h>

/* Statuses for ptrail's own outcomes, the same as those of env and timeout. */
enum {
    EXIT_TIMED_OUT = 124,
    EXIT_OWN_FAILURE = 125,
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

/* Each takes the words after its name, and gives the program's exit status. */
int run_command(struct ptrail_texts words);
int open_trace(struct ptrail_texts words);
int debug_command(struct ptrail_texts words);
int serve_dap(struct ptrail_texts words);

/* support.c. Only one thread at a time may use the arena, or what allocates from it. */
extern struct ptrail_arena arena;
_Noreturn PTRAIL_PRINTF(2) void die(int status, const char *format, ...);
void check(struct ptrail_error *error);
PTRAIL_PRINTF(1) char *format(const char *pattern, ...);
void add_word(struct ptrail_texts *list, const char *word);
/* Child processes do not inherit it. */
void make_pipe(int ends[2]);
/* As one word of an LLDB command. */
const char *quote(const char *word);
/* The same for each word, after a space. */
const char *quote_all(struct ptrail_texts words);

/* installation.c */
/* `name` is "lldb" or "lldb-dap". It is the one that the plug-in was built for. */
const char *find_lldb_program(const char *name);
const char *plugin_load_command(void);
const char *load_command(const char *path);
/* The first words of a command line, to which more options and commands may be added. */
struct ptrail_texts lldb_with_plugin(void);
void add_lldb_command(struct ptrail_texts *lldb, const char *command);
/* A fork() whose child ends when this process does. */
pid_t fork_dependant(void);
_Noreturn void execute(struct ptrail_texts words);

/* batch.c: an LLDB that runs some commands out of sight. It is in a process group of its own, so
 * that Ctrl-C is the program's, and it ends with us. Its errors and warnings go to `messages`. */
pid_t start_batch(struct ptrail_texts commands, int messages);
/* A file in memory, which child processes inherit. */
int make_memory_file(void);
char *read_memory_file(int file);

/* report.c */
struct ptrail_run_outcome;
void report_failure(const struct ptrail_run_outcome *outcome, const char *messages);

/* command.c: the user's command, as the kernel would start it. */
struct command {
    struct ptrail_texts options; /* what came before it */
    const char *name;            /* as it was typed, less any folder */
    const char *program;         /* the executable file; for a script, its interpreter */
    struct ptrail_texts words;   /* its argv */
};

/* `words` are options, "--", and the command; with no options, "--" may be left out. */
struct command find_command(struct ptrail_texts words);
/* Looks where a shell would. Gives null if there is no such program. */
const char *search_path(const char *name);

#endif
