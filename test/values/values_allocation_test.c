#include "support/check.h"
#include "support/failing_allocator.h"
#include "values/sample_log.h"

#include "recording/bundle/values/value_file.h"

static struct ptrail_error *save_and_load(struct ptrail_value_log **loaded) {
    const struct sample_log_bytes bytes = sample_log_bytes();
    struct ptrail_data *file = NULL;
    allocations_spare();
    struct ptrail_value_log *log = sample_log_create(&bytes);
    allocations_resume();
    struct ptrail_error *error = ptrail_value_file_write(log, NULL, &file);
    if (!error)
        error = ptrail_value_file_read(file, loaded);
    ptrail_data_release(file);
    ptrail_value_log_destroy(log);
    return error;
}

static struct ptrail_error *ask(void *context) {
    (void)context;
    struct ptrail_value_log *log;
    struct sample_answers answers;
    PTRAIL_TRY(save_and_load(&log));
    allocations_spare();
    struct ptrail_trace *trace = sample_log_trace(log);
    allocations_resume();
    struct ptrail_error *error = sample_log_ask(trace, "$rcx == *(long *)0x5000 + 1", &answers);
    ptrail_trace_release(trace);
    PTRAIL_TRY(error);
    /* Ten instructions, which know 128 bytes, and then an event at the end, which knows all 256. */
    assert_int_equal(answers.counter_sum, (0 + 0 + 1) + (1 + 1 + 2) + (2 + 2 + 3) + 3 + 3);
    assert_int_equal(answers.known_bytes, 10 * 128 + 256);
    assert_int_equal(answers.true_conditions, 3);
    assert_int_equal(answers.writes, 3 + 1);
    return NULL;
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(ask, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
