/* From a description's text to its root field. json-c allows trailing commas. */
#include "recording/bundle/field.h"

#include "base/array.h"
#include "recording/limits.h"

#include <json.h>
#include <stdlib.h>
#include <string.h>

/* An object costs json-c about 800 bytes, so size alone does not bound memory. Punctuation inside
 * strings is counted too, which the limits leave room for. */
struct ptrail_error *ptrail_description_check_size(const char *text, size_t size) {
    if (size > PTRAIL_MAX_DESCRIPTION_BYTES)
        return ptrail_fail("a description can have at most %d MiB",
                           PTRAIL_MAX_DESCRIPTION_BYTES >> 20);
    size_t objects = 0, values = 0;
    for (size_t i = 0; i < size; i++) {
        objects += text[i] == '{' || text[i] == '[';
        values += text[i] == ',';
    }
    if (objects > PTRAIL_MAX_DESCRIPTION_OBJECTS || values > PTRAIL_MAX_DESCRIPTION_VALUES)
        return ptrail_fail("a description can have at most %d objects and arrays, and %d values",
                           PTRAIL_MAX_DESCRIPTION_OBJECTS, PTRAIL_MAX_DESCRIPTION_VALUES);
    return NULL;
}

static struct ptrail_error *fail_at(const char *text, size_t offset, const char *reason) {
    enum { SHOWN_BYTES = 20 };
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < offset; i++)
        if (text[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    bool is_hex = offset && text[offset - 1] == '0' && (text[offset] | ' ') == 'x';
    int shown = (int)PTRAIL_MIN(strcspn(text + offset, "\r\n"), SHOWN_BYTES);
    return ptrail_fail("[%zu:%zu, byte=%zu]: %s%s%.*s", line, offset - line_start + 1, offset,
                       is_hex ? "a hex number must stand in quotes" : reason, shown ? ", at: " : "",
                       shown, text + offset);
}

static char *skip_string(char *text) {
    char quote = *text++;
    while (*text && *text != quote)
        text += *text == '\\' && text[1] ? 2 : 1;
    return text + (*text == quote);
}

/* json-c misses the end of a comment that closes with two stars, and then drops the keys up to the
 * next one. Line breaks stay, so that errors name the right line. */
static struct ptrail_error *blank_comments(char *text) {
    for (char *next = text; *(next += strcspn(next, "\"'/"));) {
        char *end = next + 1;
        if (*next != '/') {
            end = skip_string(next);
        } else if (next[1] == '/') {
            end = next + strcspn(next, "\r\n");
            memset(next, ' ', (size_t)(end - next));
        } else if (next[1] == '*') {
            if (!(end = strstr(next + 2, "*/")))
                return fail_at(text, (size_t)(next - text), "this comment has no end");
            for (end += 2; next < end; next++)
                *next = *next == '\n' ? '\n' : ' ';
        }
        next = end;
    }
    return NULL;
}

static struct ptrail_error *parse(struct json_tokener *tokener, char *text, size_t size,
                                  struct json_object **value) {
    if (strlen(text) < size)
        return ptrail_fail("found binary data or UTF-16 instead of UTF-8 text or perf data");
    PTRAIL_TRY(blank_comments(text));
    PTRAIL_TRY(ptrail_description_check_size(text, size));
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t start = strncmp(text, byte_order_mark, 3) ? 0 : 3;
    *value = json_tokener_parse_ex(tokener, text + start, (int)(size + 1 - start));
    size_t end = start + json_tokener_get_parse_end(tokener);
    enum json_tokener_error status = json_tokener_get_error(tokener);
    if (status == json_tokener_error_depth)
        return ptrail_fail("a description can nest at most %d deep", PTRAIL_MAX_DESCRIPTION_DEPTH);
    if (status != json_tokener_success)
        return fail_at(text, end < size ? end : size, json_tokener_error_desc(status));
    return end < size ? fail_at(text, end, "text after the end of the description") : NULL;
}

struct ptrail_error *ptrail_description_parse(const char *text, size_t size, const char *file,
                                              struct ptrail_field *root) {
    struct json_tokener *tokener = json_tokener_new_ex(PTRAIL_MAX_DESCRIPTION_DEPTH);
    if (!tokener)
        return ptrail_out_of_memory();
    struct json_object *value = NULL;
    char *copy = strndup(text, size);
    struct ptrail_error *error = copy ? parse(tokener, copy, size, &value) : ptrail_out_of_memory();
    free(copy);
    json_tokener_free(tokener);
    if (error) {
        json_object_put(value);
        return ptrail_error_prefix(error, "%s: ", file);
    }
    *root = (struct ptrail_field){.value = value, .key = file};
    return NULL;
}
