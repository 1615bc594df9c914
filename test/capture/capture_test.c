/* Following threads as they come and go, with a recorder that only counts locked memory. */
#include "capture/capture.h"
#include "support/check.h"

#define KIB UINT64_C(1024)

enum { MAX_TID = 400, PACKET_BYTES = 8192 };

static struct mock {
    struct ptrail_recorder recorder;
    uint64_t sizes[MAX_TID + 1], unlocked;
} mock;

static uint64_t choose_buffer_size(struct ptrail_recorder *recorder, size_t thread_count,
                                   const struct ptrail_capture_options *options) {
    (void)recorder, (void)options;
    uint64_t size = PTRAIL_DEFAULT_BUFFER_SIZE;
    while (size > PTRAIL_MIN_BUFFER_SIZE && size * thread_count > mock.unlocked)
        size /= 2;
    return size;
}

static struct ptrail_error *start_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                         const struct ptrail_capture_options *options) {
    (void)recorder;
    if (options->buffer_size > mock.unlocked)
        return ptrail_fail("past the locked-memory limit");
    mock.unlocked -= mock.sizes[tid] = options->buffer_size;
    return NULL;
}

static struct ptrail_error *stop_thread(struct ptrail_recorder *recorder, uint64_t tid) {
    (void)recorder;
    mock.unlocked += mock.sizes[tid];
    mock.sizes[tid] = 0;
    return NULL;
}

static struct ptrail_error *collect_thread(struct ptrail_recorder *recorder, uint64_t tid,
                                           struct ptrail_buffer *buffer) {
    (void)recorder, (void)tid;
    static const char packets[PACKET_BYTES];
    return ptrail_data_copy(packets, sizeof packets, &buffer->data);
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording) {
    (void)recorder, (void)recording;
    return NULL;
}

static void destroy(struct ptrail_recorder *recorder) {
    (void)recorder;
}

static const struct ptrail_recorder_methods methods = {.choose_buffer_size = choose_buffer_size,
                                                       .start_thread = start_thread,
                                                       .stop_thread = stop_thread,
                                                       .collect_thread = collect_thread,
                                                       .collect = collect,
                                                       .destroy = destroy};

static uint64_t tids[MAX_TID];
static struct ptrail_inferior inferior;

static struct ptrail_capture *start(uint64_t lockable, struct ptrail_capture_options options) {
    struct ptrail_capture *capture;
    mock = (struct mock){{&methods}, .unlocked = lockable};
    tids[0] = 1;
    inferior = (struct ptrail_inferior){1, true, true, tids, 1};
    assert_ok(ptrail_capture_create(&mock.recorder, &capture));
    assert_ok(ptrail_capture_follow(capture, &inferior));
    assert_ok(ptrail_capture_start_process(capture, &inferior, &options));
    return capture;
}

static struct ptrail_error *add_thread(struct ptrail_capture *capture, uint64_t tid) {
    inferior.starting_tid = tids[inferior.tid_count++] = tid;
    assert_ok(ptrail_capture_follow(capture, &inferior));
    return ptrail_capture_take_refusal(capture);
}

static void later_threads_get_smaller_rings(void **state) {
    (void)state;
    struct ptrail_capture *capture = start(12288 * KIB, (struct ptrail_capture_options){0});
    for (uint64_t tid = 2; tid <= 100; tid++)
        assert_ok(add_thread(capture, tid));
    assert_int_equal(mock.sizes[1], 1024 * KIB);
    assert_int_equal(mock.sizes[2], 512 * KIB);
    assert_true(mock.sizes[50] > PTRAIL_MIN_BUFFER_SIZE);
    ptrail_capture_destroy(capture);
}

static void only_a_thread_that_gets_no_ring_at_all_is_refused(void **state) {
    (void)state;
    struct ptrail_capture *capture = start(84 * KIB, (struct ptrail_capture_options){64 * KIB});
    assert_ok(add_thread(capture, 2));
    assert_ok(add_thread(capture, 3));
    assert_int_equal(mock.sizes[2], 16 * KIB);
    assert_int_equal(mock.sizes[3], 4 * KIB);
    assert_fails(add_thread(capture, 4), "Thread 4 can't be traced: past the locked-memory limit");
    ptrail_capture_destroy(capture);
}

static void exited_threads_keep_their_packets_while_there_is_room(void **state) {
    (void)state;
    struct ptrail_capture_options options = {4 * KIB, .total_size_limit = 24 * KIB};
    struct ptrail_capture *capture = start(UINT32_MAX, options);
    for (uint64_t tid = 2; tid <= 5; tid++) {
        inferior.tid_count = 1;
        assert_ok(add_thread(capture, tid));
    }
    struct ptrail_recording *recording;
    assert_ok(ptrail_capture_snapshot(capture, &inferior, &recording));
    static const struct {
        uint64_t tid;
        enum ptrail_coverage coverage;
        bool has_exited, has_packets;
    } expected[] = {{1, PTRAIL_COVERAGE_LATE},
                    {5, PTRAIL_COVERAGE_WHOLE},
                    {2, PTRAIL_COVERAGE_GIVEN_UP, true},
                    {3, PTRAIL_COVERAGE_WHOLE, true, true},
                    {4, PTRAIL_COVERAGE_WHOLE, true, true}};
    assert_int_equal(recording->threads.count, PTRAIL_COUNT_OF(expected));
    for (size_t i = 0; i < PTRAIL_COUNT_OF(expected); i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        assert_int_equal(thread->tid, expected[i].tid);
        assert_int_equal(thread->buffer.coverage, expected[i].coverage);
        assert_int_equal(thread->ending.kind == PTRAIL_ENDING_EXITED, expected[i].has_exited);
        assert_int_equal(thread->buffer.data != NULL, expected[i].has_packets);
    }
    assert_true(recording->hides_time);
    ptrail_recording_release(recording);
    ptrail_capture_destroy(capture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_threads_get_smaller_rings),
        cmocka_unit_test(only_a_thread_that_gets_no_ring_at_all_is_refused),
        cmocka_unit_test(exited_threads_keep_their_packets_while_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
