#include "recording/builder.h"
#include "support/check.h"
#include "support/sample_recording.h"

#include <string.h>

enum { ADDRESSES = 64, MODULES = 3, STEPS = 40 };

static struct ptrail_data *bytes;

static size_t begin(struct ptrail_builder *builder, const struct ptrail_module *modules[MODULES]) {
    static const char *const names[MODULES] = {"a", "b", "c"};
    size_t process;
    assert_ok(ptrail_builder_init(builder));
    assert_ok(ptrail_builder_add_process(builder, 1, NULL, &process));
    for (size_t i = 0; i < MODULES; i++)
        assert_ok(ptrail_builder_add_module(
            builder, process, &(struct ptrail_module){.system_path = names[i], .data = bytes},
            &modules[i]));
    return process;
}

static struct ptrail_recording *finish(struct ptrail_builder *builder) {
    struct ptrail_recording *recording;
    assert_ok(ptrail_builder_finish(builder, &recording));
    ptrail_builder_deinit(builder);
    check_recording(recording);
    return recording;
}

struct owner {
    const struct ptrail_module *module;
    uint64_t offset;
};

static void assert_holds(const struct ptrail_process *process, uint64_t tsc,
                         const struct owner expected[ADDRESSES]) {
    size_t begun = PTRAIL_COUNT_UP_TO(process->epochs.items, process->epochs.count, from_tsc, tsc);
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        if (!expected[address].module)
            continue;
        const struct ptrail_mapping *mapping =
            ptrail_space_find(process->epochs.items[begun - 1].space, address);
        assert_non_null(mapping);
        assert_ptr_equal(mapping->module, expected[address].module);
        assert_int_equal(mapping->offset + address - mapping->start, expected[address].offset);
    }
}

static void every_time_sees_what_was_mapped_then(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct ptrail_builder builder;
        const struct ptrail_module *modules[MODULES];
        size_t process = begin(&builder, modules);
        struct owner truth[STEPS + 1][ADDRESSES] = {0};
        for (uint64_t tsc = 1; tsc <= STEPS; tsc++) {
            uint64_t start = random_below(&seed, ADDRESSES - 16);
            struct ptrail_mapping mapping = {start, start + random_below(&seed, 16),
                                             start + random_below(&seed, 2),
                                             modules[random_below(&seed, MODULES)]};
            assert_ok(ptrail_builder_map(&builder, process, mapping, tsc));
            memcpy(truth[tsc], truth[tsc - 1], sizeof *truth);
            for (uint64_t at = start; at < mapping.end; at++)
                truth[tsc][at] = (struct owner){mapping.module, mapping.offset + at - start};
        }
        struct ptrail_recording *recording = finish(&builder);
        for (uint64_t tsc = 1; tsc <= STEPS; tsc++)
            assert_holds(&recording->processes.items[process], tsc, truth[tsc]);
        ptrail_recording_release(recording);
    }
}

static void only_replaced_code_begins_an_epoch_and_equal_spaces_are_shared(void **state) {
    (void)state;
    struct ptrail_builder builder;
    const struct ptrail_module *modules[MODULES];
    size_t parent = begin(&builder, modules), child;
    assert_ok(
        ptrail_builder_map(&builder, parent, (struct ptrail_mapping){0, 8, 0, modules[2]}, 1));
    for (uint64_t i = 0; i < 1000; i++)
        assert_ok(ptrail_builder_map(&builder, parent,
                                     (struct ptrail_mapping){8, 16, 0, modules[i % 2]}, 2 + i));
    assert_ok(ptrail_builder_add_process(&builder, 2, NULL, &child));
    assert_ok(ptrail_builder_inherit(&builder, child, parent, 0));
    struct ptrail_recording *recording = finish(&builder);
    assert_int_equal(recording->processes.items[parent].epochs.count, 1000);
    assert_int_equal(recording->processes.items[child].modules.count, 2);
    assert_int_equal(recording->spaces.count, 2);
    ptrail_recording_release(recording);
}

static void reading_goes_across_mappings_and_stops_where_code_does(void **state) {
    (void)state;
    struct ptrail_builder builder;
    const struct ptrail_module *modules[MODULES];
    size_t process = begin(&builder, modules), count;
    assert_ok(
        ptrail_builder_map(&builder, process, (struct ptrail_mapping){8, 11, 0, modules[0]}, 0));
    assert_ok(
        ptrail_builder_map(&builder, process, (struct ptrail_mapping){11, 13, 4, modules[1]}, 0));
    struct ptrail_recording *recording = finish(&builder);
    uint8_t found[8];
    assert_ok(ptrail_space_read(recording->spaces.items[0], 9, sizeof found, found, &count));
    assert_int_equal(count, 4);
    assert_memory_equal(found, "bcef", count);
    ptrail_recording_release(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_time_sees_what_was_mapped_then),
        cmocka_unit_test(reading_goes_across_mappings_and_stops_where_code_does),
        cmocka_unit_test(only_replaced_code_begins_an_epoch_and_equal_spaces_are_shared),
    };
    assert_ok(ptrail_data_copy((char[2 *ADDRESSES]){"abcdef"}, 2 * ADDRESSES, &bytes));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ptrail_data_release(bytes);
    return failures;
}
