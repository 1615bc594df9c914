#include "base/reader.h"
#include "support/check.h"

static void an_overrun_gives_zeros_and_sticks(void **state) {
    (void)state;
    struct ptrail_reader reader = {(const uint8_t *)"\1\2ab\0\3\4\5", 8};
    assert_int_equal(ptrail_read_u16(&reader), 0x201);
    assert_string_equal(ptrail_read_string(&reader), "ab");
    struct ptrail_reader unterminated = reader;
    assert_string_equal(ptrail_read_string(&unterminated), "");
    assert_true(unterminated.overran && !reader.overran);
    assert_int_equal(ptrail_read_u32(&reader), 0);
    assert_int_equal(ptrail_read_u16(&reader), 0);
    assert_true(reader.overran);
}

static void a_scanner_shows_any_range(void **state) {
    (void)state;
    static uint8_t bytes[100000];
    uint64_t seed = 1, offset = 0;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_below(&seed, 256);
    struct ptrail_scanner scanner = {0};
    assert_ok(ptrail_data_copy(bytes, sizeof bytes, &scanner.data));
    for (int round = 0; round < 5000; round++) {
        if (offset > sizeof bytes || !random_below(&seed, 50))
            offset = random_below(&seed, sizeof bytes + 1);
        size_t size = random_below(&seed, 3000), left = sizeof bytes - offset;
        struct ptrail_reader view;
        assert_ok(ptrail_scanner_view(&scanner, offset, size, &view));
        assert_int_equal(view.left, size < left ? size : left);
        assert_memory_equal(view.next, bytes + offset, view.left);
        offset += size;
    }
    ptrail_data_release(scanner.data);
    ptrail_scanner_deinit(&scanner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overrun_gives_zeros_and_sticks),
        cmocka_unit_test(a_scanner_shows_any_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
