/* What `ptrail run` says about a failure. The story comes from the saved bundle, through the same
 * commands that the user can go on with. */
#include "base/text/writer.h"
#include "commands/run/exchange.h"
#include "launcher/launcher.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static void write_story(struct ptrail_writer *out, const struct ptrail_run_outcome *outcome) {
    int messages = make_memory_file(), stack = make_memory_file(), events = make_memory_file();
    struct ptrail_texts commands = {0};
    add_word(&commands, load_command(outcome->bundle));
    add_word(&commands, format("target select %zu", outcome->shown_process));
    add_word(&commands, format("thread trace backtrace --count 40 --file /proc/self/fd/%d", stack));
    add_word(&commands,
             format("thread trace search --unusual --count 5 --file /proc/self/fd/%d", events));
    waitpid(start_batch(commands, messages), NULL, 0);
    ptrail_write_text(out, "\nHow ");
    ptrail_write_name(out, outcome->shown_process ? outcome->shown_name : "it");
    ptrail_write_format(out, " got there:\n%s\nThe last unusual events:\n%s",
                        read_memory_file(stack), read_memory_file(events));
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

void report_failure(const struct ptrail_run_outcome *outcome, const char *messages) {
    struct ptrail_writer out = {0};
    ptrail_write_format(&out, "ptrail: %s.\n", outcome->reason);
    ptrail_write_lines(&out, messages);
    if (*outcome->bundle) {
        write_story(&out, outcome);
        ptrail_write_text(&out, "\nTo look further: ptrail open ");
        write_shell_word(&out, outcome->bundle);
        ptrail_write_char(&out, '\n');
    }
    const char *text = ptrail_writer_text(&out);
    fputs(text ? text : "ptrail: out of memory\n", stderr);
    ptrail_writer_deinit(&out);
}
