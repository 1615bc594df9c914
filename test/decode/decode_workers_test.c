/* Traces of many batches: in parallel, interrupted, and from one stop to the next. */
#include "support/check.h"
#include "support/listing.h"
#include "support/trace_script.h"
#include "trace/internals.h"

#include <stdio.h>

static struct random_trace make_long_trace(size_t psb_bytes, bool has_rare_events) {
    uint64_t seed = 5;
    return random_trace_make(&seed, (struct random_style){.instructions = 1500000,
                                                          .psb_bytes = psb_bytes,
                                                          .compresses_returns = true,
                                                          .pads = true,
                                                          .has_timing = true,
                                                          .has_rare_events = has_rare_events});
}

static void check_worker_counts(size_t psb_bytes, bool has_rare_events) {
    struct random_trace trace = make_long_trace(psb_bytes, has_rare_events);
    assert_true(trace.packets.bytes.count > 800000);
    struct ptrail_recording *recording = random_trace_recording(&trace, trace.packets.bytes.count);
    struct listing alone = list_with_ptrail(recording, true, 1);
    assert_same_addresses(&alone.instructions, &trace.truth);
    for (unsigned workers = 2; workers < 1000; workers *= 20) {
        struct listing together = list_with_ptrail(recording, true, workers);
        assert_int_equal(together.hash, alone.hash);
        listing_deinit(&together);
    }
    listing_deinit(&alone);
    ptrail_recording_release(recording);
    random_trace_deinit(&trace);
}

static void any_number_of_workers_gives_the_same_items(void **state) {
    (void)state;
    check_worker_counts(64, true);
    check_worker_counts(16384, false);
}

static void blocks_longer_than_a_batch(void **state) {
    (void)state;
    check_worker_counts(600000, false);
    check_worker_counts(600000, true);
}

static void many_gaps_take_little_memory(void **state) {
    (void)state;
    enum { GAPS = 50000, MOST_BYTES_FOR_EACH = 24 };
    struct random_trace random = {0};
    encode_bytes(&random.code, "\x74\xfe", 2);
    for (size_t i = 0; i < GAPS; i++) {
        encode_header(&random.packets, 1 + i / 2, RANDOM_CODE_ADDRESS);
        encode_outcomes(&random.packets, 3, false);
    }
    size_t size = random.packets.bytes.count;
    struct ptrail_recording *recording = random_trace_recording(&random, size);
    for (size_t i = 1; i <= GAPS; i++)
        assert_true(PTRAIL_PUSH(&recording->threads.items[0].buffer.gaps, i * (size / GAPS)));
    struct ptrail_trace *trace;
    struct ptrail_statistics statistics;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    struct listing listing = list_thread(&trace->threads[0]);
    assert_ok(ptrail_thread_statistics(&trace->threads[0], &statistics));
    assert_int_equal(listing.errors, GAPS);
    assert_int_equal(statistics.instructions, GAPS);
    assert_int_equal(statistics.events[PTRAIL_EVENT_CLOCK_TICK], GAPS / 2);
    assert_in_range(statistics.index_bytes, 0, GAPS * MOST_BYTES_FOR_EACH);
    listing_deinit(&listing);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    random_trace_deinit(&random);
}

static bool allow_reports(void *allowed, const char *task, uint64_t done, uint64_t total) {
    (void)task, (void)done, (void)total;
    return (*(int *)allowed)-- > 0;
}

static void an_interrupted_decode_leaves_the_trace_usable(void **state) {
    (void)state;
    struct random_trace random = make_long_trace(4096, false);
    struct ptrail_recording *recording =
        random_trace_recording(&random, random.packets.bytes.count);
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    int allowed = 1;
    struct ptrail_statistics statistics;
    ptrail_trace_set_progress(trace, (struct ptrail_progress){allow_reports, &allowed});
    assert_fails(ptrail_thread_statistics(ptrail_trace_thread(trace, 0), &statistics),
                 "interrupted");

    ptrail_trace_set_progress(trace, (struct ptrail_progress){0});
    struct listing listing = list_thread(ptrail_trace_thread(trace, 0));
    assert_same_addresses(&listing.instructions, &random.truth);
    listing_deinit(&listing);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    random_trace_deinit(&random);
}

/* Shows the bytes from `origin` up to `end` as a ring would, with the code of `like`. */
static struct ptrail_recording *ring_at(const struct random_trace *random, uint64_t origin,
                                        size_t end, const struct ptrail_recording *like) {
    struct ptrail_recording *recording = random_trace_recording(random, end);
    struct ptrail_buffer *buffer = &recording->threads.items[0].buffer;
    struct ptrail_data_part kept = {buffer->data, origin, end - origin};
    assert_ok(ptrail_data_join(&kept, 1, &buffer->data));
    ptrail_data_release(kept.data);
    buffer->stream_id = 1;
    buffer->origin = origin;
    if (like) {
        ptrail_data_release(recording->modules.items[0]->data);
        recording->modules.items[0]->data = ptrail_data_retain(like->modules.items[0]->data);
    }
    return recording;
}

static void a_later_stop_keeps_what_was_decoded(void **state) {
    (void)state;
    struct random_trace random = make_long_trace(4096, false);
    size_t size = random.packets.bytes.count;
    struct ptrail_recording *earlier = ring_at(&random, 1001, size - 5000, NULL);
    struct ptrail_recording *later = ring_at(&random, 6001, size, earlier);
    struct ptrail_recording *other_code = ring_at(&random, 6001, size, NULL);
    struct ptrail_trace *first, *second, *third;
    struct ptrail_statistics statistics;
    assert_ok(ptrail_trace_create(earlier, NULL, NULL, &first));
    assert_ok(ptrail_thread_statistics(&first->threads[0], &statistics));
    assert_ok(ptrail_trace_create(later, NULL, first, &second));
    assert_ok(ptrail_trace_create(other_code, NULL, first, &third));
    const struct ptrail_batch *batch = first->threads[0].first_pass.batches.items[1];
    ptrail_trace_release(first);
    ptrail_recording_release(earlier);

    assert_int_equal(third->threads[0].first_pass.batches.count, 0);
    struct listing kept = list_thread(&second->threads[0]), fresh = list_thread(&third->threads[0]);
    assert_ptr_equal(second->threads[0].first_pass.batches.items[1], batch);
    assert_int_equal(kept.hash, fresh.hash);
    listing_deinit(&kept);
    listing_deinit(&fresh);
    ptrail_trace_release(second);
    ptrail_trace_release(third);
    ptrail_recording_release(later);
    ptrail_recording_release(other_code);
    random_trace_deinit(&random);
}

static size_t count_shared(const struct ptrail_thread *thread) {
    size_t count = 0;
    for (size_t i = 0; i < thread->first_pass.batches.count; i++)
        count += thread->first_pass.batches.items[i]->references > 1;
    return count;
}

/* A ring of 100 PSB blocks. The first runs at 0x9000, and the others in a loop at 0x1000. */
static struct trace_script looping_at_stop(const char *code, const struct trace_script *earlier) {
    char text[200];
    snprintf(text, sizeof text, "code 0x1000; a: jcc a; %s; thread 1", code);
    struct trace_script script = trace_script_read(text);
    struct encoder packets = {0};
    for (uint64_t tsc = 1; tsc <= 100; tsc++) {
        encode_header(&packets, tsc, tsc == 1 ? 0x9000 : 0x1000);
        for (unsigned i = 0; i < 1000; i++)
            encode_bytes(&packets, i % 10 ? "" : "\xfe", 1);
    }
    struct ptrail_buffer *buffer = &script.recording->threads.items[0].buffer;
    ptrail_data_release(buffer->data);
    assert_ok(ptrail_data_adopt(packets.bytes.items, packets.bytes.count, &buffer->data));
    buffer->stream_id = 1;
    if (earlier) {
        struct ptrail_module *module = script.recording->modules.items[0];
        ptrail_data_release(module->data);
        module->data = ptrail_data_retain(earlier->recording->modules.items[0]->data);
    }
    return script;
}

static void new_code_costs_only_the_batches_that_it_can_change(void **state) {
    (void)state;
    static const struct {
        const char *code;
        size_t shared; /* of seven, the last of which is never settled */
    } stops[] = {
        {"", 6},
        {"code 0x9000; b: jcc b", 5},
        {"code 0x1000 200; nop; jcc a", 6},
        {"code 0x1000 50; nop; jcc a", 3},
    };
    struct trace_script earlier = looping_at_stop("", NULL);
    struct ptrail_trace *first;
    assert_ok(ptrail_trace_create(earlier.recording, NULL, NULL, &first));
    assert_ok(ptrail_thread_decode(&first->threads[0]));
    for (size_t i = 0; i < PTRAIL_COUNT_OF(stops); i++) {
        struct trace_script later = looping_at_stop(stops[i].code, &earlier);
        struct ptrail_trace *second;
        assert_ok(ptrail_trace_create(later.recording, NULL, first, &second));
        struct listing kept = list_thread(&second->threads[0]);
        struct listing fresh = list_with_ptrail(later.recording, true, 1);
        assert_int_equal(kept.hash, fresh.hash);
        assert_int_equal(count_shared(&second->threads[0]), stops[i].shared);
        listing_deinit(&kept);
        listing_deinit(&fresh);
        ptrail_trace_release(second);
        trace_script_deinit(&later);
    }
    ptrail_trace_release(first);
    trace_script_deinit(&earlier);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_workers_gives_the_same_items),
        cmocka_unit_test(blocks_longer_than_a_batch),
        cmocka_unit_test(many_gaps_take_little_memory),
        cmocka_unit_test(an_interrupted_decode_leaves_the_trace_usable),
        cmocka_unit_test(a_later_stop_keeps_what_was_decoded),
        cmocka_unit_test(new_code_costs_only_the_batches_that_it_can_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
