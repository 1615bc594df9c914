#include "support/check.h"
#include "support/random_trace.h"
#include "support/trace_script.h"
#include "trace/trace.h"

#include <stdlib.h>

struct seen {
    enum ptrail_item_kind kind;
    uint64_t value;
    double ns;
};

static struct seen look(struct ptrail_cursor *cursor) {
    struct ptrail_item item;
    struct ptrail_time time = {0};
    bool is_timed;
    assert_ok(ptrail_cursor_item(cursor, &item));
    assert_ok(ptrail_cursor_time(cursor, &is_timed, &time));
    assert_true(time.earliest_ns <= time.ns && time.ns <= time.latest_ns);
    return (struct seen){item.kind, item.value, time.ns};
}

static void assert_sees(struct ptrail_cursor *cursor, const struct seen *all) {
    struct seen seen = look(cursor), expected = all[cursor->id];
    assert_true(seen.kind == expected.kind && seen.value == expected.value &&
                seen.ns == expected.ns);
}

/* The cursor alone keeps the trace alive. */
static struct ptrail_cursor *open_cursor(struct ptrail_recording *recording,
                                         const struct ptrail_thresholds *thresholds) {
    struct ptrail_trace *trace;
    struct ptrail_cursor *cursor;
    assert_ok(ptrail_trace_create(recording, thresholds, NULL, &trace));
    assert_ok(ptrail_cursor_create(ptrail_trace_thread(trace, 0), &cursor));
    ptrail_trace_release(trace);
    return cursor;
}

static void every_way_of_moving_sees_the_same_items_and_time_ascends(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        struct random_style style = random_style(&seed);
        style.has_timing = true;
        if (!round)
            style = (struct random_style){400000, SIZE_MAX, true, .pads = true, .has_timing = true};
        struct random_trace random = random_trace_make(&seed, style);
        struct ptrail_recording *recording =
            random_trace_recording(&random, random.packets.bytes.count);
        struct ptrail_cursor *cursor = open_cursor(recording, NULL);
        uint64_t count = ptrail_cursor_item_count(cursor);
        struct seen *all = calloc(count, sizeof *all);
        do
            all[cursor->id] = look(cursor);
        while (ptrail_cursor_next(cursor));

        ptrail_cursor_set_forwards(cursor, true);
        while (ptrail_cursor_next(cursor)) {
            assert_sees(cursor, all);
            assert_true(!cursor->id || all[cursor->id - 1].ns <= all[cursor->id].ns);
        }
        for (unsigned jump = 0; jump < 200; jump++) {
            ptrail_cursor_set_forwards(cursor, jump % 2);
            assert_true(
                ptrail_cursor_seek(cursor, (int64_t)random_below(&seed, count), PTRAIL_FROM_START));
            assert_sees(cursor, all);
        }
        free(all);
        ptrail_cursor_destroy(cursor);
        ptrail_recording_release(recording);
        random_trace_deinit(&random);
    }
}

static void a_cursor_may_leave_the_trace_and_come_back(void **state) {
    (void)state;
    struct trace_script script =
        trace_script_read("code 0x1000; a: jcc a; thread 1; header - a; tnt TT");
    struct ptrail_cursor *cursor = open_cursor(script.recording, NULL);
    struct ptrail_item item;
    assert_int_equal(cursor->id, 2);
    assert_false(ptrail_cursor_seek(cursor, 5, PTRAIL_FROM_END));
    assert_fails(ptrail_cursor_item(cursor, &item), "outside the trace");
    assert_true(ptrail_cursor_seek(cursor, -6, PTRAIL_FROM_CURRENT));
    assert_int_equal(cursor->id, 1);
    assert_false(ptrail_cursor_seek(cursor, INT64_MAX, PTRAIL_FROM_CURRENT));
    assert_false(ptrail_cursor_seek(cursor, INT64_MIN, PTRAIL_FROM_START));
    assert_false(ptrail_cursor_next(cursor));
    ptrail_cursor_destroy(cursor);
    trace_script_deinit(&script);
}

static void ids_go_beyond_32_bits(void **state) {
    (void)state;
    enum { LOOP = 2001, PACKETS = 1000, BLOCKS = 400 };
    static const uint8_t jump_back[] = {0x0f, 0x85, 0x2a, 0xf8, 0xff, 0xff};
    struct random_trace loop = {0};
    for (unsigned i = 1; i < LOOP; i++)
        encode_bytes(&loop.code, "\x90", 1);
    encode_bytes(&loop.code, jump_back, sizeof jump_back);
    for (unsigned block = 0; block < BLOCKS; block++) {
        encode_header(&loop.packets, 0, RANDOM_CODE_ADDRESS);
        for (unsigned i = 0; i < PACKETS; i++)
            encode_bytes(&loop.packets, "\xfe", 1);
    }
    struct ptrail_recording *recording = random_trace_recording(&loop, loop.packets.bytes.count);
    struct ptrail_cursor *cursor = open_cursor(recording, NULL);
    const int64_t block_items = 1 + INT64_C(6) * PACKETS * LOOP;
    assert_int_equal(ptrail_cursor_item_count(cursor), BLOCKS * block_items);
    assert_true(cursor->id > UINT32_MAX);
    assert_int_equal(look(cursor).value, RANDOM_CODE_ADDRESS + LOOP - 1);
    assert_true(ptrail_cursor_seek(cursor, (BLOCKS - 1) * block_items, PTRAIL_FROM_START));
    assert_int_equal(look(cursor).kind, PTRAIL_ITEM_EVENT);
    ptrail_cursor_destroy(cursor);
    ptrail_recording_release(recording);
    random_trace_deinit(&loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_moving_sees_the_same_items_and_time_ascends),
        cmocka_unit_test(a_cursor_may_leave_the_trace_and_come_back),
        cmocka_unit_test(ids_go_beyond_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
