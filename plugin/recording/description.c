/* From a description's text to its root field. json-c allows comments and trailing commas. */
#include "recording/field.h"

#include "base/array.h"
#include "recording/limits.h"

#include <json.h>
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

static struct ptrail_error *parse(struct json_tokener *tokener, const char *text, size_t size,
                                  struct json_object **value) {
    PTRAIL_TRY(ptrail_description_check_size(text, size));
    if (memchr(text, '\0', size))
        return ptrail_fail("found binary data or UTF-16 instead of UTF-8 text or perf data");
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
    struct ptrail_error *error = parse(tokener, text, size, &value);
    json_tokener_free(tokener);
    if (error) {
        json_object_put(value);
        return ptrail_error_prefix(error, "%s: ", file);
    }
    *root = (struct ptrail_field){.value = value, .key = file};
    return NULL;
}
