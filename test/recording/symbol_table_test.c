#include "recording/symbol_files.h"
#include "recording/symbol_table.h"
#include "support/check.h"
#include "support/sample_code.h"
#include "support/scratch.h"

#include <inttypes.h>
#include <unistd.h>

static struct ptrail_arena arena;

static struct ptrail_parsed_symbols parse(const char *text, bool is_map) {
    struct ptrail_parsed_symbols parsed;
    assert_ok((is_map ? ptrail_symbols_parse_map : ptrail_symbols_parse_kallsyms)(
        ptrail_arena_copy_string(&arena, text), &arena, &parsed));
    return parsed;
}

static const char *list(struct ptrail_parsed_symbols parsed) {
    const char *text = "";
    for (size_t i = 0; i < parsed.table->count; i++) {
        const struct ptrail_symbol *symbol = &parsed.table->items[i];
        text = scratch_format("%s%" PRIx64 "-%" PRIx64 " %s;", text, symbol->start, symbol->end,
                              symbol->name);
    }
    return text;
}

static void a_map_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    static const char *const texts[] = {
        "10 8 f (a)\n2a 1 g\n",
        "2a 1 g\n10 8 f (a)",
        "\uFEFF10 8 f (a)\r\n\r\n2A 1 g\r\n",
        "0x0000000000000010 0X8 f (a) \r  2a\t1\tg\r",
        "10 8 f (a)\n10 8 f (a)\n12 0 empty\n2a 1 g\n",
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(texts); i++) {
        struct ptrail_parsed_symbols parsed = parse(texts[i], true);
        assert_string_equal(list(parsed), "10-18 f (a);2a-2b g;");
        assert_int_equal(parsed.bad_line_count, 0);
    }
}

static void bad_lines_are_counted_and_cost_only_themselves(void **state) {
    (void)state;
    struct ptrail_parsed_symbols parsed =
        parse("1 1 a\r\n\r\n-2 1 b\n3 1\n4,1,d\nffffffffffffffff 2 e\n10000000000000005 1 f\n6 1 g",
              true);
    assert_string_equal(list(parsed), "1-2 a;6-7 g;");
    assert_int_equal(parsed.bad_line_count, 5);
    assert_int_equal(parsed.first_bad_line, 3);
}

static void an_address_that_several_functions_held_is_not_given_to_one(void **state) {
    (void)state;
    enum { ADDRESSES = 32, FUNCTIONS = 6 };
    assert_string_equal(list(parse("10 10 old\n18 10 new\n", true)),
                        "10-18 old;18-20 old or new;20-28 new;");
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        unsigned holders[2 * ADDRESSES] = {0};
        const char *text = "";
        for (int i = 0; i < FUNCTIONS; i++) {
            unsigned start = (unsigned)random_below(&seed, ADDRESSES),
                     size = (unsigned)random_below(&seed, ADDRESSES / 2),
                     name = (unsigned)random_below(&seed, FUNCTIONS);
            text = scratch_format("%s%x %x %u\n", text, start, size, name);
            while (size--)
                holders[start + size] |= 1U << name;
        }
        const struct ptrail_symbols *table = parse(text, true).table;
        for (size_t i = 0; i < table->count; i++) {
            const char *name = table->items[i].name;
            for (uint64_t at = table->items[i].start; at < table->items[i].end; at++) {
                int count = strstr(name, "another") ? 3 : strstr(name, " or ") ? 2 : 1;
                assert_int_equal(count, PTRAIL_MIN(__builtin_popcount(holders[at]), 3));
                assert_true(holders[at] >> (*name - '0') & 1);
                holders[at] = 0;
            }
        }
        assert_memory_equal(holders, (unsigned[2 * ADDRESSES]){0}, sizeof holders);
    }
}

static void kallsyms_gives_each_function_its_best_name_and_its_extent(void **state) {
    (void)state;
    assert_string_equal(list(parse("0 A per_cpu\n9000 t init\t[one]\n1000 T _text\n1000 t local\n"
                                   "1000 T start\n1010 W weak\n4000 D data\n20000 t f [two]\r\n",
                                   false)),
                        "1000-1010 start;1010-4000 weak;9000-a000 init;20000-21000 f;");
}

static void a_live_process_gets_the_names_that_it_wrote_itself(void **state) {
    (void)state;
    time_t began_at = ptrail_process_start_time((uint64_t)getpid());
    assert_in_range(time(NULL) - began_at, 0, 600);
    const char *map = write_text(scratch_format("/tmp/perf-%d.map", getpid()), "1000 1 f\n");
    for (int is_stale = 0; is_stale < 2; is_stale++) {
        struct ptrail_builder builder;
        struct ptrail_data *code;
        size_t process;
        assert_ok(ptrail_builder_init(&builder));
        assert_ok(ptrail_builder_add_process(&builder, (uint64_t)getpid(), NULL, &process));
        assert_ok(ptrail_data_copy("\xc3", 1, &code));
        assert_ok(add_sample_code(&builder, process, "[code]", code, 0x1000, 0));
        assert_ok(ptrail_perf_map_apply(&builder, process, is_stale ? time(NULL) + 9 : began_at));
        assert_int_equal(!ptrail_space_find_symbol(ptrail_builder_space(&builder, process), 0x1000),
                         is_stale);
        assert_int_equal(builder.recording->warnings.count, is_stale);
        ptrail_data_release(code);
        ptrail_builder_deinit(&builder);
    }
    remove_tree(map);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_reads_the_same_however_it_was_saved),
        cmocka_unit_test(bad_lines_are_counted_and_cost_only_themselves),
        cmocka_unit_test(an_address_that_several_functions_held_is_not_given_to_one),
        cmocka_unit_test(kallsyms_gives_each_function_its_best_name_and_its_extent),
        cmocka_unit_test(a_live_process_gets_the_names_that_it_wrote_itself),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ptrail_arena_deinit(&arena);
    return failures;
}
