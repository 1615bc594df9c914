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

static struct owner owner_at(const struct ptrail_space *space, uint64_t address) {
    const struct ptrail_mapping *mapping = ptrail_space_find(space, address);
    return mapping ? (struct owner){mapping->module, mapping->offset + address - mapping->start}
                   : (struct owner){0};
}

static void differences_are_exactly_where_two_spaces_hold_other_code(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 2; round < 50; round++) {
        struct ptrail_builder builder;
        const struct ptrail_module *modules[MODULES];
        size_t process = begin(&builder, modules);
        for (uint64_t tsc = 1; tsc <= STEPS; tsc++) {
            uint64_t start = random_below(&seed, ADDRESSES - 8);
            struct ptrail_mapping mapping = {start, start + random_below(&seed, 8),
                                             start + random_below(&seed, 2),
                                             modules[random_below(&seed, MODULES)]};
            assert_ok(tsc % 5 ? ptrail_builder_map(&builder, process, mapping, tsc)
                              : ptrail_builder_unmap(&builder, process, start, mapping.end, tsc));
        }
        struct ptrail_recording *recording = finish(&builder);
        for (size_t i = 0; i < recording->spaces.count; i++) {
            const struct ptrail_space *a = recording->spaces.items[i],
                                      *b = recording->spaces.items[random_below(&seed, i + 1)];
            uint64_t expected = 0, found = 0, start, end = 0;
            for (uint64_t at = 0; at < ADDRESSES; at++) {
                struct owner one = owner_at(a, at), other = owner_at(b, at);
                expected |= (uint64_t)(one.module != other.module || one.offset != other.offset)
                            << at;
            }
            while (ptrail_space_difference(a, b, end, &start, &end))
                found |= (UINT64_C(1) << end) - (UINT64_C(1) << start);
            assert_int_equal(found, expected);
            assert_true(expected || a == b);
        }
        ptrail_recording_release(recording);
    }
}

static void epochs_and_forks_take_memory_only_for_what_changed(void **state) {
    (void)state;
    enum { COUNT = 20000, FORKS = 20, BYTES_EACH = 2000 };
    struct ptrail_builder builder;
    const struct ptrail_module *modules[MODULES];
    size_t parent = begin(&builder, modules), child;
    for (uint64_t i = 0; i < 2 * (uint64_t)COUNT; i++) {
        struct ptrail_mapping mapping = {i % COUNT * 32, i % COUNT * 32 + 6, 0, modules[i / COUNT]};
        assert_ok(ptrail_builder_map(&builder, parent, mapping, i));
    }
    size_t before_forks = builder.recording->arena.total_bytes;
    for (uint64_t pid = 2; pid < FORKS; pid++) {
        assert_ok(ptrail_builder_add_process(&builder, pid, NULL, &child));
        assert_ok(ptrail_builder_inherit(&builder, child, parent, 0));
        assert_ok(
            ptrail_builder_map(&builder, child, (struct ptrail_mapping){0, 6, pid, modules[1]}, 0));
    }
    struct ptrail_recording *recording;
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_builder_deinit(&builder);
    assert_int_equal(recording->processes.items[parent].epochs.count, COUNT + 1);
    assert_int_equal(recording->processes.items[parent].modules.count, MODULES);
    assert_ptr_equal(recording->processes.items[1].modules.items,
                     recording->processes.items[child].modules.items);
    assert_in_range(before_forks, 0, COUNT * BYTES_EACH);
    assert_in_range(recording->arena.total_bytes - before_forks, 0, 1 << 20);
    ptrail_recording_release(recording);
}

static void each_process_sees_the_changes_to_the_kernel_among_its_own(void **state) {
    (void)state;
    const uint64_t kernel = UINT64_C(0xffffffff81000000);
    struct ptrail_builder builder;
    const struct ptrail_module *modules[MODULES];
    size_t process = begin(&builder, modules);
    assert_ok(ptrail_builder_list_module(&builder, PTRAIL_ALL_PROCESSES, modules[2]));
    for (uint64_t i = 0; i < 3; i++) {
        assert_ok(ptrail_builder_map(&builder, process,
                                     (struct ptrail_mapping){0, 8, i, modules[0]}, 20 * i));
        assert_ok(ptrail_builder_map(&builder, PTRAIL_ALL_PROCESSES,
                                     (struct ptrail_mapping){kernel, kernel + 8, i, modules[2]},
                                     10 * i));
    }
    struct ptrail_recording *recording = finish(&builder);
    static const uint64_t expected[][3] = {{0, 0, 0}, {10, 0, 1}, {20, 1, 2}, {40, 2, 2}};
    assert_int_equal(recording->processes.items[process].epochs.count, PTRAIL_COUNT_OF(expected));
    for (size_t i = 0; i < PTRAIL_COUNT_OF(expected); i++) {
        const struct ptrail_epoch *epoch = &recording->processes.items[process].epochs.items[i];
        assert_int_equal(epoch->from_tsc, expected[i][0]);
        assert_int_equal(owner_at(epoch->space, 0).offset, expected[i][1]);
        assert_int_equal(owner_at(epoch->space, kernel).offset, expected[i][2]);
    }
    ptrail_recording_release(recording);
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
    assert_memory_equal(found, "bcef\0\0\0", sizeof found);
    assert_ok(ptrail_space_read(recording->spaces.items[0], 6, 4, found, &count));
    assert_int_equal(count, 0);
    assert_memory_equal(found, "\0\0ab", 4);
    ptrail_recording_release(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_time_sees_what_was_mapped_then),
        cmocka_unit_test(differences_are_exactly_where_two_spaces_hold_other_code),
        cmocka_unit_test(epochs_and_forks_take_memory_only_for_what_changed),
        cmocka_unit_test(each_process_sees_the_changes_to_the_kernel_among_its_own),
        cmocka_unit_test(reading_goes_across_mappings_and_stops_where_code_does),
        cmocka_unit_test(only_replaced_code_begins_an_epoch_and_equal_spaces_are_shared),
    };
    assert_ok(ptrail_data_copy((char[2 *ADDRESSES]){"abcdef"}, 2 * ADDRESSES, &bytes));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ptrail_data_release(bytes);
    return failures;
}
