#include "base/text/json_writer.h"
#include "support/check.h"

#include <inttypes.h>
#include <json.h>
#include <math.h>
#include <stdio.h>

static void expect(struct ptrail_writer *writer, const char *text) {
    assert_string_equal(ptrail_writer_text(writer), text);
    writer->size = 0;
}

static void expect_as_printf(struct ptrail_writer *writer, uint64_t value, unsigned width) {
    char text[128];
    double real = (double)value / 4096;
    ptrail_write_decimal(writer, value);
    ptrail_write_hex(writer, value, width);
    ptrail_write_char(writer, ' ');
    ptrail_write_fixed(writer, real, 1 + width % 9);
    snprintf(text, sizeof text, "%" PRIu64 "0x%0*" PRIx64 " %.*f", value, (int)width, value,
             1 + (int)width % 9, real);
    expect(writer, text);
}

static void numbers_read_as_printf_writes_them(void **state) {
    (void)state;
    struct ptrail_writer writer = {0};
    uint64_t seed = 1, power = 1;
    for (unsigned digits = 0; digits < 20; digits++, power *= 10) {
        expect_as_printf(&writer, power - 1, digits % 17);
        expect_as_printf(&writer, power, digits % 17);
    }
    expect_as_printf(&writer, UINT64_MAX, 0);
    for (unsigned round = 0; round < 20000; round++)
        expect_as_printf(&writer, random_below(&seed, UINT64_MAX) >> round % 64, round % 17);
    ptrail_write_fixed(&writer, 9.9996, 3);
    ptrail_write_fixed(&writer, -INFINITY, 3);
    expect(&writer, "10.000-inf");
    ptrail_writer_deinit(&writer);
}

static void names_cannot_drive_a_terminal(void **state) {
    (void)state;
    struct ptrail_writer writer = {0};
    ptrail_write_name(&writer, "\033[2Jé\n\177");
    expect(&writer, "\\x1b[2Jé\\x0a\\x7f");
    ptrail_write_name(&writer, "caf\xe9 \xc2\x9b \xe2\x82");
    expect(&writer, "caf\\xe9 \\xc2\\x9b \\xe2\\x82");
    ptrail_write_lines(&writer, "a\n\tb\a");
    expect(&writer, "a\n\tb\\x07");
    ptrail_writer_deinit(&writer);
}

static struct ptrail_error *refuse_the_second(void *calls, const char *bytes, size_t size) {
    (void)bytes, (void)size;
    return ++*(int *)calls == 2 ? ptrail_fail("disk full") : NULL;
}

static void a_failure_sticks_and_stops_the_output(void **state) {
    (void)state;
    int calls = 0;
    struct ptrail_writer writer = {.sink = {refuse_the_second, &calls}};
    for (uint64_t value = 0; value < 200000; value++)
        ptrail_write_hex(&writer, value, 16);
    assert_int_equal(calls, 2);
    assert_fails(ptrail_writer_flush(&writer), "disk full");
    ptrail_writer_deinit(&writer);
}

static void write_document(struct ptrail_json json) {
    ptrail_json_begin_object(&json, NULL);
    ptrail_json_begin_array(&json, "a");
    ptrail_json_real(&json, NULL, 0.25);
    ptrail_json_real(&json, NULL, NAN);
    ptrail_json_end_array(&json);
    ptrail_json_begin_object(&json, "b");
    ptrail_json_end_object(&json);
    ptrail_json_bool(&json, "c", true);
    ptrail_json_end_object(&json);
}

static void json_is_laid_out_as_in_lldb(void **state) {
    (void)state;
    struct ptrail_writer writer = {0};
    write_document((struct ptrail_json){&writer});
    expect(&writer, "{\"a\":[0.25,null],\"b\":{},\"c\":true}");
    write_document((struct ptrail_json){&writer, true});
    expect(&writer, "{\n  \"a\": [\n    0.25,\n    null\n  ],\n  \"b\": {},\n  \"c\": true\n}");
    ptrail_write_json_string(&writer, "\"\\\n\b€\xed\xa0😀\xc0");
    expect(&writer, "\"\\\"\\\\\\n\\u0008€\uFFFD\uFFFD😀\uFFFD\"");
    ptrail_writer_deinit(&writer);
}

static void any_bytes_make_a_valid_json_string(void **state) {
    (void)state;
    struct ptrail_writer writer = {0};
    struct json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    uint64_t seed = 2;
    for (unsigned round = 0; round < 20000; round++, writer.size = 0) {
        bool is_ascii = round % 2;
        char text[7] = "";
        for (size_t index = 0; index < sizeof text - 1; index++)
            text[index] = (char)random_below(&seed, is_ascii ? 128 : 256);
        ptrail_write_json_string(&writer, text);
        struct json_object *parsed =
            json_tokener_parse_ex(tokener, ptrail_writer_text(&writer), -1);
        assert_non_null(parsed);
        if (is_ascii)
            assert_string_equal(json_object_get_string(parsed), text);
        json_object_put(parsed);
    }
    json_tokener_free(tokener);
    ptrail_writer_deinit(&writer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_read_as_printf_writes_them),
        cmocka_unit_test(names_cannot_drive_a_terminal),
        cmocka_unit_test(a_failure_sticks_and_stops_the_output),
        cmocka_unit_test(json_is_laid_out_as_in_lldb),
        cmocka_unit_test(any_bytes_make_a_valid_json_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
