#include "symbols/names.h"

#include "base/array.h"
#include "base/text/writer.h"

#include <stdlib.h>

enum { HASH_DIGITS = 16, LONGEST_SHOWN_ARGUMENTS = 20 };

static const char HEX_DIGITS[] = "0123456789abcdef";

static bool is_word_character(char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') || character == '_' || character & 0x80;
}

static bool begins_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *find_rust_hash(const char *text) {
    for (const char *hash = text; (hash = strstr(hash, "::h")); hash++) {
        const char *digits = hash + strlen("::h");
        if (strspn(digits, HEX_DIGITS) == HASH_DIGITS && !is_word_character(digits[HASH_DIGITS]))
            return hash;
    }
    return NULL;
}

/* Gives the length of the escape at `text`, or 0 if there is none. */
static size_t read_rust_escape(const char *text, char *character) {
    static const char escapes[][6] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                      ">$GT$", "($LP$", ")$RP$", ",$C$"};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(escapes); i++)
        if (begins_with(text, escapes[i] + 1)) {
            *character = escapes[i][0];
            return strlen(escapes[i] + 1);
        }
    if (!begins_with(text, "$u") || strspn(text + 2, HEX_DIGITS) != 2 || text[4] != '$')
        return 0;
    long code = strtol(text + 2, NULL, 16);
    if (code < ' ' || code > '~')
        return 0;
    *character = (char)code;
    return strlen("$u20$");
}

const char *ptrail_name_finish_rust(struct ptrail_arena *arena, const char *text) {
    const char *hash = find_rust_hash(text);
    if (!hash)
        return text;
    char *finished = ptrail_arena_allocate(arena, strlen(text) + 1), *out = finished;
    if (!finished)
        return NULL;
    for (const char *next = text; next < hash;) {
        size_t length = read_rust_escape(next, out);
        if (length) {
            next += length;
            out++;
        } else if (begins_with(next, "..")) {
            next += 2;
            out = stpcpy(out, "::");
        } else if (begins_with(next, "_$") && (next == text || next[-1] == ':')) {
            next++; /* an identifier cannot begin with an escape, so it was given this */
        } else {
            *out++ = *next++;
        }
    }
    stpcpy(out, hash + strlen("::h") + HASH_DIGITS);
    return finished;
}

/* The length of "operator<<" and the like, whose brackets open nothing; else 0. */
static size_t operator_length(const char *name, const char *text) {
    if (!begins_with(text, "operator") || (text > name && is_word_character(text[-1])))
        return 0;
    size_t length = strlen("operator");
    return length + (begins_with(text + length, "()") ? 2 : strspn(text + length, "<>=-"));
}

/* Past the bracket that closes the one at `text`, or the end of the name if none does. */
static const char *skip_brackets(const char *name, const char *text) {
    char open = *text, close = (char)(open == '<' ? '>' : open == '(' ? ')' : '}');
    for (size_t depth = 0; *text;) {
        size_t plain = begins_with(text, "->") ? 2 : operator_length(name, text);
        depth += (size_t)((*text == open) - (*text == close));
        text += plain ? plain : 1;
        if (!depth)
            break;
    }
    return text;
}

/* Rust has "f::<T>", but also "<T as Trait>::f" and "m::<impl T>::f", which are no arguments. */
static bool opens_arguments(const char *name, const char *text) {
    return *text == '<' && text > name && !begins_with(text, "<impl ") &&
           (is_word_character(text[-1]) || text[-1] == ']' || text[-1] == ':');
}

void ptrail_write_short_name(struct ptrail_writer *out, const char *name) {
    if (!strchr(name, '<')) {
        ptrail_write_name(out, name);
        return;
    }
    struct ptrail_writer shortened = {0};
    for (const char *text = name, *end; *text; text = end) {
        end = opens_arguments(name, text) ? skip_brackets(name, text)
                                          : text + PTRAIL_MAX(operator_length(name, text), 1);
        if (*text == '<' && end[-1] == '>' && end - text > LONGEST_SHOWN_ARGUMENTS)
            ptrail_write_text(&shortened, "<...>");
        else
            ptrail_write(&shortened, text, (size_t)(end - text));
    }
    const char *text = ptrail_writer_text(&shortened);
    ptrail_write_name(out, text ? text : name);
    ptrail_writer_deinit(&shortened);
}

const char *ptrail_name_without_result(const char *name) {
    const char *start = name;
    for (const char *text = name; *text && *text != '(' && !operator_length(name, text);) {
        start = *text == ' ' ? text + 1 : start;
        text = *text == '<' ? skip_brackets(name, text) : text + 1;
    }
    return start;
}

const char *ptrail_name_base(const char *name, size_t *length) {
    const char *base = name;
    *length = 0;
    for (const char *text = name; *text;) {
        const char *word = text;
        if (*text == '(' && text > name && text[-1] != ':' && text[-1] != ' ' && text[-1] != '.' &&
            !begins_with(skip_brackets(name, text), "::"))
            break; /* the parameters */
        if (*text == '<' || *text == '(' || *text == '{')
            text = skip_brackets(name, text);
        else if (operator_length(name, text))
            text += operator_length(name, text);
        else if (!is_word_character(*text++))
            continue;
        while (is_word_character(*word) && is_word_character(*text))
            text++;
        if (is_word_character(*word)) {
            base = word;
            *length = (size_t)(text - word);
        }
    }
    return base;
}

static bool answers_from(const char *name, const char *text, const char *typed) {
    while (*typed) {
        text += begins_with(text, "::<") && !begins_with(typed, "::<") ? strlen("::") : 0;
        if (opens_arguments(name, text) && (*typed != '<' || begins_with(typed, "<...>"))) {
            text = skip_brackets(name, text);
            typed += *typed == '<' ? strlen("<...>") : 0;
        } else if (*text++ != *typed++) {
            return false;
        }
    }
    text += begins_with(text, "::<") ? strlen("::") : 0;
    text = opens_arguments(name, text) ? skip_brackets(name, text) : text;
    return !*text || *text == ' ' ||
           (*text == '(' && !begins_with(skip_brackets(name, text), "::"));
}

bool ptrail_name_answers_to(const char *name, const char *typed) {
    for (const char *text = name; *text;) {
        if ((text == name || text[-1] == ':' || text[-1] == ' ') && answers_from(name, text, typed))
            return true;
        text = *text == '<' || *text == '(' ? skip_brackets(name, text)
                                            : text + PTRAIL_MAX(operator_length(name, text), 1);
    }
    return false;
}

bool ptrail_listed_name_answers_to(const char *name, const char *typed) {
    const char *path = strchrnul(name, '/');
    for (const char *text = name; *typed && (text = strstr(text, typed)) && text <= path; text++)
        if ((text == name || strchr(" :.*~^+", text[-1])) && strchr(" :(", text[strlen(typed)]))
            return true;
    return false;
}
