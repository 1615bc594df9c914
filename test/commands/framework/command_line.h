/* Command lines for tests that run no debugger. Words end at spaces; there is no quoting. */
#ifndef PTRAIL_TEST_COMMAND_LINE_H
#define PTRAIL_TEST_COMMAND_LINE_H

#include "commands/framework/command.h"

struct command_line {
    const struct ptrail_command *command;
    struct ptrail_texts words; /* after the command's name */
    struct ptrail_arena arena; /* holds the words; the caller ends it */
};

/* Gives false, with nothing to end, unless `text` begins with a command's whole name. */
bool command_line_split(const char *text, struct command_line *line);

#endif
