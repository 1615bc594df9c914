/* Scans, windows of runs, and the order of items by clock readings. */
#include "support/check.h"
#include "support/listing.h"
#include "support/trace_script.h"
#include "trace/scan.h"
#include "trace/trace.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { WORKERS = 3 };

/* It depends on the order of the addresses. */
struct digest {
    uint64_t hash, instructions;
};

struct visitor {
    struct digest open[WORKERS];
    atomic_size_t first_pass_windows, later_windows;
};

static void add_address(struct digest *digest, uint64_t address) {
    digest->hash = digest->hash * 31 + address;
    digest->instructions++;
}

static struct ptrail_error *visit(void *context, unsigned worker, struct ptrail_window *window) {
    struct visitor *visitor = context;
    *(window->index == SIZE_MAX ? &visitor->first_pass_windows : &visitor->later_windows) += 1;
    for (size_t i = 0; i < window->run_count; i++) {
        struct ptrail_run run = ptrail_window_run(window, window->runs[i]);
        for (size_t block = 0; block < run.count; block++)
            for (unsigned index = 0; index < run.blocks[block]->count; index++)
                add_address(&visitor->open[worker],
                            ptrail_block_instruction(run.blocks[block], index));
    }
    return NULL;
}

static struct ptrail_error *finish(void *context, unsigned worker, void **note) {
    struct digest *open = &((struct visitor *)context)->open[worker];
    if (!(*note = malloc(sizeof *open)))
        return ptrail_out_of_memory();
    memcpy(*note, open, sizeof *open);
    *open = (struct digest){0};
    return NULL;
}

static void check_notes(struct ptrail_thread *thread, const struct address_list *truth) {
    const struct ptrail_group *groups;
    size_t count, done = 0;
    assert_ok(ptrail_thread_groups(thread, &groups, &count));
    assert_true(count > 2);
    for (size_t i = 0; i < count; i++) {
        const struct digest *note = groups[i].note;
        struct digest expected = {0};
        assert_int_equal(groups[i].first_id, i ? groups[i - 1].end_id : 0);
        assert_true(done + note->instructions <= truth->addresses.count);
        while (expected.instructions < note->instructions)
            add_address(&expected, truth->addresses.items[done++]);
        assert_int_equal(note->hash, expected.hash);
    }
    assert_int_equal(done, truth->addresses.count);
}

static void a_scan_sees_each_instruction_once_in_the_first_pass_or_after_it(void **state) {
    (void)state;
    uint64_t seed = 5;
    struct random_trace random = random_trace_make(
        &seed, (struct random_style){1200000, 2048, true, .pads = true, .has_timing = true,
                                     .has_rare_events = true});
    struct ptrail_recording *recording =
        random_trace_recording(&random, random.packets.bytes.count);
    for (unsigned is_decoded = 0; is_decoded < 2; is_decoded++) {
        struct ptrail_trace *trace;
        struct ptrail_statistics statistics;
        assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
        ptrail_trace_set_workers(trace, WORKERS);
        struct ptrail_thread *thread = ptrail_trace_thread(trace, 0);
        if (is_decoded)
            assert_ok(ptrail_thread_statistics(thread, &statistics));
        struct visitor visitor = {0};
        const struct ptrail_scan scan = {
            .keeps_notes = true, .context = &visitor, .visit = visit, .finish = finish};
        assert_ok(ptrail_thread_scan(thread, &scan));
        size_t later_windows = visitor.later_windows;
        assert_int_equal(is_decoded ? visitor.first_pass_windows : later_windows, 0);
        assert_ok(ptrail_thread_scan(thread, &scan));
        assert_int_equal(visitor.later_windows, later_windows);
        check_notes(thread, &random.truth);
        ptrail_trace_release(trace);
    }
    ptrail_recording_release(recording);
    random_trace_deinit(&random);
}

static void hidden_clock_readings_still_order_items(void **state) {
    (void)state;
    struct trace_script script = trace_script_read(
        "hidetime; code 0x1000; a: syscall; b: nop; c: syscall\n"
        "thread 1; header - -; pge a; pgd -; tsc 10; pge a; pgd -; tsc 20; pge b\n"
        "tsc 30; mode 64; fup c; tsc 40; pgd -; header 50 -; tsc 60; pge a; pgd -");
    static const uint64_t readings[] = {0, 0, 0, 10, 10, 20, 30, 40, 50, 60, 60};
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_create(script.recording, NULL, NULL, &trace));
    struct ptrail_thread *thread = ptrail_trace_thread(trace, 0);
    for (uint64_t id = 0, tsc; id < PTRAIL_COUNT_OF(readings); id++) {
        assert_ok(ptrail_thread_last_tsc(thread, id, &tsc));
        assert_int_equal(tsc, readings[id]);
    }
    for (uint64_t tsc = 0, count; tsc < 70; tsc += 5) {
        assert_ok(ptrail_thread_items_until(thread, tsc, &count));
        assert_int_equal(
            count, ptrail_count_up_to(readings, PTRAIL_COUNT_OF(readings), sizeof *readings, tsc));
    }
    ptrail_trace_release(trace);
    trace_script_deinit(&script);
}

static void note_mode(void *modes, struct ptrail_cursor *cursor, const struct ptrail_item *item) {
    if (item->kind == PTRAIL_ITEM_INSTRUCTION)
        address_list_add(modes, ptrail_cursor_block(cursor)->mode);
}

static void the_same_bytes_are_a_block_in_each_mode(void **state) {
    (void)state;
    struct trace_script script =
        trace_script_read("code 0x1000; a: hex 48 90; sysret\n"
                          "thread 1; header - a; mode 32; tip a; mode 64; tip a; tip a");
    static const uint64_t expected[] = {64, 64, 32, 32, 32, 64, 64};
    struct ptrail_trace *trace;
    struct address_list modes = {0};
    assert_ok(ptrail_trace_create(script.recording, NULL, NULL, &trace));
    for_each_item(ptrail_trace_thread(trace, 0), note_mode, &modes);
    assert_int_equal(modes.addresses.count, PTRAIL_COUNT_OF(expected));
    assert_memory_equal(modes.addresses.items, expected, sizeof expected);
    free(modes.addresses.items);
    ptrail_trace_release(trace);
    trace_script_deinit(&script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_sees_each_instruction_once_in_the_first_pass_or_after_it),
        cmocka_unit_test(hidden_clock_readings_still_order_items),
        cmocka_unit_test(the_same_bytes_are_a_block_in_each_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
