#include "navigate/backtrace.h"
#include "navigate/frame_cursor.h"
#include "navigate/search.h"
#include "support/check.h"
#include "support/failing_allocator.h"
#include "support/trace_script.h"
#include "symbols/code_map.h"
#include "trace/trace.h"

#include <stdlib.h>

static struct ptrail_error *read_own_map(void *file) {
    struct ptrail_code_map map = {0};
    struct ptrail_error *error = ptrail_code_map_read(&map, file, NULL);
    ptrail_code_map_deinit(&map);
    return error;
}

static void reading_symbols_gives_an_error_and_leaks_nothing(void **state) {
    (void)state;
    struct ptrail_data *file;
    assert_ok(ptrail_data_open("/proc/self/exe", true, &file));
    assert_int_equal(fail_each_allocation(read_own_map, file), 0);
    ptrail_data_release(file);
}

static struct ptrail_error *travel(struct ptrail_history *history, struct ptrail_thread *thread) {
    struct ptrail_point point = {0x2000};
    struct ptrail_search search = {
        history, thread, {&point, 1, true, .forwards = true, .end_id = PTRAIL_NO_ID}};
    const struct ptrail_hit *hit;
    struct ptrail_error *error = ptrail_search_next(&search, &hit);
    uint64_t id = !error && hit ? hit->id : PTRAIL_NO_ID;
    ptrail_search_deinit(&search);
    PTRAIL_TRY(error);
    assert_int_not_equal(id, PTRAIL_NO_ID);

    struct ptrail_backtrace backtrace = {0};
    error = ptrail_backtrace(history, thread, id, 9, &backtrace);
    free(backtrace.frames.items);
    PTRAIL_TRY(error);
    assert_int_equal(backtrace.frames.count, 2);

    struct ptrail_frame_cursor cursor = {history, thread};
    error = ptrail_frame_cursor_seek(&cursor, id);
    if (!error)
        error = ptrail_frame_cursor_leave(&cursor, cursor.item.stack, cursor.item.depth - 1);
    assert_true(error || ptrail_frame_item_address(&cursor.item) == 0x1000);
    ptrail_frame_cursor_deinit(&cursor);
    return error;
}

static struct ptrail_error *open_and_travel(void *context) {
    const struct trace_script *script = context;
    struct ptrail_trace *trace;
    struct ptrail_history *history = NULL;
    PTRAIL_TRY(ptrail_trace_create(script->recording, &script->thresholds, NULL, &trace));
    ptrail_trace_set_workers(trace, 1);
    struct ptrail_error *error = ptrail_history_create(trace, &history);
    if (!error)
        error = travel(history, ptrail_trace_thread(trace, 0));
    ptrail_history_destroy(history);
    ptrail_trace_release(trace);
    return error;
}

static void travelling_gives_an_error_and_leaks_nothing(void **state) {
    (void)state;
    struct trace_script script =
        trace_script_read("code 0x1000; main: call work; back: jmp*\n"
                          "code 0x2000; work: nop; spin: jcc spin; ret\n"
                          "code 0x3000; other: call work; jmp*\n"
                          "thread 1; header 10 main; tnt T; ovf; fup spin; tnt N; tip back; tip "
                          "other; tnt N; tip main");
    fail_each_allocation(open_and_travel, &script);
    trace_script_deinit(&script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_symbols_gives_an_error_and_leaks_nothing),
        cmocka_unit_test(travelling_gives_an_error_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
