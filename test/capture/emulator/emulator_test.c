
#include "capture/emulator/single_step.h"
#include "capture/ring.h"
#include "support/check.h"
#include "support/emulate.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static const char *const gauntlet[] = {GAUNTLET_PATH, NULL};

static int find_truth(void **state) {
    static struct address_list truth;
    truth = single_step(gauntlet);
    *state = &truth;
    return 0;
}

static int free_truth(void **state) {
    free(((struct address_list *)*state)->addresses.items);
    return 0;
}

static struct ptrail_recording *record(struct ptrail_capture_options options) {
    struct ptrail_recording *recording;
    int status;
    assert_ok(emulate(gauntlet, (struct emulation){options}, &recording, &status));
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    return recording;
}

/* Gives how many instructions the recording has, which are the newest of the truth. */
static size_t assert_ends_like(struct ptrail_recording *recording,
                               const struct address_list *truth) {
    struct listing listing = list_with_ptrail(recording, true, 1);
    size_t count = listing.instructions.addresses.count;
    assert_int_equal(listing.errors, 0);
    assert_in_range(count, 1, truth->addresses.count);
    struct address_list newest = {{truth->addresses.items + truth->addresses.count - count, count}};
    assert_same_addresses(&listing.instructions, &newest);
    listing_deinit(&listing);
    return count;
}

static void records_what_the_real_cpu_runs(void **state) {
    const struct address_list *truth = *state;
    assert_true(truth->addresses.count > 10000);
    const struct ptrail_capture_options choices[] = {
        {0}, {.tsc = true}, {.has_psb_period = true, .psb_period = 15}};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(choices); i++) {
        struct ptrail_recording *recording = record(choices[i]);
        struct listing listing = list_with_ptrail(recording, true, 1);
        assert_same_addresses(&listing.instructions, truth);
        assert_int_equal(listing.errors, 0);
        assert_int_equal(recording->threads.items[0].buffer.coverage, PTRAIL_COVERAGE_WHOLE);
        listing_deinit(&listing);
        ptrail_recording_release(recording);
    }
}

static void a_small_ring_keeps_the_newest_instructions(void **state) {
    const struct address_list *truth = *state;
    struct ptrail_recording *recording =
        record((struct ptrail_capture_options){.buffer_size = 4096, .tsc = true});
    assert_int_equal(recording->threads.items[0].buffer.data->size, 4096);
    assert_in_range(assert_ends_like(recording, truth), 1000, truth->addresses.count - 1000);
    ptrail_recording_release(recording);
}

static void a_ring_that_cannot_grow_still_decodes(void **state) {
    struct ptrail_recording *recording = record((struct ptrail_capture_options){
        .tsc = true, .has_psb_period = true, .psb_period = 15, .total_size_limit = 4096});
    assert_int_equal(recording->threads.items[0].buffer.coverage, PTRAIL_COVERAGE_OVERWRITTEN);
    assert_ends_like(recording, *state);
    ptrail_recording_release(recording);
}

/* Both the ring's end and its oldest byte fall inside every kind of packet, and inside a PSB. */
static void a_ring_may_wrap_at_any_byte(void **state) {
    enum { SIZE = 4096, CUTS = 400 };
    struct ptrail_recording *recording = record((struct ptrail_capture_options){.tsc = true});
    struct ptrail_buffer *buffer = &recording->threads.items[0].buffer;
    uint8_t newest[SIZE], area[SIZE];
    assert_ok(ptrail_data_read(buffer->data, buffer->data->size - SIZE, SIZE, newest));
    const uint8_t *psb = memmem(newest + CUTS / 2, SIZE - CUTS / 2, "\x02\x82\x02\x82", 4);
    assert_non_null(psb);
    for (size_t cut = (size_t)(psb - newest) - CUTS / 2, end = cut + CUTS; cut < end; cut++) {
        uint64_t head = 3 * SIZE - cut;
        for (size_t i = 0; i < SIZE; i++)
            area[(head + i) % SIZE] = newest[i];
        struct ptrail_ring ring = {0};
        struct ptrail_buffer whole = {0};
        assert_ok(ptrail_ring_update(&ring, area, SIZE, head));
        assert_ok(ptrail_ring_share(&ring, &whole));
        for (size_t lost = 0; lost <= cut; lost += cut) {
            ptrail_data_release(buffer->data);
            assert_ok(ptrail_data_join(&(struct ptrail_data_part){whole.data, lost, SIZE - lost}, 1,
                                       &buffer->data));
            assert_ends_like(recording, *state);
        }
        ptrail_data_release(whole.data);
        ptrail_ring_deinit(&ring);
    }
    ptrail_recording_release(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_what_the_real_cpu_runs),
        cmocka_unit_test(a_small_ring_keeps_the_newest_instructions),
        cmocka_unit_test(a_ring_that_cannot_grow_still_decodes),
        cmocka_unit_test(a_ring_may_wrap_at_any_byte),

    };
    return cmocka_run_group_tests(tests, find_truth, free_truth);
}
