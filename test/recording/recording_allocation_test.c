#include "recording/bundle/save.h"
#include "support/check.h"
#include "support/failing_allocator.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <stdlib.h>

struct job {
    const char *input, *libraries, *folder;
    struct ptrail_recording *recording;
};

static struct ptrail_error *load(void *context) {
    const struct job *job = context;
    struct ptrail_recording *recording;
    PTRAIL_TRY(ptrail_recording_load(job->input, &(struct ptrail_load_options){&job->libraries, 1},
                                     &recording));
    ptrail_recording_release(recording);
    return NULL;
}

static struct ptrail_error *save(void *context) {
    const struct job *job = context;
    char *path;
    remove_tree(job->folder);
    PTRAIL_TRY(ptrail_recording_save(job->recording, job->folder,
                                     &(struct ptrail_save_options){.compact = true}, &path));
    free(path);
    return NULL;
}

static void loading_and_saving_give_an_error_and_leak_nothing(void **state) {
    (void)state;
    static const struct sample_perf styles[] = {
        {.is_snapshots = true, .lacks_times = true},
        {.is_per_cpu = true, .is_pipe = true, .packing = SAMPLE_COMPRESSED},
        {.is_per_cpu = true, .traces_kernel = true, .filters = "filter 0x1/0x1@/a"},
        {.is_per_cpu = true, .traces_kernel = true, .skips_user = true},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(styles); i++) {
        struct job job = {sample_recording_write(styles[i], scratch_path("perf.data")),
                          scratch_path("lib"), scratch_path("bundle")};
        assert_int_equal(fail_each_allocation(load, &job), 0);
        job.recording = load_recording(job.input, job.libraries);
        assert_int_equal(fail_each_allocation(save, &job), 0);
        ptrail_recording_release(job.recording);
        job.input = job.folder;
        assert_int_equal(fail_each_allocation(load, &job), 0);
    }
}

static void so_do_saving_and_loading_a_history_of_generated_code(void **state) {
    (void)state;
    const char *folder = scratch_path("bundle");
    struct job job = {folder, folder, folder, sample_live_recording(1, 25)};
    assert_int_equal(fail_each_allocation(save, &job), 0);
    ptrail_recording_release(job.recording);
    assert_int_equal(fail_each_allocation(load, &job), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_and_saving_give_an_error_and_leak_nothing),
        cmocka_unit_test(so_do_saving_and_loading_a_history_of_generated_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
