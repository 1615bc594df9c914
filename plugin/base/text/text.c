#include "base/text/text.h"

#include "base/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *ptrail_text_format_list(struct ptrail_arena *arena, const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return NULL;
    char *copy = ptrail_arena_copy_string(arena, text);
    free(text);
    return copy;
}

char *ptrail_text_format(struct ptrail_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = ptrail_text_format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

uint64_t ptrail_text_hash(uint64_t hash, const char *text) {
    for (; text && *text; text++)
        hash = ptrail_hash(hash ^ (uint8_t)*text);
    return ptrail_hash(hash + 1);
}

bool ptrail_text_equal(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

void ptrail_text_hex(const uint8_t *bytes, size_t size, char *out) {
    *out = '\0';
    for (size_t i = 0; i < size; i++)
        snprintf(out + 2 * i, 3, "%02x", bytes[i]);
}

char *ptrail_path_resolve(struct ptrail_arena *arena, const char *folder, const char *path) {
    const char *home = getenv("HOME");
    if (home && path[0] == '~' && (!path[1] || path[1] == '/'))
        return ptrail_text_format(arena, "%s%s", home, path + 1);
    if (!folder || path[0] == '/')
        return ptrail_arena_copy_string(arena, path);
    return ptrail_text_format(arena, "%s/%s", folder, path);
}
