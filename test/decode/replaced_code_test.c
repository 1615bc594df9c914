/* Code that is replaced again and again. */
#include "recording/builder.h"
#include "support/check.h"
#include "support/listing.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { STEADY = 0x100000, STEADY_BLOCKS = 1000, CHANGING = 0x200000, LONGEST_VERSION = 40 };

struct maker {
    struct ptrail_builder builder;
    struct encoder packets;
    struct address_list truth;
};

static void add_code(struct maker *maker, struct encoder *code, uint64_t address, uint64_t tsc) {
    struct ptrail_data *data;
    assert_ok(ptrail_data_adopt(code->bytes.items, code->bytes.count, &data));
    assert_ok(ptrail_builder_add_code(&maker->builder, 0, "code", data, address, tsc));
    ptrail_data_release(data);
}

/* Conditional branches that each lead to the next, and a direct jump to the code that changes. */
static void add_steady_code(struct maker *maker) {
    struct encoder code = {0};
    for (unsigned i = 0; i < STEADY_BLOCKS; i++)
        encode_bytes(&code, "\x74", 2);
    encode_bytes(&code, "\xe9", 1);
    encode_bytes(&code, &(uint32_t){CHANGING - STEADY - 2 * STEADY_BLOCKS - 5}, 4);
    add_code(maker, &code, STEADY, 0);
}

/* A version is some nops and an indirect jump. */
static void add_version(struct maker *maker, unsigned nops, uint64_t tsc) {
    struct encoder code = {0};
    for (unsigned i = 0; i < nops; i++)
        encode_bytes(&code, "\x90", 1);
    encode_bytes(&code, "\xff\xe0", 2);
    add_code(maker, &code, CHANGING, tsc);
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

/* Each version runs often enough to be in long runs. Gives the memory that decoding kept. */
static uint64_t check_versions(unsigned count) {
    struct maker maker = {0};
    size_t process;
    assert_ok(ptrail_builder_init(&maker.builder));
    assert_ok(ptrail_builder_add_process(&maker.builder, 1, NULL, &process));
    add_steady_code(&maker);
    for (uint64_t version = 0, seed = 1; version < count; version++) {
        unsigned nops = (unsigned)random_below(&seed, LONGEST_VERSION);
        add_version(&maker, nops, 100 * version);
        encode_header(&maker.packets, 100 * version + 1, STEADY);
        for (unsigned i = 0; i < 3; i++)
            run_once(&maker, nops);
    }
    struct ptrail_data *packets;
    struct ptrail_recorded_thread *recorded;
    struct ptrail_recording *recording;
    assert_ok(ptrail_data_adopt(maker.packets.bytes.items, maker.packets.bytes.count, &packets));
    assert_ok(ptrail_builder_add_thread(&maker.builder, process, 1, NULL, packets, &recorded));
    assert_ok(ptrail_builder_finish(&maker.builder, &recording));
    ptrail_builder_deinit(&maker.builder);
    ptrail_data_release(packets);

    struct ptrail_trace *trace;
    struct ptrail_statistics statistics;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    ptrail_trace_set_workers(trace, 1);
    assert_ok(ptrail_thread_statistics(ptrail_trace_thread(trace, 0), &statistics));
    struct listing listing = list_thread(ptrail_trace_thread(trace, 0));
    assert_same_addresses(&listing.instructions, &maker.truth);
    listing_deinit(&listing);
    free(maker.truth.addresses.items);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    return statistics.graph_bytes;
}

static void a_new_version_costs_only_its_own_code(void **state) {
    (void)state;
    enum { FEW = 10, MANY = 400, MOST_BYTES_FOR_EACH = 2048 };
    assert_in_range(check_versions(MANY) - check_versions(FEW), 0, MANY * MOST_BYTES_FOR_EACH);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_new_version_costs_only_its_own_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
