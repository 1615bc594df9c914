#include "base/arena.h"
#include "base/array.h"
#include "base/data.h"
#include "base/map.h"
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void map_keeps_every_key(void **state) {
    (void)state;
    static char values[5000];
    struct ptrail_map map = {0};
    for (uint64_t i = 0; i < sizeof values; i++)
        assert_true(ptrail_map_put(&map, i << 40, &values[i]));
    for (uint64_t i = 0; i < sizeof values; i++)
        assert_ptr_equal(ptrail_map_get(&map, i << 40), &values[i]);
    assert_null(ptrail_map_get(&map, 1));
    ptrail_map_deinit(&map);
}

static void arena_objects_stay_put(void **state) {
    (void)state;
    struct ptrail_arena arena = {0};
    const char *first = ptrail_arena_copy_string(&arena, "first");
    for (size_t size = 0; size < 3000; size++)
        memset(ptrail_arena_allocate(&arena, size), 0xff, size);
    assert_string_equal(first, "first");
    ptrail_arena_deinit(&arena);
}

static void joined_data_reads_like_its_parts(void **state) {
    (void)state;
    struct ptrail_data *letters, *joined;
    assert_ok(ptrail_data_copy("abcdefgh", 8, &letters));
    const struct ptrail_data_part parts[] = {
        {letters, 5, 3}, {letters, 0, 0}, {letters, 0, 4}, {letters, 7, 1}};
    assert_ok(ptrail_data_join(parts, PTRAIL_COUNT_OF(parts), &joined));
    ptrail_data_release(letters);
    char read[8];
    for (size_t begin = 0; begin < 8; begin++)
        for (size_t size = 1; begin + size <= 8; size++) {
            assert_ok(ptrail_data_read(joined, begin, size, read));
            assert_memory_equal(read, &"fghabcdh"[begin], size);
        }
    assert_fails(ptrail_data_read(joined, 7, 2, read), "past the end");
    ptrail_data_release(joined);
}

static void a_changed_file_gives_its_old_bytes_or_an_error(void **state) {
    (void)state;
    char path[] = P_tmpdir "/ptrail-test-XXXXXX", read[4];
    int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, "abcd", 4), 4);
    struct ptrail_data *held, *named;
    assert_ok(ptrail_data_open(path, true, &held));
    assert_ok(ptrail_data_open(path, false, &named));

    unlink(path);
    assert_ok(ptrail_data_read(held, 0, 4, read));
    assert_memory_equal(read, "abcd", 4);
    assert_fails(ptrail_data_read(named, 0, 4, read), "No such file");

    assert_int_equal(ftruncate(descriptor, 2), 0);
    assert_fails(ptrail_data_read(held, 0, 1, read), "has changed");
    close(descriptor);
    ptrail_data_release(held);
    ptrail_data_release(named);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_keeps_every_key),
        cmocka_unit_test(arena_objects_stay_put),
        cmocka_unit_test(joined_data_reads_like_its_parts),
        cmocka_unit_test(a_changed_file_gives_its_old_bytes_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
