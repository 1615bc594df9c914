/* Messages of the Debug Adapter Protocol: JSON, after a header that gives its length. */
#ifndef PTRAIL_LAUNCHER_DAP_MESSAGE_H
#define PTRAIL_LAUNCHER_DAP_MESSAGE_H

#include <json.h>
#include <stdbool.h>
#include <stdio.h>

/* Gives null at the end of the stream. The caller puts the object. */
struct json_object *dap_read(FILE *stream);
/* Takes over `message`. A peer that has gone shows at the next read, so errors are dropped. */
void dap_write(FILE *stream, struct json_object *message);

/* Takes over `arguments`. The request has no number yet. */
struct json_object *dap_request(const char *command, struct json_object *arguments);

/* Both accept a null or mistyped `object`. The text is empty if there is none. */
struct json_object *dap_member(struct json_object *object, const char *key);
const char *dap_text(struct json_object *object, const char *key);
bool dap_text_is(struct json_object *object, const char *key, const char *text);
void dap_set_text(struct json_object *object, const char *key, const char *text);

#endif
