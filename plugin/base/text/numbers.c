#include "base/text/numbers.h"

#include <string.h>

static char to_lower(char character) {
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

/* Gives the text after the digits, or null if there are none or they overflow. */
static const char *parse_digits(const char *text, unsigned base, uint64_t *value) {
    static const char digits[] = "0123456789abcdef";
    const char *next = text, *digit;
    for (*value = 0; (digit = memchr(digits, to_lower(*next), base)); next++)
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit - digits, value))
            return NULL;
    return next == text ? NULL : next;
}

bool ptrail_parse_number(const char *text, uint64_t *value) {
    unsigned base = 10;
    if (text[0] == '0' && text[1]) {
        char letter = to_lower(text[1]);
        base = letter == 'x' ? 16 : letter == 'b' ? 2 : 8;
        text += strchr("xbo", letter) ? 2 : 1;
    }
    const char *rest = parse_digits(text, base, value);
    return rest && !*rest;
}

bool ptrail_parse_size(const char *text, uint64_t *bytes) {
    static const char prefixes[] = "kmg";
    const char *unit = parse_digits(text, 10, bytes);
    if (!unit)
        return false;
    unit += strspn(unit, " ");
    const char *prefix = memchr(prefixes, to_lower(*unit), sizeof prefixes - 1);
    if (prefix)
        unit += to_lower(unit[1]) == 'i' && unit[2] ? 2 : 1;
    if (to_lower(*unit) == 'b')
        unit++;
    uint64_t factor = prefix ? UINT64_C(1024) << (10 * (prefix - prefixes)) : 1;
    return !*unit && !__builtin_mul_overflow(*bytes, factor, bytes);
}
