#include "launcher/dap_message.h"

#include "launcher/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_MESSAGE_BYTES = 256 << 20, MAX_HEADER_LINE_BYTES = 1024, MAX_DEPTH = 256 };

/* Gives false at the end of the stream. */
static bool read_header(FILE *stream, size_t *length) {
    static const char key[] = "Content-Length:";
    *length = 0;
    for (char line[MAX_HEADER_LINE_BYTES]; fgets(line, sizeof line, stream);) {
        if (!strncasecmp(line, key, strlen(key)))
            *length = strtoul(line + strlen(key), NULL, 10);
        else if (!line[strspn(line, "\r\n")])
            return true;
    }
    return false;
}

struct json_object *dap_read(FILE *stream) {
    size_t length;
    if (!read_header(stream, &length))
        return NULL;
    if (!length || length > MAX_MESSAGE_BYTES)
        die(EXIT_OWN_FAILURE, "a DAP message needs a Content-Length from 1 to %d",
            MAX_MESSAGE_BYTES);
    char *text = malloc(length);
    struct json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    if (!text || !tokener)
        die(EXIT_OWN_FAILURE, "out of memory");
    struct json_object *message = NULL;
    if (fread(text, 1, length, stream) == length) {
        message = json_tokener_parse_ex(tokener, text, (int)length);
        if (!json_object_is_type(message, json_type_object))
            die(EXIT_OWN_FAILURE, "a DAP message is not a JSON object");
    }
    json_tokener_free(tokener);
    free(text);
    return message;
}

void dap_write(FILE *stream, struct json_object *message) {
    size_t length;
    const char *text = json_object_to_json_string_length(message, JSON_C_TO_STRING_PLAIN, &length);
    if (!text)
        die(EXIT_OWN_FAILURE, "out of memory");
    fprintf(stream, "Content-Length: %zu\r\n\r\n%s", length, text);
    fflush(stream);
    json_object_put(message);
}

struct json_object *dap_request(const char *command, struct json_object *arguments) {
    struct json_object *request = json_object_new_object();
    dap_set_text(request, "type", "request");
    dap_set_text(request, "command", command);
    json_object_object_add(request, "arguments", arguments);
    return request;
}

struct json_object *dap_member(struct json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

const char *dap_text(struct json_object *object, const char *key) {
    struct json_object *value = dap_member(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

bool dap_text_is(struct json_object *object, const char *key, const char *text) {
    return !strcmp(dap_text(object, key), text);
}

void dap_set_text(struct json_object *object, const char *key, const char *text) {
    json_object_object_add(object, key, json_object_new_string(text));
}
