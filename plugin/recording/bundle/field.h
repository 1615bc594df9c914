/* A bundle's description as JSON, read through fields that know their path.
 *
 * Errors begin with LLDB's words and go on to name the file. Null counts as absent, and an absent
 * field is an error to each reader here, so test `value` first where a field is optional. */
#ifndef PTRAIL_RECORDING_BUNDLE_FIELD_H
#define PTRAIL_RECORDING_BUNDLE_FIELD_H

#include "base/error.h"

struct ptrail_field {
    struct json_object *value;         /* null if absent */
    const struct ptrail_field *parent; /* null at the root */
    const char *key;                   /* null in an array; at the root, the file's name */
    size_t index;
};

/* Refuses a description that would take too much memory to parse. */
struct ptrail_error *ptrail_description_check_size(const char *text, size_t size);
/* `text` ends with a NUL at `size`. Release the root's value with json_object_put(). */
struct ptrail_error *ptrail_description_parse(const char *text, size_t size, const char *file,
                                              struct ptrail_field *root);

struct ptrail_field ptrail_field_member(const struct ptrail_field *object, const char *key);
struct ptrail_field ptrail_field_element(const struct ptrail_field *array, size_t index);

/* Adds " at <path> in <file>" to `cause`, which it consumes. Null stays null. */
struct ptrail_error *ptrail_field_blame(const struct ptrail_field *field,
                                        struct ptrail_error *cause);
/* Says what the field should have held, and what it does hold. */
PTRAIL_NEVER_NULL struct ptrail_error *ptrail_field_reject(const struct ptrail_field *field,
                                                           const char *reason);

struct ptrail_error *ptrail_field_object(const struct ptrail_field *field);
struct ptrail_error *ptrail_field_array(const struct ptrail_field *field, size_t limit,
                                        size_t *count);
/* An absent one has no entries. */
struct ptrail_error *ptrail_field_optional_array(const struct ptrail_field *field, size_t limit,
                                                 size_t *count);
/* The string lives as long as the root. */
struct ptrail_error *ptrail_field_string(const struct ptrail_field *field, const char **text);
/* A number, or a string with one in decimal, hex or binary. */
struct ptrail_error *ptrail_field_number(const struct ptrail_field *field, uint64_t limit,
                                         uint64_t *number);

/* Shorthands for members of an object. The optional ones give null or 0 if it is absent. */
struct ptrail_error *ptrail_member_string(const struct ptrail_field *object, const char *key,
                                          const char **text);
struct ptrail_error *ptrail_member_optional_string(const struct ptrail_field *object,
                                                   const char *key, const char **text);
struct ptrail_error *ptrail_member_number(const struct ptrail_field *object, const char *key,
                                          uint64_t limit, uint64_t *number);
struct ptrail_error *ptrail_member_optional_number(const struct ptrail_field *object,
                                                   const char *key, uint64_t limit,
                                                   uint64_t *number);
struct ptrail_error *ptrail_member_flag(const struct ptrail_field *object, const char *key,
                                        bool *flag);
/* The index of an optional string among `words`, which end with null. */
struct ptrail_error *ptrail_member_word(const struct ptrail_field *object, const char *key,
                                        const char *const *words, unsigned *index);
/* For the keys where LLDB takes a string too, and reads a leading 0 as octal. */
struct ptrail_error *ptrail_member_address(const struct ptrail_field *object, const char *key,
                                           uint64_t *address);

#endif
