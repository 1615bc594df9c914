#include "support/check.h"
#include "support/failing_allocator.h"
#include "support/random_trace.h"
#include "support/trace_script.h"
#include "trace/trace.h"

struct subject {
    struct ptrail_recording *recording;
    uint64_t instructions; /* of its first thread */
};

static struct ptrail_error *count_instructions(struct ptrail_cursor *cursor, uint64_t *count) {
    do {
        struct ptrail_item item;
        struct ptrail_time time;
        bool is_timed;
        PTRAIL_TRY(ptrail_cursor_item(cursor, &item));
        if (item.kind != PTRAIL_ITEM_INSTRUCTION)
            PTRAIL_TRY(ptrail_cursor_time(cursor, &is_timed, &time));
        *count += item.kind == PTRAIL_ITEM_INSTRUCTION;
    } while (ptrail_cursor_next(cursor));
    return NULL;
}

static struct ptrail_error *walk(struct ptrail_trace *trace, const struct subject *subject) {
    struct ptrail_cursor *cursor;
    PTRAIL_TRY(ptrail_cursor_create(ptrail_trace_thread(trace, 0), &cursor));
    uint64_t count = 0;
    struct ptrail_error *error = count_instructions(cursor, &count);
    ptrail_cursor_destroy(cursor);
    assert_true(error || count == subject->instructions);
    return error;
}

/* After a failure, the same trace must still give the right answer. */
static struct ptrail_error *decode_and_walk(void *context) {
    const struct subject *subject = context;
    struct ptrail_trace *trace;
    PTRAIL_TRY(ptrail_trace_create(subject->recording, NULL, NULL, &trace));
    ptrail_trace_set_workers(trace, 1);
    struct ptrail_error *error = walk(trace, subject);
    if (error)
        assert_ok(walk(trace, subject));
    ptrail_trace_release(trace);
    return error;
}

static void check_random_trace(struct random_style style) {
    uint64_t seed = 3;
    struct random_trace trace = random_trace_make(&seed, style);
    struct subject subject = {random_trace_recording(&trace, trace.packets.bytes.count),
                              trace.truth.addresses.count};
    assert_int_equal(fail_each_allocation(decode_and_walk, &subject), 0);
    ptrail_recording_release(subject.recording);
    random_trace_deinit(&trace);
}

static void short_blocks_with_rare_events(void **state) {
    (void)state;
    check_random_trace(
        (struct random_style){3000, 200, true, .has_timing = true, .has_rare_events = true});
}

static void a_block_of_several_chunks(void **state) {
    (void)state;
    check_random_trace(
        (struct random_style){200000, SIZE_MAX, true, .pads = true, .has_timing = true});
}

static void per_cpu_buffers(void **state) {
    (void)state;
    struct trace_script script = trace_script_read(
        "code 0x1000; a: syscall; untraced 1; untraced 2\n"
        "cpu 0; in 1 100; out 1 200; in 2 200; out 2 300; lost; in 1 700; out 1 800\n"
        "header 110 -; pge a; pgd -; tsc 210; pge a; pgd -; tsc 710; pge a; pgd -\n"
        "cpu 1; in 1 400; out 1 500; header 410 -; pge a; pgd -");
    struct subject subject = {script.recording, 3};
    assert_int_equal(fail_each_allocation(decode_and_walk, &subject), 0);
    trace_script_deinit(&script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_blocks_with_rare_events),
        cmocka_unit_test(a_block_of_several_chunks),
        cmocka_unit_test(per_cpu_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
