#include "base/text/quoting.h"

#include <string.h>

/* LLDB lets a backtick be escaped only outside quotes. */
static const char BACKTICK[] = "\"\\`\"";

const char *ptrail_quote_word(struct ptrail_arena *arena, const char *word) {
    if (*word && !strpbrk(word, " \t\n\r\"'`\\"))
        return word;
    char *text = ptrail_arena_allocate(arena, strlen(word) * strlen(BACKTICK) + sizeof "\"\"");
    if (!text)
        return NULL;
    char *end = stpcpy(text, "\"");
    for (; *word; word++) {
        if (*word == '`') {
            end = stpcpy(end, BACKTICK);
            continue;
        }
        if (*word == '"' || *word == '\\')
            *end++ = '\\';
        *end++ = *word;
    }
    *end = '"';
    return text;
}
