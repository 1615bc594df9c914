#include "recording/bundle/field.h"

#include <errno.h>
#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 160, SHOWN_BYTES = 60 };

struct ptrail_field ptrail_field_member(const struct ptrail_field *object, const char *key) {
    return (struct ptrail_field){json_object_object_get(object->value, key), object, key, 0};
}

struct ptrail_field ptrail_field_element(const struct ptrail_field *array, size_t index) {
    return (struct ptrail_field){json_object_array_get_idx(array->value, index), array, NULL,
                                 index};
}

/* Gives the file's name. */
static const char *write_path(const struct ptrail_field *field, char path[PATH_BYTES]) {
    if (!field->parent) {
        snprintf(path, PATH_BYTES, "traceBundle");
        return field->key;
    }
    const char *file = write_path(field->parent, path);
    size_t length = strlen(path);
    if (field->key)
        snprintf(path + length, PATH_BYTES - length, ".%s", field->key);
    else
        snprintf(path + length, PATH_BYTES - length, "[%zu]", field->index);
    return file;
}

struct ptrail_error *ptrail_field_blame(const struct ptrail_field *field,
                                        struct ptrail_error *cause) {
    if (!cause || cause == ptrail_out_of_memory() || cause == ptrail_interrupted())
        return cause;
    char path[PATH_BYTES];
    const char *file = write_path(field, path);
    struct ptrail_error *error = ptrail_fail("%s %s %s in %s", ptrail_error_message(cause),
                                             field->parent ? "at" : "when parsing", path, file);
    ptrail_error_destroy(cause);
    return error;
}

struct ptrail_error *ptrail_field_reject(const struct ptrail_field *field, const char *reason) {
    char path[PATH_BYTES];
    const char *file = write_path(field, path);
    const char *preposition = field->parent ? "at" : "when parsing";
    if (!field->value && field->parent && field->key)
        return ptrail_fail("missing value at %s in %s", path, file);
    const char *found =
        json_object_to_json_string_ext(field->value, JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!found)
        return ptrail_out_of_memory();
    return ptrail_fail("%s %s %s in %s, found %.*s%s", reason, preposition, path, file, SHOWN_BYTES,
                       found, strlen(found) > SHOWN_BYTES ? "..." : "");
}

struct ptrail_error *ptrail_field_object(const struct ptrail_field *field) {
    if (!json_object_is_type(field->value, json_type_object))
        return ptrail_field_reject(field, "expected object");
    return NULL;
}

struct ptrail_error *ptrail_field_array(const struct ptrail_field *field, size_t limit,
                                        size_t *count) {
    if (!json_object_is_type(field->value, json_type_array))
        return ptrail_field_reject(field, "expected array");
    *count = json_object_array_length(field->value);
    if (*count > limit)
        return ptrail_field_blame(field, ptrail_fail("more than %zu entries", limit));
    return NULL;
}

struct ptrail_error *ptrail_field_optional_array(const struct ptrail_field *field, size_t limit,
                                                 size_t *count) {
    *count = 0;
    return field->value ? ptrail_field_array(field, limit, count) : NULL;
}

struct ptrail_error *ptrail_field_string(const struct ptrail_field *field, const char **text) {
    if (!json_object_is_type(field->value, json_type_string))
        return ptrail_field_reject(field, "expected string");
    *text = json_object_get_string(field->value);
    if (strlen(*text) != (size_t)json_object_get_string_len(field->value))
        return ptrail_field_reject(field, "expected string with no NUL");
    return NULL;
}

static bool parse_number(const char *text, bool has_octal, uint64_t *number) {
    text += strspn(text, " \t");
    int base = has_octal && text[0] == '0' ? 8 : 10;
    if (text[0] == '0' && text[1] && strchr("xXbB", text[1])) {
        base = strchr("xX", text[1]) ? 16 : 2;
        text += 2;
    }
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return length && !errno && end == text + length && !end[strspn(end, " \t")];
}

static bool convert_number(struct json_object *value, bool has_octal, uint64_t *number) {
    switch (json_object_get_type(value)) {
    case json_type_int:
        /* json-c turns any larger number into the largest, which must thus be given as a string. */
        *number = json_object_get_uint64(value);
        return json_object_get_int64(value) >= 0 && *number != UINT64_MAX;
    case json_type_double: {
        double real = json_object_get_double(value);
        *number = real >= 0 && real < 0x1p53 ? (uint64_t)real : 0;
        return (double)*number == real;
    }
    case json_type_string:
        return parse_number(json_object_get_string(value), has_octal, number);
    default:
        return false;
    }
}

struct ptrail_error *ptrail_field_number(const struct ptrail_field *field, uint64_t limit,
                                         uint64_t *number) {
    if (!convert_number(field->value, false, number))
        return ptrail_field_reject(field, "expected uint64_t");
    if (*number <= limit)
        return NULL;
    char reason[64];
    snprintf(reason, sizeof reason, "expected a number up to %" PRIu64, limit);
    return ptrail_field_reject(field, reason);
}

struct ptrail_error *ptrail_member_string(const struct ptrail_field *object, const char *key,
                                          const char **text) {
    const struct ptrail_field member = ptrail_field_member(object, key);
    return ptrail_field_string(&member, text);
}

struct ptrail_error *ptrail_member_optional_string(const struct ptrail_field *object,
                                                   const char *key, const char **text) {
    *text = NULL;
    return ptrail_field_member(object, key).value ? ptrail_member_string(object, key, text) : NULL;
}

struct ptrail_error *ptrail_member_number(const struct ptrail_field *object, const char *key,
                                          uint64_t limit, uint64_t *number) {
    const struct ptrail_field member = ptrail_field_member(object, key);
    return ptrail_field_number(&member, limit, number);
}

struct ptrail_error *ptrail_member_optional_number(const struct ptrail_field *object,
                                                   const char *key, uint64_t limit,
                                                   uint64_t *number) {
    *number = 0;
    const struct ptrail_field member = ptrail_field_member(object, key);
    return member.value ? ptrail_field_number(&member, limit, number) : NULL;
}

struct ptrail_error *ptrail_member_flag(const struct ptrail_field *object, const char *key,
                                        bool *flag) {
    const struct ptrail_field member = ptrail_field_member(object, key);
    if (member.value && !json_object_is_type(member.value, json_type_boolean))
        return ptrail_field_reject(&member, "expected true or false");
    *flag = json_object_get_boolean(member.value);
    return NULL;
}

struct ptrail_error *ptrail_member_word(const struct ptrail_field *object, const char *key,
                                        const char *const *words, unsigned *index) {
    const char *word;
    PTRAIL_TRY(ptrail_member_optional_string(object, key, &word));
    char reason[PATH_BYTES] = "expected one of";
    for (*index = 0; words[*index]; ++*index) {
        if (!word || !strcmp(word, words[*index]))
            return NULL;
        size_t length = strlen(reason);
        snprintf(reason + length, sizeof reason - length, " \"%s\"", words[*index]);
    }
    const struct ptrail_field member = ptrail_field_member(object, key);
    return ptrail_field_reject(&member, reason);
}

struct ptrail_error *ptrail_member_address(const struct ptrail_field *object, const char *key,
                                           uint64_t *address) {
    const struct ptrail_field member = ptrail_field_member(object, key);
    if (!convert_number(member.value, true, address))
        return ptrail_field_reject(&member, "invalid number or string number");
    return NULL;
}
