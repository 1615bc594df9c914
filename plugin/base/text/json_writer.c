#include "base/text/json_writer.h"

#include <math.h>

static void write_escaped(struct ptrail_writer *writer, unsigned char byte) {
    static const char specials[] = "\"\\\t\n\r", letters[] = "\"\\tnr";
    const char *special = strchr(specials, byte);
    if (special)
        ptrail_write(writer, (char[]){'\\', letters[special - specials]}, 2);
    else if (byte < ' ')
        ptrail_write_format(writer, "\\u%04x", byte);
    else
        ptrail_write_text(writer, "\xef\xbf\xbd");
}

void ptrail_write_json_string(struct ptrail_writer *writer, const char *text) {
    ptrail_write_char(writer, '"');
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        const unsigned char *plain = next;
        size_t length;
        while (*next >= ' ' && *next != '"' && *next != '\\' && (length = ptrail_utf8_length(next)))
            next += length;
        ptrail_write(writer, plain, (size_t)(next - plain));
        if (*next)
            write_escaped(writer, *next++);
    }
    ptrail_write_char(writer, '"');
}

static void break_line(struct ptrail_json *json) {
    if (json->pretty) {
        ptrail_write_char(json->out, '\n');
        ptrail_write_spaces(json->out, 2 * json->depth);
    }
}

void ptrail_json_begin_value(struct ptrail_json *json, const char *key) {
    if (json->depth) {
        if (json->has_values)
            ptrail_write_char(json->out, ',');
        break_line(json);
    }
    json->has_values = true;
    if (key) {
        ptrail_write_json_string(json->out, key);
        ptrail_write(json->out, ": ", json->pretty ? 2 : 1);
    }
}

static void begin(struct ptrail_json *json, const char *key, char bracket) {
    ptrail_json_begin_value(json, key);
    ptrail_write_char(json->out, bracket);
    json->depth++;
    json->has_values = false;
}

static void end(struct ptrail_json *json, char bracket) {
    json->depth--;
    if (json->has_values)
        break_line(json);
    json->has_values = true;
    ptrail_write_char(json->out, bracket);
}

void ptrail_json_begin_object(struct ptrail_json *json, const char *key) {
    begin(json, key, '{');
}

void ptrail_json_end_object(struct ptrail_json *json) {
    end(json, '}');
}

void ptrail_json_begin_array(struct ptrail_json *json, const char *key) {
    begin(json, key, '[');
}

void ptrail_json_end_array(struct ptrail_json *json) {
    end(json, ']');
}

void ptrail_json_string(struct ptrail_json *json, const char *key, const char *text) {
    ptrail_json_begin_value(json, key);
    if (text)
        ptrail_write_json_string(json->out, text);
    else
        ptrail_write_text(json->out, "null");
}

void ptrail_json_number(struct ptrail_json *json, const char *key, uint64_t value) {
    ptrail_json_begin_value(json, key);
    ptrail_write_decimal(json->out, value);
}

void ptrail_json_real(struct ptrail_json *json, const char *key, double value) {
    ptrail_json_begin_value(json, key);
    if (isfinite(value))
        ptrail_write_format(json->out, "%.15g", value);
    else
        ptrail_write_text(json->out, "null");
}

void ptrail_json_bool(struct ptrail_json *json, const char *key, bool value) {
    ptrail_json_begin_value(json, key);
    ptrail_write_text(json->out, value ? "true" : "false");
}

void ptrail_json_null(struct ptrail_json *json, const char *key) {
    ptrail_json_string(json, key, NULL);
}
