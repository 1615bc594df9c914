/* Seeded random programs and traces, against their truth and against libipt. */
#include "decode/code/instruction.h"
#include "support/check.h"
#include "support/listing.h"

#include <stdlib.h>
#include <string.h>

static void the_fast_and_the_plain_walk_equal_the_truth_and_libipt(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        struct random_trace trace = random_trace_make(&seed, random_style(&seed));
        struct ptrail_recording *recording =
            random_trace_recording(&trace, trace.packets.bytes.count);
        struct listing reference = list_with_libipt(recording);
        assert_same_addresses(&reference.instructions, &trace.truth);
        for (unsigned is_fast = 0; is_fast < 2; is_fast++) {
            struct listing ours = list_with_ptrail(recording, is_fast, 1);
            assert_same_addresses(&ours.instructions, &reference.instructions);
            assert_int_equal(ours.errors, reference.errors);
            assert_true(!is_fast || ours.hash == reference.hash);
            reference.hash = ours.hash;
            listing_deinit(&ours);
        }
        listing_deinit(&reference);
        ptrail_recording_release(recording);
        random_trace_deinit(&trace);
    }
}

static void a_trace_that_is_cut_anywhere_lists_the_truth_up_to_the_cut(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round;
        struct random_style style = random_style(&seed);
        style.instructions = 1000;
        struct random_trace trace = random_trace_make(&seed, style);
        for (size_t size = 0; size <= trace.packets.bytes.count; size++) {
            struct ptrail_recording *recording = random_trace_recording(&trace, size);
            struct listing ours = list_with_ptrail(recording, true, 1);
            size_t passed =
                PTRAIL_COUNT_UP_TO(trace.progress.items, trace.progress.count, offset, size);
            assert_true(!passed || ours.instructions.addresses.count >=
                                       trace.progress.items[passed - 1].instructions);
            struct address_list start = trace.truth;
            start.addresses.count =
                PTRAIL_MIN(start.addresses.count, ours.instructions.addresses.count);
            assert_same_addresses(&ours.instructions, &start);
            listing_deinit(&ours);
            ptrail_recording_release(recording);
        }
        random_trace_deinit(&trace);
    }
}

static size_t find_psb(const struct random_trace *trace, size_t from) {
    static const char psb[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202";
    const uint8_t *bytes = trace->packets.bytes.items;
    const uint8_t *found = memmem(bytes + from, trace->packets.bytes.count - from, psb, 16);
    return (size_t)(found - bytes);
}

static size_t count_instructions(const struct random_trace *trace, size_t size) {
    struct ptrail_recording *recording = random_trace_recording(trace, size);
    struct listing listing = list_with_ptrail(recording, true, 1);
    listing_deinit(&listing);
    ptrail_recording_release(recording);
    return listing.instructions.addresses.count;
}

/* A header also ends the block before it, so damage there may cost that block's last branch. */
static void one_damaged_byte_costs_its_block_alone(void **state) {
    (void)state;
    enum { HEADER_BYTES = 60 };
    for (uint64_t round = 0; round < 8; round++) {
        uint64_t seed = round;
        struct random_style style = random_style(&seed);
        style.instructions = 6000;
        style.psb_bytes = 100;
        struct random_trace trace = random_trace_make(&seed, style);
        const uint64_t *truth = trace.truth.addresses.items;
        size_t first = find_psb(&trace, 1), second = find_psb(&trace, first + 1);
        size_t third = find_psb(&trace, second + 1);
        size_t after =
            trace.truth.addresses.count - count_instructions(&trace, third + HEADER_BYTES);
        for (size_t offset = second; offset < third; offset++) {
            size_t before = count_instructions(&trace, offset < second + 16 ? first : second);
            uint8_t damage = (uint8_t)(1 + random_below(&seed, 255));
            trace.packets.bytes.items[offset] ^= damage;
            struct ptrail_recording *recording =
                random_trace_recording(&trace, trace.packets.bytes.count);
            trace.packets.bytes.items[offset] ^= damage;
            struct listing ours = list_with_ptrail(recording, true, 1);
            const uint64_t *found = ours.instructions.addresses.items;
            size_t count = ours.instructions.addresses.count;
            assert_true(before && after && count >= before + after);
            assert_memory_equal(found, truth, before * sizeof *found);
            assert_memory_equal(found + count - after, truth + trace.truth.addresses.count - after,
                                after * sizeof *found);
            listing_deinit(&ours);
            ptrail_recording_release(recording);
        }
        random_trace_deinit(&trace);
    }
}

static void remembered_shapes_equal_fresh_answers(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (unsigned mode = 16; mode <= 64; mode *= 2) {
        struct ptrail_shapes warm = {0}, cold = {0};
        for (unsigned round = 0; round < 60000; round++) {
            uint8_t bytes[PTRAIL_INSTRUCTION_REACH];
            for (size_t i = 0; i < sizeof bytes; i++)
                bytes[i] = (uint8_t)random_below(&seed, 256);
            struct ptrail_instruction remembered, fresh;
            cold.nodes.count = 0;
            assert_ok(ptrail_instruction_decode(&warm, mode, bytes, &remembered));
            assert_ok(ptrail_shapes_learn(&cold, mode, bytes, &fresh));
            /* What is no instruction never runs, so it may pass for one with other operands. */
            if (!fresh.is_answer && remembered.lacks_modrm)
                continue;
            assert_int_equal(remembered.length, fresh.length);
            assert_int_equal(remembered.role, fresh.role);
            assert_int_equal(remembered.branch, fresh.branch);
            assert_int_equal(remembered.displacement, fresh.displacement);
        }
        free(warm.nodes.items);
        free(cold.nodes.items);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fast_and_the_plain_walk_equal_the_truth_and_libipt),
        cmocka_unit_test(a_trace_that_is_cut_anywhere_lists_the_truth_up_to_the_cut),
        cmocka_unit_test(one_damaged_byte_costs_its_block_alone),
        cmocka_unit_test(remembered_shapes_equal_fresh_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
