/* An input is a command line. Each of its words is also tried as the value of every setting. */
#include "support/fuzz/fuzz.h"

#include "base/text/numbers.h"
#include "commands/framework/command_line.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fuzz_prepare(void) {
    static const char *const values[] = {"0x1f", "18446744073709551615", "4KiB", "~/a", "auto"};
    for (size_t index = 0; index < ptrail_command_count; index++) {
        const struct ptrail_command *command = &ptrail_commands[index];
        for (size_t row = 0; row < command->options.count; row++) {
            const struct ptrail_option *option = &command->options.items[row];
            const char *value = values[(index + row) % (sizeof values / sizeof *values)];
            char seed[256];
            snprintf(seed, sizeof seed, "%s --%s %s -%c%s -- all", command->path, option->name,
                     value, option->letter ? option->letter : '-', value);
            fuzz_add_seed(seed, strlen(seed));
        }
    }
}

/* What we take for a number, the C library takes for the same one, if it knows the prefix. */
static void check_number(const char *word) {
    uint64_t value;
    if (!ptrail_parse_number(word, &value) || (word[0] == '0' && strpbrk(word, "bBoO")))
        return;
    char *end;
    errno = 0;
    if (strtoull(word, &end, 0) != value || *end || errno)
        abort();
}

static void try_line(struct command_line *line) {
    const struct ptrail_option_table *table = &line->command->options;
    void *values = malloc(table->values_size);
    struct ptrail_texts arguments;
    struct ptrail_error *error =
        ptrail_options_parse(table, line->words, &line->arena, values, &arguments);
    if (error ? !*ptrail_error_message(error) : arguments.count > line->words.count)
        abort();
    ptrail_error_destroy(error);
    free(values);

    for (size_t index = 0; index < line->words.count; index++) {
        const char *word = line->words.items[index];
        check_number(word);
        ptrail_option_awaiting_value(table, word);
        struct ptrail_settings settings;
        for (size_t row = 0; row < ptrail_setting_table.count; row++)
            ptrail_error_destroy(
                ptrail_option_set(&ptrail_setting_table.items[row], word, &line->arena, &settings));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = strndup((const char *)bytes, size);
    struct command_line line;
    if (text && command_line_split(text, &line)) {
        try_line(&line);
        ptrail_arena_deinit(&line.arena);
    }
    free(text);
    return 0;
}
