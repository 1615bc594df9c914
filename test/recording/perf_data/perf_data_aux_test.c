/* The trace bytes that a perf.data file yields, against a model of the ring that perf copied. */
#include "support/check.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <linux/perf_event.h>
#include <stdlib.h>

enum { RING_BYTES = 4096, STREAM_BYTES = 60000 };

struct model {
    struct sample_perf perf;
    struct encoder stream, expected;
    PTRAIL_ARRAY(uint64_t) gaps;
    size_t copied; /* of the stream */
};

/* Zeros are common, since padding must not be told by its value. */
static struct model begin(uint64_t *seed, struct sample_perf perf) {
    struct model model = {.perf = perf};
    model.perf.pid = model.perf.tid = 1;
    for (uint64_t tsc = 1; model.stream.bytes.count < STREAM_BYTES; tsc++) {
        encode_header(&model.stream, tsc, 0);
        for (uint64_t left = random_below(seed, 300); left; left--) {
            uint8_t byte = random_below(seed, 4) ? (uint8_t)random_below(seed, 256) : 0;
            encode_bytes(&model.stream, &byte, 1);
        }
    }
    return model;
}

static void expect_gap(struct model *model) {
    assert_true(PTRAIL_PUSH(&model->gaps, model->expected.bytes.count));
}

/* Before a gap and at the end, nothing can tell padding from PAD packets. */
static void expect_padding(struct model *model, size_t last_size) {
    encode_bytes(&model->expected, &(uint64_t){0}, -last_size % sizeof(uint64_t));
}

static void expect_up_to(struct model *model, size_t end) {
    encode_bytes(&model->expected, model->stream.bytes.items + model->copied, end - model->copied);
    model->copied = end;
}

static void finish(struct model *model) {
    struct ptrail_recording *recording =
        load_recording(sample_perf_write(&model->perf, scratch_path("perf.data")), NULL);
    const struct ptrail_buffer *buffer = &recording->threads.items[0].buffer;
    static uint8_t found[2 * STREAM_BYTES];
    assert_int_equal(buffer->gaps.count, model->gaps.count);
    assert_int_equal(buffer->data->size, model->expected.bytes.count);
    assert_ok(ptrail_data_read(buffer->data, 0, buffer->data->size, found));
    assert_memory_equal(found, model->expected.bytes.items, buffer->data->size);
    for (size_t i = 0; i < model->gaps.count; i++)
        assert_int_equal(buffer->gaps.items[i], model->gaps.items[i]);
    ptrail_recording_release(recording);
    free(model->stream.bytes.items);
    free(model->expected.bytes.items);
    free(model->gaps.items);
}

static void padding_goes_and_lost_trace_is_a_gap(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 20; round++) {
        struct model model = begin(&seed, (struct sample_perf){.is_pipe = round % 2});
        for (size_t start = 0; start < STREAM_BYTES - RING_BYTES; start = model.copied) {
            for (uint64_t reports = 1 + random_below(&seed, 3); reports; reports--) {
                size_t size = 1 + random_below(&seed, RING_BYTES / 4);
                uint64_t loss =
                    random_below(&seed, 2) ? PERF_AUX_FLAG_TRUNCATED : PERF_AUX_FLAG_PARTIAL;
                bool has_loss = !random_below(&seed, 10);
                sample_perf_report(&model.perf, model.copied, size, has_loss ? loss : 0);
                expect_up_to(&model, model.copied + size);
                if (has_loss)
                    expect_gap(&model);
            }
            sample_perf_trace(&model.perf, start, model.stream.bytes.items + start,
                              model.copied - start);
        }
        finish(&model);
    }
}

/* As perf does, copies the whole ring whenever it may have come round, and else what is new. */
static void take_snapshots(struct model *model, uint64_t *seed, bool hides_offsets) {
    size_t last_size = 0;
    while (model->copied < STREAM_BYTES - 2 * RING_BYTES) {
        size_t added = random_below(seed, 8) ? random_below(seed, RING_BYTES * 3 / 2) : 0;
        size_t head = PTRAIL_MAX(model->copied + added, 1);
        /* Nothing tells a whole lap from several, nor bytes alone an overlap with no PSB in it. */
        if (added <= RING_BYTES && added > RING_BYTES - (hides_offsets ? 400 : 8))
            continue;
        bool is_whole = head >= RING_BYTES &&
                        (hides_offsets || added >= RING_BYTES || !added || random_below(seed, 2));
        size_t start = is_whole ? head - RING_BYTES : hides_offsets ? 0 : model->copied;
        if (start == head)
            continue;
        if (start > model->copied && model->copied) {
            expect_padding(model, last_size);
            expect_gap(model);
        }
        model->copied = PTRAIL_MAX(model->copied, start);
        expect_up_to(model, head);
        sample_perf_trace(&model->perf, hides_offsets ? 0 : start % RING_BYTES,
                          model->stream.bytes.items + start, last_size = head - start);
    }
    expect_padding(model, last_size);
}

static void overlapping_snapshots_count_once(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        struct model model = begin(&seed, (struct sample_perf){.is_snapshots = true});
        take_snapshots(&model, &seed, round % 3 == 0);
        finish(&model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_goes_and_lost_trace_is_a_gap),
        cmocka_unit_test(overlapping_snapshots_count_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
