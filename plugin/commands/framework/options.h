/* Parses options, as LLDB spells them, into the structs that tablegen/ generates. */
#ifndef PTRAIL_COMMANDS_FRAMEWORK_OPTIONS_H
#define PTRAIL_COMMANDS_FRAMEWORK_OPTIONS_H

#include "base/text/text.h"

/* tablegen/schema.td says what each type accepts and stores. */
enum ptrail_option_type {
    PTRAIL_OPTION_FLAG,
    PTRAIL_OPTION_UNLIMITED,
    /* The rest take a value. */
    PTRAIL_OPTION_NUMBER,
    PTRAIL_OPTION_SIZE,
    PTRAIL_OPTION_CHOICE,
    PTRAIL_OPTION_TEXT,
    PTRAIL_OPTION_PATH,
    PTRAIL_OPTION_TEXTS,
    PTRAIL_OPTION_NUMBERS,
};

/* What Tab offers for an option's value, or for a command's arguments. */
enum ptrail_completion {
    PTRAIL_COMPLETE_NOTHING,
    PTRAIL_COMPLETE_PATH,
    PTRAIL_COMPLETE_THREAD,
    PTRAIL_COMPLETE_FUNCTION,
    PTRAIL_COMPLETE_SOURCE,
    PTRAIL_COMPLETE_MODULE,
};

struct ptrail_error *ptrail_texts_add(struct ptrail_texts *list, const char *text,
                                      struct ptrail_arena *arena);

struct ptrail_numbers {
    uint64_t *items;
    size_t count;
};

#define PTRAIL_NO_FLAG SIZE_MAX

struct ptrail_option {
    enum ptrail_option_type type;
    char letter; /* 0 if it has none */
    const char *name, *help;
    size_t offset;      /* of its member in the struct of values */
    size_t flag_offset; /* of a bool that giving the option sets too, or PTRAIL_NO_FLAG */
    uint64_t initial;
    const char *const *choices; /* ends with null */
    enum ptrail_completion completion;
};

struct ptrail_option_table {
    const struct ptrail_option *items;
    size_t count;
    size_t values_size;
};

static inline bool ptrail_option_takes_value(const struct ptrail_option *option) {
    return option->type >= PTRAIL_OPTION_NUMBER;
}

/* Gives every member of `values` its default. */
void ptrail_options_reset(const struct ptrail_option_table *table, void *values);

/* `text` is ignored by options that take no value. What is stored points into it or `arena`. */
struct ptrail_error *ptrail_option_set(const struct ptrail_option *option, const char *text,
                                       struct ptrail_arena *arena, void *values);

/* Options may stand anywhere among `words` before a "--"; the other words become `arguments`. */
struct ptrail_error *ptrail_options_parse(const struct ptrail_option_table *table,
                                          struct ptrail_texts words, struct ptrail_arena *arena,
                                          void *values, struct ptrail_texts *arguments);

/* The option whose value comes after `word`, or null. */
const struct ptrail_option *ptrail_option_awaiting_value(const struct ptrail_option_table *table,
                                                         const char *word);

#endif
