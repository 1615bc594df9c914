#include "commands/framework/command_line.h"

#include "support/check.h"

#include <string.h>

bool command_line_split(const char *text, struct command_line *line) {
    *line = (struct command_line){0};
    for (size_t index = 0; index < ptrail_command_count; index++)
        if (!strncmp(text, ptrail_commands[index].path, strlen(ptrail_commands[index].path)))
            line->command = &ptrail_commands[index];
    if (!line->command)
        return false;
    char *rest = ptrail_arena_copy_string(&line->arena, text + strlen(line->command->path));
    assert_non_null(rest);
    for (const char *word; (word = strtok_r(rest, " ", &rest));)
        assert_ok(ptrail_texts_add(&line->words, word, &line->arena));
    return true;
}
