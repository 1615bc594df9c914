#include "commands/framework/options.h"

#include "base/text/numbers.h"
#include "base/text/text.h"

#include <string.h>

void ptrail_options_reset(const struct ptrail_option_table *table, void *values) {
    memset(values, 0, table->values_size);
    for (size_t index = 0; index < table->count; index++) {
        const struct ptrail_option *option = &table->items[index];
        if (option->initial)
            memcpy((char *)values + option->offset, &option->initial, sizeof option->initial);
    }
}

/* A list's capacity is its count rounded up to a power of 2. Gives null if memory runs out. */
static void *make_room(struct ptrail_arena *arena, void *items, size_t count, size_t item_size) {
    if (count & (count - 1))
        return items;
    void *grown = ptrail_arena_allocate(arena, (count ? 2 * count : 1) * item_size);
    return grown && count ? memcpy(grown, items, count * item_size) : grown;
}

struct ptrail_error *ptrail_texts_add(struct ptrail_texts *list, const char *text,
                                      struct ptrail_arena *arena) {
    if (!(list->items = make_room(arena, list->items, list->count, sizeof *list->items)))
        return ptrail_out_of_memory();
    list->items[list->count++] = text;
    return NULL;
}

static struct ptrail_error *set_number(uint64_t *member, const char *text) {
    uint64_t value;
    if (!ptrail_parse_number(text, &value))
        return ptrail_fail("invalid integer value for option '%s'", text);
    *member = value;
    return NULL;
}

static struct ptrail_error *add_number(struct ptrail_numbers *list, const char *text,
                                       struct ptrail_arena *arena) {
    if (!(list->items = make_room(arena, list->items, list->count, sizeof *list->items)))
        return ptrail_out_of_memory();
    return set_number(&list->items[list->count++], text);
}

static struct ptrail_error *set_choice(uint64_t *member, const char *const *choices,
                                       const char *text) {
    size_t count = 0;
    for (; choices[count]; count++) {
        if (!strcmp(choices[count], text)) {
            *member = count;
            return NULL;
        }
    }
    struct ptrail_error *error = ptrail_fail("%s", choices[--count]);
    while (count)
        error = ptrail_error_prefix(error, "%s, ", choices[--count]);
    return ptrail_error_prefix(error, "invalid enumeration value '%s', valid values are: ", text);
}

struct ptrail_error *ptrail_option_set(const struct ptrail_option *option, const char *text,
                                       struct ptrail_arena *arena, void *values) {
    void *member = (char *)values + option->offset;
    if (option->flag_offset != PTRAIL_NO_FLAG)
        *(bool *)((char *)values + option->flag_offset) = true;
    switch (option->type) {
    case PTRAIL_OPTION_FLAG:
        *(bool *)member = true;
        break;
    case PTRAIL_OPTION_UNLIMITED:
        *(uint64_t *)member = UINT64_MAX;
        break;
    case PTRAIL_OPTION_NUMBER:
        return set_number(member, text);
    case PTRAIL_OPTION_SIZE:
        if (!ptrail_parse_size(text, member))
            return ptrail_fail("invalid bytes expression for '%s'", text);
        break;
    case PTRAIL_OPTION_CHOICE:
        return set_choice(member, option->choices, text);
    case PTRAIL_OPTION_TEXT:
        *(const char **)member = text;
        break;
    case PTRAIL_OPTION_PATH:
        if (!(*(const char **)member = ptrail_path_resolve(arena, NULL, text)))
            return ptrail_out_of_memory();
        break;
    case PTRAIL_OPTION_TEXTS:
        return ptrail_texts_add(member, text, arena);
    case PTRAIL_OPTION_NUMBERS:
        return add_number(member, text, arena);
    }
    return NULL;
}

static const struct ptrail_option *find_letter(const struct ptrail_option_table *table,
                                               char letter) {
    for (size_t index = 0; index < table->count; index++)
        if (table->items[index].letter == letter)
            return &table->items[index];
    return NULL;
}

/* The option that `name`, up to any "=", spells out or alone begins. */
static const struct ptrail_option *find_name(const struct ptrail_option_table *table,
                                             const char *name) {
    size_t length = strcspn(name, "="), matches = 0;
    const struct ptrail_option *found = NULL;
    for (size_t index = 0; length && index < table->count; index++) {
        if (strncmp(table->items[index].name, name, length) != 0)
            continue;
        found = &table->items[index];
        if (!found->name[length])
            return found;
        matches++;
    }
    return matches == 1 ? found : NULL;
}

/* The long option that a word stands for. As in LLDB, one dash will do, unless the rest is the
 * letter of an option. */
static const struct ptrail_option *find_long(const struct ptrail_option_table *table,
                                             const char *word) {
    if (word[1] == '-')
        return find_name(table, word + 2);
    return word[2] || !find_letter(table, word[1]) ? find_name(table, word + 1) : NULL;
}

static bool is_option(const char *word) {
    return word[0] == '-' && word[1];
}

struct parser {
    const struct ptrail_option_table *table;
    struct ptrail_texts words;
    size_t next;
    struct ptrail_arena *arena;
    void *values;
};

/* `attached` is the value that the option's own word holds, or null. */
static struct ptrail_error *apply(struct parser *parser, const struct ptrail_option *option,
                                  const char *attached) {
    if (!ptrail_option_takes_value(option)) {
        if (attached)
            return ptrail_fail("option '--%s' takes no argument", option->name);
    } else if (!attached) {
        if (parser->next == parser->words.count)
            return ptrail_fail("last option requires an argument");
        attached = parser->words.items[parser->next++];
    }
    return ptrail_option_set(option, attached, parser->arena, parser->values);
}

static struct ptrail_error *parse_option(struct parser *parser, const char *word) {
    const struct ptrail_option *option = find_long(parser->table, word);
    if (option) {
        const char *equals = strchr(word, '=');
        return apply(parser, option, equals ? equals + 1 : NULL);
    }
    for (const char *letter = word + 1; *letter; letter++) {
        if (!(option = find_letter(parser->table, *letter)))
            return ptrail_fail("unknown or ambiguous option '%s'", word);
        if (ptrail_option_takes_value(option))
            return apply(parser, option, letter[1] ? letter + 1 : NULL);
        PTRAIL_TRY(apply(parser, option, NULL));
    }
    return NULL;
}

struct ptrail_error *ptrail_options_parse(const struct ptrail_option_table *table,
                                          struct ptrail_texts words, struct ptrail_arena *arena,
                                          void *values, struct ptrail_texts *arguments) {
    struct parser parser = {table, words, 0, arena, values};
    ptrail_options_reset(table, values);
    *arguments = (struct ptrail_texts){0};
    for (bool options_ended = false; parser.next < words.count;) {
        const char *word = words.items[parser.next++];
        if (options_ended || !is_option(word))
            PTRAIL_TRY(ptrail_texts_add(arguments, word, arena));
        else if (!strcmp(word, "--"))
            options_ended = true;
        else
            PTRAIL_TRY(parse_option(&parser, word));
    }
    return NULL;
}

const struct ptrail_option *ptrail_option_awaiting_value(const struct ptrail_option_table *table,
                                                         const char *word) {
    if (!is_option(word) || strchr(word, '='))
        return NULL;
    const struct ptrail_option *option = find_long(table, word);
    if (!option)
        option = find_letter(table, word[strlen(word) - 1]);
    return option && ptrail_option_takes_value(option) ? option : NULL;
}
