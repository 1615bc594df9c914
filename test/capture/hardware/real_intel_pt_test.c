/* The hardware recorder on a CPU with Intel PT. Anywhere else this is skipped. */
#include "capture/hardware/hardware.h"
#include "capture/hardware/tracee.h"

#include <stdio.h>

static size_t count_recorded_runs(struct ptrail_capture_options options, size_t runs) {
    struct tracee tracee = tracee_create();
    struct ptrail_recorder *recorder;
    assert_ok(
        ptrail_hardware_create((uint64_t)tracee.pid, (struct ptrail_stop_hooks){0}, &recorder));
    assert_ok(options.per_cpu
                  ? recorder->methods->start_process(recorder, &options)
                  : recorder->methods->start_thread(recorder, (uint64_t)tracee.pid, &options));
    size_t recorded = 0;
    while (runs--) {
        tracee_run(&tracee);
        recorded = tracee_count_runs(&tracee, recorder);
    }
    recorder->methods->destroy(recorder);
    tracee_destroy(&tracee);
    return recorded;
}

static void records_a_thread(void **state) {
    (void)state;
    assert_int_equal(count_recorded_runs((struct ptrail_capture_options){1 << 16}, 5), 5);
    assert_int_equal(count_recorded_runs((struct ptrail_capture_options){1 << 18, true}, 5), 5);
}

static void keeps_the_newest_packets(void **state) {
    (void)state;
    assert_in_range(count_recorded_runs((struct ptrail_capture_options){1 << 14}, 300), 1, 100);
}

static void records_per_cpu(void **state) {
    (void)state;
    struct ptrail_capture_options options = {1 << 18, true, .total_size_limit = UINT64_MAX,
                                             .per_cpu = true};
    assert_int_equal(count_recorded_runs(options, 5), 5);
}

int main(void) {
    struct ptrail_error *error = ptrail_hardware_check();
    if (error) {
        printf("skipped: %s\n", ptrail_error_message(error));
        ptrail_error_destroy(error);
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_a_thread),
        cmocka_unit_test(keeps_the_newest_packets),
        cmocka_unit_test(records_per_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
