#include "recording/switches.h"
#include "support/check.h"

#include <linux/perf_event.h>
#include <stdlib.h>

struct record {
    struct perf_event_header header;
    uint32_t other_pid, other_tid, pid, tid;
    uint64_t ns;
};

static const struct ptrail_clock TWO_GHZ = {true, 1 << 30, 31, 100};

static struct record switch_at(uint64_t ns, uint32_t tid, bool is_out) {
    uint16_t misc = is_out ? PERF_RECORD_MISC_SWITCH_OUT : 0;
    return (struct record){{PERF_RECORD_SWITCH_CPU_WIDE, misc, 32}, 9, 9, 1, tid, ns};
}

static struct ptrail_error *parse(const void *bytes, size_t size, struct ptrail_cpu *cpu) {
    struct ptrail_data *data;
    assert_ok(ptrail_data_copy(bytes, size, &data));
    struct ptrail_error *error = ptrail_switches_parse(data, &TWO_GHZ, cpu);
    ptrail_data_release(data);
    return error;
}

static void equal_times_lost_records_and_a_cut_end_are_kept(void **state) {
    (void)state;
    const struct record records[] = {switch_at(110, 2, true),         switch_at(110, 3, false),
                                     {{PERF_RECORD_THROTTLE, 0, 32}}, {{PERF_RECORD_LOST, 0, 32}},
                                     switch_at(150, 4, false),        switch_at(160, 4, true)};
    const struct ptrail_switch expected[] = {{20, 1, 2, PTRAIL_SWITCH_OUT},
                                             {20, 1, 3, PTRAIL_SWITCH_IN},
                                             {20, 0, 0, PTRAIL_SWITCH_LOST},
                                             {100, 1, 4, PTRAIL_SWITCH_IN},
                                             {100, 0, 0, PTRAIL_SWITCH_LOST}};
    for (size_t cut = 1; cut < sizeof *records; cut++) {
        struct ptrail_cpu cpu = {0};
        assert_ok(parse(records, sizeof records - cut, &cpu));
        assert_int_equal(cpu.switches.count, PTRAIL_COUNT_OF(expected));
        for (size_t i = 0; i < cpu.switches.count; i++)
            assert_memory_equal(&cpu.switches.items[i], &expected[i],
                                offsetof(struct ptrail_switch, kind) + sizeof expected->kind);
        free(cpu.switches.items);
    }
}

static void damage_is_placed_and_named(void **state) {
    (void)state;
    const struct {
        struct record second;
        const char *reason;
    } cases[] = {
        {{{1, 0, 0}}, "for cpu 7 at offset 32. A record of 0 bytes was found."},
        {{{1, 0, 8001}}, "A record of 8001 bytes was found."},
        {{{PERF_RECORD_SWITCH_CPU_WIDE, 0, 24}}, "A record of 24 bytes was found."},
        {{{119, 0, 32}}, "Invalid record type 119 was found."},
        {switch_at(105, 2, true), "Previous TSC= 20, current TSC = 10."},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        const struct record records[] = {switch_at(110, 2, false), cases[i].second};
        struct ptrail_cpu cpu = {.id = 7};
        assert_fails(parse(records, sizeof records, &cpu), cases[i].reason);
        free(cpu.switches.items);
    }
}

static void written_switches_keep_their_tsc_and_rise_for_lldb(void **state) {
    (void)state;
    struct ptrail_switch switches[200];
    for (uint64_t i = 0, seed = 1, tsc = 50; i < PTRAIL_COUNT_OF(switches); i++)
        switches[i] = (struct ptrail_switch){tsc += random_below(&seed, 6), 1, 2, i % 2};
    struct ptrail_data *data;
    struct ptrail_cpu cpu = {0};
    assert_ok(ptrail_switches_encode(switches, PTRAIL_COUNT_OF(switches), &TWO_GHZ, &data));
    assert_ok(ptrail_switches_parse(data, &TWO_GHZ, &cpu));
    assert_int_equal(cpu.switches.count, PTRAIL_COUNT_OF(switches));
    for (size_t i = 0; i < cpu.switches.count; i++)
        assert_int_equal(cpu.switches.items[i].tsc, switches[i].tsc);
    for (uint64_t offset = 0, last_ns = 0; offset < data->size; offset += sizeof(struct record)) {
        struct record record;
        assert_ok(ptrail_data_read(data, offset, sizeof record, &record));
        if (record.header.type != PERF_RECORD_SWITCH_CPU_WIDE)
            continue;
        assert_true(record.ns > last_ns);
        last_ns = record.ns;
    }
    free(cpu.switches.items);
    ptrail_data_release(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_times_lost_records_and_a_cut_end_are_kept),
        cmocka_unit_test(damage_is_placed_and_named),
        cmocka_unit_test(written_switches_keep_their_tsc_and_rise_for_lldb),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
