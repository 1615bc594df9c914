/* Code that is replaced again and again, and processes that share their code. */
#include "recording/builder.h"
#include "support/check.h"
#include "support/listing.h"
#include "support/sample_code.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { STEADY = 0x100000, STEADY_BLOCKS = 1000, CHANGING = 0x200000, LONGEST_VERSION = 40 };

struct maker {
    struct ptrail_builder builder;
    struct encoder packets;
    struct address_list truth;
};

static void add_code(struct maker *maker, size_t process, struct encoder *code, uint64_t address,
                     uint64_t tsc) {
    struct ptrail_data *data;
    assert_ok(ptrail_data_adopt(code->bytes.items, code->bytes.count, &data));
    assert_ok(add_sample_code(&maker->builder, process, "code", data, address, tsc));
    ptrail_data_release(data);
}

/* Conditional branches that each lead to the next, and a direct jump to the code that changes. */
static void add_steady_code(struct maker *maker) {
    struct encoder code = {0};
    for (unsigned i = 0; i < STEADY_BLOCKS; i++)
        encode_bytes(&code, "\x74", 2);
    encode_bytes(&code, "\xe9", 1);
    encode_bytes(&code, &(uint32_t){CHANGING - STEADY - 2 * STEADY_BLOCKS - 5}, 4);
    add_code(maker, 0, &code, STEADY, 0);
}

/* A version is some nops and an indirect jump. */
static void add_version(struct maker *maker, size_t process, unsigned nops, uint64_t tsc) {
    struct encoder code = {0};
    for (unsigned i = 0; i < nops; i++)
        encode_bytes(&code, "\x90", 1);
    encode_bytes(&code, "\xff\xe0", 2);
    add_code(maker, process, &code, CHANGING, tsc);
}

static void run_once(struct maker *maker, unsigned nops) {
    for (unsigned i = 0; i <= STEADY_BLOCKS; i++)
        address_list_add(&maker->truth, STEADY + 2 * i);
    for (unsigned i = 0; i <= nops; i++)
        address_list_add(&maker->truth, CHANGING + i);
    for (unsigned i = 0; i < STEADY_BLOCKS; i += 5)
        encode_outcomes(&maker->packets, 1 << 5 | i % 7, false);
    encode_address(&maker->packets, ppt_tip, STEADY, 0);
}

static void add_thread(struct maker *maker, size_t process) {
    struct ptrail_data *packets;
    struct ptrail_recorded_thread *recorded;
    assert_ok(ptrail_data_adopt(maker->packets.bytes.items, maker->packets.bytes.count, &packets));
    assert_ok(
        ptrail_builder_add_thread(&maker->builder, process, process + 1, NULL, packets, &recorded));
    ptrail_data_release(packets);
    maker->packets = (struct encoder){0};
}

/* Each version runs in a new fork or else in the first process, often enough to be in long runs. */
static struct ptrail_recording *record_versions(struct maker *maker, unsigned count, bool forks) {
    size_t process;
    assert_ok(ptrail_builder_init(&maker->builder));
    assert_ok(ptrail_builder_add_process(&maker->builder, 1, NULL, &process));
    add_steady_code(maker);
    for (uint64_t version = 0, seed = 1; version < count; version++) {
        if (forks) {
            assert_ok(ptrail_builder_add_process(&maker->builder, version + 2, NULL, &process));
            assert_ok(ptrail_builder_inherit(&maker->builder, process, 0, 100 * version));
        }
        unsigned nops = (unsigned)random_below(&seed, LONGEST_VERSION);
        add_version(maker, process, nops, 100 * version);
        encode_header(&maker->packets, 100 * version + 1, STEADY);
        for (unsigned i = 0; i < 3; i++)
            run_once(maker, nops);
        if (forks || version + 1 == count)
            add_thread(maker, process);
    }
    struct ptrail_recording *recording;
    assert_ok(ptrail_builder_finish(&maker->builder, &recording));
    ptrail_builder_deinit(&maker->builder);
    return recording;
}

static void add_address(void *list, struct ptrail_cursor *cursor, const struct ptrail_item *item) {
    (void)cursor;
    if (item->kind == PTRAIL_ITEM_INSTRUCTION)
        address_list_add(list, item->value);
}

/* Gives the memory that decoding kept. */
static uint64_t check_versions(unsigned count, bool forks) {
    struct maker maker = {0};
    struct ptrail_recording *recording = record_versions(&maker, count, forks);
    struct ptrail_trace *trace;
    struct ptrail_statistics statistics = {0};
    struct address_list found = {0};
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    ptrail_trace_set_workers(trace, 1);
    for (size_t i = 0; i < recording->threads.count; i++)
        assert_ok(ptrail_thread_statistics(ptrail_trace_thread(trace, i), &statistics));
    for (size_t i = 0; i < recording->threads.count; i++)
        for_each_item(ptrail_trace_thread(trace, i), add_address, &found);
    assert_same_addresses(&found, &maker.truth);
    free(found.addresses.items);
    free(maker.truth.addresses.items);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    return statistics.graph_bytes;
}

static void a_new_version_costs_only_its_own_code(void **state) {
    (void)state;
    enum { FEW = 10, MANY = 400, MOST_BYTES_FOR_EACH = 2048 };
    for (unsigned forks = 0; forks < 2; forks++)
        assert_in_range(check_versions(MANY, forks) - check_versions(FEW, forks), 0,
                        MANY * MOST_BYTES_FOR_EACH);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_new_version_costs_only_its_own_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
