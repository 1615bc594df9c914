#include "recording/symbol_table.h"

#include "base/text/text.h"
#include "recording/limits.h"

#include <stdlib.h>

#define BLANKS " \t"

enum { PAGE_BYTES = 4096, MOST_RIVALS = 3, MOST_SHOWN_BYTES = 200 };

struct entry {
    struct ptrail_symbol symbol;
    const char *module; /* in kallsyms; empty for the kernel itself */
    char type;
};

struct parser {
    struct ptrail_arena *arena;
    PTRAIL_ARRAY(struct entry) entries;
    PTRAIL_ARRAY(struct ptrail_symbol) symbols;
};

struct ptrail_error *ptrail_symbols_read_text(struct ptrail_data *data, struct ptrail_arena *arena,
                                              char **text) {
    if (data->size > PTRAIL_MAX_NAMES_BYTES)
        return ptrail_fail("a file of names can have at most %d MiB", PTRAIL_MAX_NAMES_BYTES >> 20);
    if (!(*text = ptrail_arena_allocate(arena, data->size + 1)))
        return ptrail_out_of_memory();
    PTRAIL_TRY(ptrail_data_read(data, 0, data->size, *text));
    return strlen(*text) < data->size ? ptrail_fail("it is binary data or UTF-16, not UTF-8 text")
                                      : NULL;
}

/* Cuts off the next line, without the blanks around it. */
static char *take_line(char **text) {
    char *line = *text + strspn(*text, BLANKS), *end = line + strcspn(line, "\r\n");
    *text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    while (end > line && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return line;
}

/* Takes a number and the blanks after it. strtoull() alone would take a sign, and overflow. */
static bool take_hex(char **line, uint64_t *number) {
    char *digits = *line + (strncasecmp(*line, "0x", 2) ? 0 : 2);
    size_t length = strspn(digits, "0123456789abcdefABCDEF"), gap = strspn(digits + length, BLANKS);
    *number = strtoull(digits, NULL, 16);
    *line = digits + length + gap;
    return length && length <= 2 * sizeof *number && gap;
}

static bool parse_map_line(char *line, struct entry *entry) {
    uint64_t size;
    if (!take_hex(&line, &entry->symbol.start) || !take_hex(&line, &size))
        return false;
    entry->symbol.end = entry->symbol.start + size;
    entry->symbol.name = line;
    return entry->symbol.end >= size;
}

static bool parse_kallsyms_line(char *line, struct entry *entry) {
    if (!take_hex(&line, &entry->symbol.start) || !strspn(line + 1, BLANKS))
        return false;
    entry->type = *line++;
    line += strspn(line, BLANKS);
    entry->symbol.name = strsep(&line, BLANKS);
    entry->module = line ? line + strspn(line, BLANKS) : "";
    return true;
}

/* Names lie in the text in the order of their lines. */
static int compare_entries(const void *first, const void *second) {
    const struct ptrail_symbol *a = first, *b = second;
    return a->start != b->start ? PTRAIL_COMPARE(a->start, b->start)
                                : PTRAIL_COMPARE(a->name, b->name);
}

/* Of the functions that hold one address, those that end last, in the order of their ends. */
struct rivals {
    struct ptrail_symbol items[MOST_RIVALS + 1];
    size_t count;
};

static void drop_rival(struct rivals *rivals, size_t index) {
    memmove(rivals->items + index, rivals->items + index + 1,
            (--rivals->count - index) * sizeof *rivals->items);
}

static void add_rival(struct rivals *rivals, struct ptrail_symbol symbol) {
    for (size_t i = rivals->count; i--;)
        if (!strcmp(rivals->items[i].name, symbol.name)) {
            symbol.end = PTRAIL_MAX(symbol.end, rivals->items[i].end);
            symbol.name = rivals->items[i].name;
            drop_rival(rivals, i);
        }
    size_t place = rivals->count++;
    for (; place && rivals->items[place - 1].end > symbol.end; place--)
        rivals->items[place] = rivals->items[place - 1];
    rivals->items[place] = symbol;
    if (rivals->count > MOST_RIVALS)
        drop_rival(rivals, 0);
}

static const char *name_rivals(const struct rivals *rivals, struct ptrail_arena *arena) {
    const char *one = rivals->items[0].name;
    if (rivals->count == 1)
        return one;
    return ptrail_text_format(arena, "%.*s or %.*s%s", MOST_SHOWN_BYTES, one, MOST_SHOWN_BYTES,
                              rivals->items[1].name, rivals->count > 2 ? " or another" : "");
}

/* A line that repeats a name, or has no size, does not cut a function in two. */
static bool add_part(struct parser *parser, struct ptrail_symbol part) {
    size_t count = parser->symbols.count;
    struct ptrail_symbol *last = count ? &parser->symbols.items[count - 1] : NULL;
    if (!last || last->end != part.start || last->name != part.name)
        return PTRAIL_PUSH(&parser->symbols, part);
    last->end = part.end;
    return true;
}

/* Cuts the entries wherever one begins or ends inside another. */
static bool settle_map(struct parser *parser) {
    const struct entry *next = parser->entries.items, *last = next + parser->entries.count;
    struct rivals rivals = {0};
    for (uint64_t at = 0; next < last || rivals.count;) {
        if (!rivals.count)
            at = next->symbol.start;
        for (; next < last && next->symbol.start == at; next++)
            if (next->symbol.end > at)
                add_rival(&rivals, next->symbol);
        if (!rivals.count)
            continue;
        struct ptrail_symbol part = {
            at, PTRAIL_MIN(rivals.items[0].end, next < last ? next->symbol.start : UINT64_MAX),
            name_rivals(&rivals, parser->arena)};
        if (!part.name || !add_part(parser, part))
            return false;
        for (at = part.end; rivals.count && rivals.items[0].end == at;)
            drop_rival(&rivals, 0);
    }
    return true;
}

/* Among aliases, a strong and global name with few underscores is the one that people know. */
static long rank_alias(const struct entry *entry) {
    static const char function_types[] = "wWtT";
    const char *type = strchr(function_types, entry->type);
    long underscores = (long)PTRAIL_MIN(strspn(entry->symbol.name, "_"), 7);
    return type ? 8 * (type - function_types + 1) - underscores : 0;
}

/* kallsyms has no sizes. A function reaches to the next symbol, unless it ends its module. */
static bool settle_kallsyms(struct parser *parser) {
    const struct entry *next = parser->entries.items, *last = next + parser->entries.count;
    while (next < last) {
        const struct entry *best = next;
        for (; next < last && next->symbol.start == best->symbol.start; next++)
            if (rank_alias(next) > rank_alias(best))
                best = next;
        struct ptrail_symbol symbol = best->symbol;
        symbol.end = next < last ? next->symbol.start : UINT64_MAX;
        if ((next == last || strcmp(next->module, best->module) != 0) &&
            symbol.end - symbol.start > PAGE_BYTES)
            symbol.end = symbol.start + PAGE_BYTES;
        if (rank_alias(best) && symbol.start && symbol.start < symbol.end &&
            !PTRAIL_PUSH(&parser->symbols, symbol))
            return false;
    }
    return true;
}

static const struct ptrail_symbols *copy_table(const struct ptrail_symbol *items, size_t count,
                                               struct ptrail_arena *arena) {
    size_t size = count * sizeof *items;
    struct ptrail_symbols *table = ptrail_arena_allocate(arena, sizeof *table + size);
    if (table && count)
        *table = (struct ptrail_symbols){memcpy(table + 1, items, size), count};
    return table;
}

static struct ptrail_error *parse(char *text, struct ptrail_arena *arena,
                                  bool (*parse_line)(char *, struct entry *),
                                  bool (*settle)(struct parser *),
                                  struct ptrail_parsed_symbols *parsed) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct parser parser = {arena};
    *parsed = (struct ptrail_parsed_symbols){0};
    text += strncmp(text, byte_order_mark, 3) ? 0 : 3;
    bool fits = PTRAIL_RESERVE(&parser.entries, 1);
    for (size_t number = 1; fits && *text; number++) {
        char *line = take_line(&text);
        struct entry entry = {0};
        if (parse_line(line, &entry))
            fits = PTRAIL_PUSH(&parser.entries, entry);
        else if (*line && !parsed->bad_line_count++)
            parsed->first_bad_line = number;
    }
    if (fits)
        qsort(parser.entries.items, parser.entries.count, sizeof(struct entry), compare_entries);
    if (fits && settle(&parser))
        parsed->table = copy_table(parser.symbols.items, parser.symbols.count, arena);
    free(parser.entries.items);
    free(parser.symbols.items);
    return parsed->table ? NULL : ptrail_out_of_memory();
}

struct ptrail_error *ptrail_symbols_parse_map(char *text, struct ptrail_arena *arena,
                                              struct ptrail_parsed_symbols *parsed) {
    return parse(text, arena, parse_map_line, settle_map, parsed);
}

struct ptrail_error *ptrail_symbols_parse_kallsyms(char *text, struct ptrail_arena *arena,
                                                   struct ptrail_parsed_symbols *parsed) {
    return parse(text, arena, parse_kallsyms_line, settle_kallsyms, parsed);
}

const struct ptrail_symbols *ptrail_symbols_of_one(struct ptrail_symbol symbol,
                                                   struct ptrail_arena *arena) {
    symbol.name = ptrail_arena_copy_string(arena, symbol.name);
    return symbol.name ? copy_table(&symbol, 1, arena) : NULL;
}
