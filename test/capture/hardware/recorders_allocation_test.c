/* The hardware recorder, on the stand-in driver of test/hardware. */
#include "capture/hardware/hardware.h"
#include "capture/hardware/stand_in.h"
#include "capture/hardware/tracee.h"
#include "recording/builder.h"
#include "support/failing_allocator.h"

struct job {
    struct tracee tracee;
    bool per_cpu;
};

static struct ptrail_error *collect(struct ptrail_recorder *recorder, uint64_t pid,
                                    struct ptrail_builder *builder) {
    size_t process;
    struct ptrail_recorded_thread *thread;
    PTRAIL_TRY(ptrail_builder_init(builder));
    PTRAIL_TRY(ptrail_builder_add_process(builder, pid, NULL, &process));
    PTRAIL_TRY(ptrail_builder_add_thread(builder, process, pid, NULL, NULL, &thread));
    return recorder->methods->collect(recorder, builder->recording);
}

static struct ptrail_error *record(void *context) {
    const struct job *job = context;
    uint64_t pid = (uint64_t)job->tracee.pid;
    struct ptrail_capture_options options = {4096, true, .total_size_limit = UINT64_MAX,
                                             .per_cpu = job->per_cpu};
    struct ptrail_recorder *recorder;
    stand_in.event_count = 0;
    PTRAIL_TRY(ptrail_hardware_create(pid, (struct ptrail_stop_hooks){0}, &recorder));
    struct ptrail_error *error = job->per_cpu
                                     ? recorder->methods->start_process(recorder, &options)
                                     : recorder->methods->start_thread(recorder, pid, &options);
    if (!error) {
        tracee_run(&job->tracee);
        stand_in_write(stand_in_find(-1, -1), "packets", 7);
        struct ptrail_builder builder;
        error = collect(recorder, pid, &builder);
        ptrail_builder_deinit(&builder);
    }
    recorder->methods->destroy(recorder);
    assert_int_equal(stand_in.locked, 0);
    return error;
}

static void recording_survives_each_failure(void **state) {
    (void)state;
    struct job job = {tracee_create()};
    assert_int_equal(fail_each_allocation(record, &job), 0);
    job.per_cpu = true;
    assert_int_equal(fail_each_allocation(record, &job), 0);
    tracee_destroy(&job.tracee);
}

int main(void) {
    skip_without_perf_events();
    const struct CMUnitTest tests[] = {cmocka_unit_test(recording_survives_each_failure)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
