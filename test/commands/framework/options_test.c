#include "base/array.h"
#include "base/text/numbers.h"
#include "commands/framework/command_line.h"
#include "support/check.h"

#include <stdlib.h>

#define DUMP "thread trace dump instructions "

static struct command_line line;
static struct ptrail_texts arguments;

static int end_line(void **state) {
    (void)state;
    ptrail_arena_deinit(&line.arena);
    return 0;
}

static struct ptrail_error *parse(const char *text, void *values) {
    end_line(NULL);
    assert_true(command_line_split(text, &line));
    return ptrail_options_parse(&line.command->options, line.words, &line.arena, values,
                                &arguments);
}

static void every_spelling_means_the_same(void **state) {
    (void)state;
    static const char *const spellings[] = {
        DUMP "-r -f -c 5 2",           DUMP "-rfc5 2",
        DUMP "2 -fr -c 0x5",           DUMP "--raw --forwards --count=5 -- 2",
        DUMP "--r 2 --fo --cou 0b101", DUMP "-raw -forw -a -count 05 2",
    };
    for (size_t index = 0; index < PTRAIL_COUNT_OF(spellings); index++) {
        struct ptrail_dump_instructions_options options;
        assert_ok(parse(spellings[index], &options));
        assert_true(options.raw && options.forwards && options.has_count && !options.events);
        assert_int_equal(options.count, 5);
        assert_int_equal(arguments.count, 1);
        assert_string_equal(arguments.items[0], "2");
    }
}

static void defaults_implications_and_order(void **state) {
    (void)state;
    struct ptrail_dump_instructions_options options;
    assert_ok(parse(DUMP "-JE -- -c", &options));
    assert_true(options.json && options.events && !options.has_count && !options.file);
    assert_int_equal(options.count, 20);
    assert_string_equal(arguments.items[0], "-c");
    assert_int_equal(setenv("HOME", "/home/me", 1), 0);
    assert_ok(parse(DUMP "-c 1 -a -i 18446744073709551615 -F ~/-x", &options));
    assert_true(options.count == UINT64_MAX && options.id == UINT64_MAX);
    assert_string_equal(options.file, "/home/me/-x");
}

static void lists_keep_every_value_in_order(void **state) {
    (void)state;
    struct ptrail_dump_info_options options;
    assert_ok(parse("thread trace dump info a b c d e f g h i -j j", &options));
    assert_int_equal(arguments.count, 10);
    for (size_t index = 0; index < arguments.count; index++)
        assert_int_equal(arguments.items[index][0], 'a' + index);
}

static void mistakes_are_named(void **state) {
    (void)state;
    struct ptrail_dump_instructions_options options;
    assert_fails(parse(DUMP "-rz", &options), "unknown or ambiguous option '-rz'");
    assert_fails(parse(DUMP "--f", &options), "unknown or ambiguous option '--f'");
    assert_fails(parse(DUMP "--=1", &options), "unknown or ambiguous option");
    assert_fails(parse(DUMP "--raw=1", &options), "takes no argument");
    assert_fails(parse(DUMP "-rc", &options), "requires an argument");
    assert_fails(parse(DUMP "--count=", &options), "invalid integer value for option ''");
}

static void numbers_and_sizes_are_whole_and_in_range(void **state) {
    (void)state;
    static const char *const bad_numbers[] = {
        "", "-1", "+1", " 1", "1 ", "0x", "08", "0b2", "1k", "1.0", "18446744073709551616"};
    static const char *const bad_sizes[] = {"",    "k",    "-1", "0x10", "1ki",
                                            "1ib", "1kbb", "1t", "1.5m", "17179869184g"};
    uint64_t value;
    for (size_t index = 0; index < PTRAIL_COUNT_OF(bad_numbers); index++)
        assert_false(ptrail_parse_number(bad_numbers[index], &value));
    for (size_t index = 0; index < PTRAIL_COUNT_OF(bad_sizes); index++)
        assert_false(ptrail_parse_size(bad_sizes[index], &value));
    assert_true(ptrail_parse_number("0XfF", &value) && value == 255);
    assert_true(ptrail_parse_number("0", &value) && value == 0);
    assert_true(ptrail_parse_size("4096B", &value) && value == 4096);
    assert_true(ptrail_parse_size("08kb", &value) && value == 8192);
    assert_true(ptrail_parse_size("2MiB", &value) && value == 2 << 20);
    assert_true(ptrail_parse_size("5G", &value) && value == UINT64_C(5) << 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_means_the_same),
        cmocka_unit_test(defaults_implications_and_order),
        cmocka_unit_test(lists_keep_every_value_in_order),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(numbers_and_sizes_are_whole_and_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, end_line);
}
