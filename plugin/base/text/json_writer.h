/* Streams JSON, laid out as LLDB lays it out. json-c would need the whole document in memory.
 *
 * Every value takes a `key`, which is null for the outermost value and in arrays. */
#ifndef PTRAIL_BASE_TEXT_JSON_WRITER_H
#define PTRAIL_BASE_TEXT_JSON_WRITER_H

#include "base/text/writer.h"

/* Set the first two members and zero the rest. */
struct ptrail_json {
    struct ptrail_writer *out;
    bool pretty; /* one value a line, indented by 2 */
    bool has_values;
    size_t depth;
};

void ptrail_json_begin_object(struct ptrail_json *json, const char *key);
void ptrail_json_end_object(struct ptrail_json *json);
void ptrail_json_begin_array(struct ptrail_json *json, const char *key);
void ptrail_json_end_array(struct ptrail_json *json);

/* A null `text` is written as null. Bytes that are not UTF-8 become U+FFFD. */
void ptrail_json_string(struct ptrail_json *json, const char *key, const char *text);
void ptrail_json_number(struct ptrail_json *json, const char *key, uint64_t value);
/* What is not finite is written as null. */
void ptrail_json_real(struct ptrail_json *json, const char *key, double value);
void ptrail_json_bool(struct ptrail_json *json, const char *key, bool value);
void ptrail_json_null(struct ptrail_json *json, const char *key);
/* Begins a value that the caller writes to `out` itself. */
void ptrail_json_begin_value(struct ptrail_json *json, const char *key);

/* `text` as a JSON string, quotes included, for callers that format a name once and reuse it. */
void ptrail_write_json_string(struct ptrail_writer *writer, const char *text);

#endif
