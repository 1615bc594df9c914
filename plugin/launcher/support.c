#include "base/text/quoting.h"
#include "base/text/text.h"
#include "base/text/writer.h"
#include "launcher/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ptrail_arena arena;

void die(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = ptrail_text_format_list(&arena, format, arguments);
    va_end(arguments);
    struct ptrail_writer escaped = {0};
    if (message)
        ptrail_write_lines(&escaped, message);
    message = message ? ptrail_writer_text(&escaped) : NULL;
    fprintf(stderr, "ptrail: %s\n", message ? message : "out of memory");
    exit(status);
}

void check(struct ptrail_error *error) {
    if (error)
        die(EXIT_OWN_FAILURE, "%s", ptrail_error_message(error));
}

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *text = ptrail_text_format_list(&arena, pattern, arguments);
    va_end(arguments);
    if (!text)
        die(EXIT_OWN_FAILURE, "out of memory");
    return text;
}

void add_word(struct ptrail_texts *list, const char *word) {
    check(ptrail_texts_add(list, word, &arena));
}

void make_pipe(int ends[2]) {
    if (pipe2(ends, O_CLOEXEC))
        die(EXIT_OWN_FAILURE, "cannot make a pipe: %s", strerror(errno));
}

const char *quote(const char *word) {
    if (strpbrk(word, "\n\r"))
        die(EXIT_OWN_FAILURE, "an LLDB command cannot hold a line break, as in '%s'", word);
    const char *quoted = ptrail_quote_word(&arena, word);
    if (!quoted)
        die(EXIT_OWN_FAILURE, "out of memory");
    return quoted;
}

const char *quote_all(struct ptrail_texts words) {
    struct ptrail_writer text = {0};
    for (size_t i = 0; i < words.count; i++)
        ptrail_write_format(&text, " %s", quote(words.items[i]));
    if (!ptrail_writer_text(&text))
        die(EXIT_OWN_FAILURE, "out of memory");
    const char *all = format("%s", ptrail_writer_text(&text));
    ptrail_writer_deinit(&text);
    return all;
}
