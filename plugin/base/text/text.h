/* Strings and paths, made in an arena. Those that give a string give null if memory runs out. */
#ifndef PTRAIL_BASE_TEXT_TEXT_H
#define PTRAIL_BASE_TEXT_TEXT_H

#include "base/arena.h"
#include "base/error.h"

#include <stdarg.h>

struct ptrail_texts {
    const char **items;
    size_t count;
};

PTRAIL_PRINTF(2) char *ptrail_text_format(struct ptrail_arena *arena, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *
ptrail_text_format_list(struct ptrail_arena *arena, const char *format, va_list arguments);

/* Continues `hash` over `text`, which may be null. */
uint64_t ptrail_text_hash(uint64_t hash, const char *text);
/* Null equals only null. */
bool ptrail_text_equal(const char *a, const char *b);
/* Writes 2 * `size` lower-case digits and a NUL. */
void ptrail_text_hex(const uint8_t *bytes, size_t size, char *out);

/* Expands a leading `~`, and puts `folder`, unless it is null, before a relative path. */
char *ptrail_path_resolve(struct ptrail_arena *arena, const char *folder, const char *path);

#endif
