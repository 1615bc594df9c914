/* What `ptrail run` says about a failure. The story comes from the saved bundle, through the same
 * commands that the user can go on with. */
#include "base/text/signal_name.h"
#include "base/text/writer.h"
#include "commands/run/exchange.h"
#include "launcher/launcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const struct {
    const char *heading, *command;
} PARTS[] = {
    {"How it got there", "thread trace backtrace --count 40"},
    {"The last unusual events", "thread trace search --unusual --count 5"},
};

enum { PART_COUNT = sizeof PARTS / sizeof *PARTS };

static const char *describe_signal(int number) {
    return format("%s (%s)", ptrail_name_signal(number).text, strsignal(number));
}

static void write_reason(struct ptrail_writer *out, const char *name,
                         const struct ptrail_run_outcome *outcome) {
    ptrail_write_text(out, "ptrail: ");
    ptrail_write_name(out, name);
    if (outcome->has_timed_out)
        ptrail_write_text(out, " timed out");
    else if (outcome->signal)
        ptrail_write_format(out, " died of %s", describe_signal(outcome->signal));
    else
        ptrail_write_format(out, " exited with status %d", outcome->exit_status);
    if (outcome->runs > 1)
        ptrail_write_format(out, " in run %" PRIu64, outcome->runs);
    if (outcome->child_signal) {
        ptrail_write_text(out, ", and its child ");
        ptrail_write_name(out, outcome->child_name);
        ptrail_write_format(out, " (pid %" PRIu64 ") died of %s", outcome->child_pid,
                            describe_signal(outcome->child_signal));
    }
    ptrail_write_text(out, ".\n");
}

static void write_story(struct ptrail_writer *out, const char *bundle) {
    int messages = make_memory_file(), files[PART_COUNT];
    struct ptrail_texts commands = {0};
    add_word(&commands, load_command(bundle));
    for (size_t i = 0; i < PART_COUNT; i++) {
        files[i] = make_memory_file();
        add_word(&commands, format("%s --file /proc/self/fd/%d", PARTS[i].command, files[i]));
    }
    waitpid(start_batch(commands, messages), NULL, 0);
    for (size_t i = 0; i < PART_COUNT; i++)
        ptrail_write_format(out, "\n%s:\n%s", PARTS[i].heading, read_memory_file(files[i]));
    ptrail_write_lines(out, read_memory_file(messages));
}

static void write_shell_word(struct ptrail_writer *out, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./";
    const char *quote_mark = word[strspn(word, plain)] ? "'" : "";
    ptrail_write_text(out, quote_mark);
    for (char *rest = format("%s", word); rest;) {
        ptrail_write_name(out, strsep(&rest, "'"));
        ptrail_write_text(out, rest ? "'\\''" : quote_mark);
    }
}

void report_failure(const char *name, const struct ptrail_run_outcome *outcome,
                    const char *messages) {
    struct ptrail_writer out = {0};
    write_reason(&out, name, outcome);
    ptrail_write_lines(&out, messages);
    if (*outcome->bundle) {
        write_story(&out, outcome->bundle);
        ptrail_write_text(&out, "\nTo look further: ptrail open ");
        write_shell_word(&out, outcome->bundle);
        ptrail_write_char(&out, '\n');
    }
    const char *text = ptrail_writer_text(&out);
    fputs(text ? text : "ptrail: out of memory\n", stderr);
    ptrail_writer_deinit(&out);
}
