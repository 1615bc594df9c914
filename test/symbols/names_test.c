#include "base/array.h"
#include "base/text/writer.h"
#include "support/check.h"
#include "symbols/names.h"

#include <stdlib.h>

static void rust_names_lose_their_hash_and_escapes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"r::tally::h335830b70651af21", "r::tally"},
        {"r::main::_$u7b$$u7b$closure$u7d$$u7d$::h335830b70651af21 + 4 at r.rs:3",
         "r::main::{{closure}} + 4 at r.rs:3"},
        {"_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..ops..Drop$GT$::drop::"
         "h0123456789abcdef",
         "<alloc::vec::Vec<T,A> as core::ops::Drop>::drop"},
        {"ns::h0123456789abcdefg(int, ...)", "ns::h0123456789abcdefg(int, ...)"},
        {"a$LT$b", "a$LT$b"},
    };
    struct ptrail_arena arena = {0};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++)
        assert_string_equal(ptrail_name_finish_rust(&arena, cases[i][0]), cases[i][1]);
    ptrail_arena_deinit(&arena);
}

static void only_long_template_arguments_are_left_out(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"std::vector<int, std::allocator<int> >::at(unsigned long)",
         "std::vector<...>::at(unsigned long)", "at"},
        {"long area<long>(long) const", "long area<long>(long) const", "area"},
        {"operator<<(std::basic_ostream<char, std::char_traits<char> >&, point)",
         "operator<<(std::basic_ostream<...>&, point)", "operator<<"},
        {"<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop",
         "<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", "drop"},
        {"app::run::<fn(usize) -> alloc::string::String>", "app::run::<...>", "run"},
        {"(anonymous namespace)::f(int)::{lambda()#1}::operator()() const",
         "(anonymous namespace)::f(int)::{lambda()#1}::operator()() const", "operator()"},
        {"main.(*T).Close", "main.(*T).Close", "Close"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        struct ptrail_writer out = {0};
        size_t length;
        ptrail_write_short_name(&out, cases[i][0]);
        assert_string_equal(ptrail_writer_text(&out), cases[i][1]);
        assert_true(ptrail_name_answers_to(cases[i][0], cases[i][1]));
        const char *base = ptrail_name_base(cases[i][0], &length);
        assert_int_equal(length, strlen(cases[i][2]));
        assert_memory_equal(base, cases[i][2], length);
        ptrail_writer_deinit(&out);
    }
}

static void a_typed_name_may_leave_parts_out(void **state) {
    (void)state;
    static const char name[] = "void ns::stack<ns::item>::push(ns::item const&)";
    assert_true(ptrail_name_answers_to(name, "stack::push"));
    assert_true(ptrail_name_answers_to(name, "ns::stack<ns::item>::push"));
    assert_false(ptrail_name_answers_to(name, "tack::push"));
    assert_false(ptrail_name_answers_to(name, "stack<int>::push"));
    assert_false(ptrail_name_answers_to(name, "ns::item"));
    assert_false(ptrail_name_answers_to("r::main::{{closure}}", "r::main"));

    assert_true(ptrail_listed_name_answers_to("JS:*fib /a/fib.js:1:9", "fib"));
    assert_true(ptrail_listed_name_answers_to("py::fib:/a.py", "fib"));
    assert_true(ptrail_listed_name_answers_to("int Main.fib(int)", "Main.fib"));
    assert_false(ptrail_listed_name_answers_to("JS:~other /a.fib:1:9", "fib"));
    assert_false(ptrail_listed_name_answers_to("fib_lookup", "fib"));
}

static void any_text_is_a_name(void **state) {
    (void)state;
    static const char *const parts[] = {
        "<", ">", "(", ")",  "::",    "operator",           "-", "$", "u7",
        " ", "a", "_", "..", "<...>", "::h0123456789abcdef"};
    struct ptrail_arena arena = {0};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct ptrail_writer text = {0}, shortened = {0};
        for (int count = 1 + rand_r(&seed) % 12; count--;)
            ptrail_write_text(&text, parts[(size_t)rand_r(&seed) % PTRAIL_COUNT_OF(parts)]);
        char *name = strdup(ptrail_writer_text(&text));
        size_t length;
        ptrail_write_short_name(&shortened, name);
        assert_in_range(shortened.size, 1, text.size);
        assert_in_range(strlen(ptrail_name_finish_rust(&arena, name)), 0, text.size);
        const char *base = ptrail_name_base(name, &length);
        assert_in_range(base + length - name, 0, text.size);
        assert_in_range(ptrail_name_without_result(name) - name, 0, text.size);
        assert_true(ptrail_name_answers_to(name, name));
        free(name);
        ptrail_writer_deinit(&text);
        ptrail_writer_deinit(&shortened);
    }
    ptrail_arena_deinit(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rust_names_lose_their_hash_and_escapes),
        cmocka_unit_test(only_long_template_arguments_are_left_out),
        cmocka_unit_test(a_typed_name_may_leave_parts_out),
        cmocka_unit_test(any_text_is_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
