#include "capture/ring.h"
#include "support/check.h"

enum { SIZE = 1 << 14 };

struct producer {
    uint8_t area[SIZE];
    uint64_t head;
};

/* Never zero, and with no period that divides the ring's size. */
static uint8_t byte_at(uint64_t position) {
    return (uint8_t)(position % 251 + 1);
}

static void produce(struct producer *producer, uint64_t count) {
    for (; count; count--, producer->head++)
        producer->area[producer->head % SIZE] = byte_at(producer->head);
}

static void assert_newest_bytes(struct ptrail_buffer *buffer, uint64_t head) {
    uint8_t bytes[SIZE];
    size_t size = PTRAIL_MIN(head, SIZE);
    assert_int_equal(buffer->data->size, size);
    assert_ok(ptrail_data_read(buffer->data, 0, size, bytes));
    for (size_t i = 0; i < size; i++)
        assert_int_equal(bytes[i], byte_at(head - size + i));
}

static uint64_t random_amount(uint64_t *seed) {
    const uint64_t amounts[] = {0, SIZE, random_below(seed, 20), random_below(seed, SIZE),
                                random_below(seed, 3 * SIZE)};
    return amounts[random_below(seed, PTRAIL_COUNT_OF(amounts))];
}

static void follow_producer(uint64_t seed, bool knows_head) {
    struct producer producer = {0};
    struct ptrail_ring ring = {0};
    struct ptrail_buffer earlier = {0};
    for (int stop = 0; stop < 12; stop++) {
        uint64_t earlier_head = producer.head;
        produce(&producer, random_amount(&seed));
        assert_ok(knows_head ? ptrail_ring_update(&ring, producer.area, SIZE, producer.head)
                             : ptrail_ring_update_at_offset(&ring, producer.area, SIZE,
                                                            producer.head % SIZE));
        struct ptrail_buffer buffer = {0};
        assert_ok(ptrail_ring_share(&ring, &buffer));
        assert_newest_bytes(&buffer, producer.head);
        if (earlier.data) {
            assert_newest_bytes(&earlier, earlier_head);
            assert_int_equal(buffer.stream_id, earlier.stream_id);
            uint64_t growth = ring.head - earlier.origin - earlier.data->size;
            uint64_t produced = producer.head - earlier_head;
            assert_true(knows_head || produced < SIZE ? growth == produced : growth >= SIZE);
        }
        ptrail_data_release(earlier.data);
        earlier = buffer;
    }
    ptrail_data_release(earlier.data);
    ptrail_ring_deinit(&ring);
}

static void holds_the_newest_bytes_at_each_stop(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        follow_producer(seed, true);
        follow_producer(seed, false);
    }
}

static void many_steps_leave_few_parts(void **state) {
    (void)state;
    struct producer producer = {0};
    struct ptrail_ring ring = {0};
    for (int step = 0; step < 5000; step++) {
        produce(&producer, 11);
        assert_ok(ptrail_ring_update(&ring, producer.area, SIZE, producer.head));
    }
    assert_in_range(ring.parts.count, 1, 8);
    ptrail_ring_deinit(&ring);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holds_the_newest_bytes_at_each_stop),
        cmocka_unit_test(many_steps_leave_few_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
