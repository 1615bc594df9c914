/* The layouts and modes of perf.data files, their threads, and refusals. */
#include "support/check.h"
#include "support/sample_recording.h"
#include "support/scratch.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *path, *libraries;

static struct ptrail_recording *load_sample(struct sample_perf style) {
    return load_recording(sample_recording_write(style, path), libraries);
}

static void every_layout_gives_the_same_recording(void **state) {
    (void)state;
    for (int mode = 0; mode < 3; mode++) {
        struct sample_perf style = {.is_per_cpu = mode > 0, .is_system_wide = mode > 1};
        struct ptrail_recording *plain = load_sample(style);
        assert_int_equal(plain->cpu_model.model, 143);
        assert_int_equal(plain->processes.count, 2);
        assert_int_equal(count_warnings(plain, "perf lost 3 records"), 1);
        assert_non_null(strstr(list_instructions(plain, 20), "10000 10001 ("));
        assert_non_null(strstr(list_instructions(plain, 20), ") 40000 40001"));
        for (int layout = 1; layout < 6; layout++) {
            style.is_pipe = layout % 2;
            style.packing = layout / 2;
            struct ptrail_recording *other = load_sample(style);
            assert_same_recording(other, plain);
            ptrail_recording_release(other);
        }
        ptrail_recording_release(plain);
    }
}

static void the_clock_parameters_are_kept(void **state) {
    (void)state;
    const struct ptrail_clock given = {true, 1789569706, 31, UINT64_MAX - 99, 100, 2, 3, 12};
    struct ptrail_recording *recording = load_sample((struct sample_perf){.clock = given});
    char *text = describe_recording(recording);
    assert_non_null(strstr(text, "clock 1789569706 31 18446744073709551516, timing 100/2 3 12"));
    assert_non_null(strstr(text, " from 1440\n"));
    free(text);
    ptrail_recording_release(recording);
}

static void a_recording_of_the_kernel_alone_has_a_thread_for_each_cpu(void **state) {
    (void)state;
    struct ptrail_recording *recording = load_sample((struct sample_perf){
        .is_per_cpu = true, .traces_kernel = true, .skips_user = true, .lacks_switches = true});
    assert_int_equal(recording->kind, PTRAIL_KERNEL);
    assert_int_equal(recording->threads.count, 2);
    assert_string_equal(recording->threads.items[1].name, "kernel_cpu_3");
    assert_int_equal(count_warnings(recording, "no code for [kernel.kallsyms]"), 1);
    ptrail_recording_release(recording);
}

static void switch_as(struct sample_perf *perf, uint32_t pid, uint32_t tid, bool is_out) {
    perf->pid = pid;
    perf->tid = tid;
    perf->ns += 100;
    sample_perf_switch(perf, is_out);
}

static void assert_described(struct sample_perf *perf, const char *threads, const char *switches) {
    struct ptrail_recording *recording = load_recording(sample_perf_write(perf, path), NULL);
    const char *found = "";
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        found =
            scratch_format("%s%d %s;", found, (int)thread->tid, thread->name ? thread->name : "-");
    }
    assert_string_equal(found, threads);
    char *text = describe_recording(recording);
    assert_string_equal(strchr(strstr(text, "cpu 0"), '\n') + 1, switches);
    free(text);
    ptrail_recording_release(recording);
}

static void a_workload_shows_its_own_threads_and_is_selected(void **state) {
    (void)state;
    struct sample_perf perf = {.is_per_cpu = true, .pid = 5, .tid = 5, .ns = 1};
    sample_perf_name(&perf, "main", true);
    sample_perf_trace(&perf, 0, "", 1);
    sample_perf_fork(&perf, 5, 4);
    sample_perf_fork(&perf, 9, 9);
    switch_as(&perf, 5, 4, false);
    perf.ns += 50;
    sample_perf_record(&perf, PERF_RECORD_EXIT, 0, (uint32_t[]){5, 5, 4, 5, 0, 0}, 24, NULL);
    switch_as(&perf, 9, 9, false);
    sample_perf_name(&perf, "renamed", false);
    switch_as(&perf, 5, 5, false);
    switch_as(&perf, 77, 77, false);
    assert_described(&perf, "9 renamed;5 main;4 main;",
                     " in 5/4 at 101\n out 5/4 at 151\n in 9/9 at 251\n in 5/5 at 351\n"
                     " in 77/77 at 451\n");
}

static void the_whole_system_shows_the_tasks_that_ran_user_code(void **state) {
    (void)state;
    struct sample_perf perf = {.is_per_cpu = true, .is_system_wide = true, .pid = 6, .tid = 6};
    sample_perf_map(&perf, "/absent/asleep", 0x1000, 0x1000, 0);
    perf.pid = perf.tid = 5;
    sample_perf_map(&perf, "/absent/awake", 0x1000, 0x1000, 0);
    sample_perf_trace(&perf, 0, "", 1);
    switch_as(&perf, 0, 0, true);
    switch_as(&perf, 5, 5, false);
    switch_as(&perf, UINT32_MAX, UINT32_MAX, true);
    sample_perf_record(&perf, PERF_RECORD_EXIT, 0, (uint32_t[]){5, 1, 5, 1, 0, 0}, 24, NULL);
    switch_as(&perf, 5, 5, false);
    switch_as(&perf, 2, 2, false);
    assert_described(&perf, "5 -;",
                     " out 0/0 at 100\n in 5/5 at 200\n out 5/5 at 300\n"
                     " in 4294967295/4294967295 at 400\n in 2/2 at 500\n");
}

static void a_cpu_that_never_switched_belongs_to_the_task_that_was_there(void **state) {
    (void)state;
    struct sample_perf perf = {.is_per_cpu = true, .pid = 5, .tid = 6, .ns = 70};
    sample_perf_record(&perf, PERF_RECORD_ITRACE_START, 0, (uint32_t[]){5, 6}, 8, NULL);
    sample_perf_trace(&perf, 0, "", 1);
    assert_described(&perf, "6 -;", " in 5/6 at 70\n");
}

static void a_trace_says_whether_it_reaches_back_to_each_thread_s_start(void **state) {
    (void)state;
    enum { WHOLE = PTRAIL_COVERAGE_WHOLE, LATE = PTRAIL_COVERAGE_LATE };
    enum { OVERWRITTEN = PTRAIL_COVERAGE_OVERWRITTEN, RING_BYTES = 4096 };
    static const struct {
        struct sample_perf style;
        uint64_t ring_offset, size;
        int expected[3]; /* of a thread that was there, and of one forked before and after */
    } cases[] = {
        {{0}, 0, 8, {WHOLE, WHOLE, WHOLE}},
        {{.is_attached = true}, 0, 8, {LATE, LATE, WHOLE}},
        {{.is_snapshots = true}, 0, RING_BYTES - 8, {WHOLE, WHOLE, WHOLE}},
        {{.is_snapshots = true}, 8, RING_BYTES - 8, {OVERWRITTEN, OVERWRITTEN, OVERWRITTEN}},
        {{.is_snapshots = true}, 0, RING_BYTES, {OVERWRITTEN, OVERWRITTEN, OVERWRITTEN}},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        struct sample_perf perf = cases[i].style;
        perf.pid = perf.tid = 5;
        perf.ns = 10;
        sample_perf_fork(&perf, 5, 6);
        perf.ns = 20;
        sample_perf_record(&perf, PERF_RECORD_ITRACE_START, 0, (uint32_t[]){5, 5}, 8, NULL);
        perf.ns = 30;
        sample_perf_fork(&perf, 5, 7);
        for (; perf.tid < 8; perf.tid++)
            sample_perf_trace(&perf, cases[i].ring_offset, (char[RING_BYTES]){1}, cases[i].size);
        struct ptrail_recording *recording = load_recording(sample_perf_write(&perf, path), NULL);
        for (size_t thread = 0; thread < 3; thread++)
            assert_int_equal(recording->threads.items[thread].buffer.coverage,
                             cases[i].expected[thread]);
        ptrail_recording_release(recording);
    }
}

static void a_process_has_its_last_name_and_its_parent(void **state) {
    (void)state;
    struct ptrail_recording *recording = load_sample((struct sample_perf){0});
    assert_string_equal(recording->processes.items[0].name, "child");
    assert_int_equal(recording->processes.items[0].parent_pid, 10);
    assert_int_equal(recording->processes.items[1].parent_pid, 0);
    ptrail_recording_release(recording);
}

static void what_cannot_be_used_is_refused_with_the_reason(void **state) {
    (void)state;
    static const struct {
        struct sample_perf style;
        const char *reason;
    } cases[] = {
        {{.lacks_pt = true}, "no intel_pt event"},
        {{.lacks_branches = true}, "branch tracing was off"},
        {{.more_config = UINT64_C(1) << 55}, "recorded with notnt"},
        {{.has_aux_samples = true}, "AUX samples"},
        {{.is_per_cpu = true, .lacks_tsc = true}, "no usable TSC"},
        {{.is_per_cpu = true, .lacks_switches = true}, "no context switches"},
    };
    struct ptrail_recording *recording;
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        sample_recording_write(cases[i].style, path);
        assert_fails(ptrail_recording_load(path, NULL, &recording), cases[i].reason);
        assert_fails(ptrail_recording_load(path, NULL, &recording), path);
    }
    sample_perf_write(&(struct sample_perf){.is_snapshots = true}, path);
    assert_fails(ptrail_recording_load(path, NULL, &recording), "no snapshot was taken");
    assert_fails(ptrail_recording_load(write_text(path, "2ELIFREP"), NULL, &recording),
                 "big-endian");
}

static void a_file_cut_anywhere_gives_what_came_before_or_an_error(void **state) {
    (void)state;
    size_t size, loaded = 0;
    read_file(sample_recording_write((struct sample_perf){0}, path), &size);
    while (size--) {
        assert_int_equal(truncate(path, (off_t)size), 0);
        struct ptrail_recording *recording = NULL;
        struct ptrail_error *error = ptrail_recording_load(path, NULL, &recording);
        if (error) {
            assert_fails(error, size < 8 ? path : "cut short");
            continue;
        }
        assert_int_equal(count_warnings(recording, "cut short"), 1);
        check_recording(recording);
        ptrail_recording_release(recording);
        loaded++;
    }
    assert_in_range(loaded, 500, 5000);
}

static void a_file_that_perf_never_finished_loads(void **state) {
    (void)state;
    enum { RECORDS_SIZE_AT = 48 };
    FILE *file = fopen(sample_recording_write((struct sample_perf){0}, path), "r+");
    assert_true(file && !fseek(file, RECORDS_SIZE_AT, SEEK_SET) &&
                fwrite(&(uint64_t){0}, sizeof(uint64_t), 1, file) && !fclose(file));
    struct ptrail_recording *recording = load_recording(path, libraries);
    assert_int_equal(count_warnings(recording, "unfinished"), 1);
    assert_non_null(strstr(list_instructions(recording, 20), "40000 40001"));
    ptrail_recording_release(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_the_same_recording),
        cmocka_unit_test(the_clock_parameters_are_kept),
        cmocka_unit_test(a_recording_of_the_kernel_alone_has_a_thread_for_each_cpu),
        cmocka_unit_test(a_workload_shows_its_own_threads_and_is_selected),
        cmocka_unit_test(the_whole_system_shows_the_tasks_that_ran_user_code),
        cmocka_unit_test(a_cpu_that_never_switched_belongs_to_the_task_that_was_there),
        cmocka_unit_test(a_trace_says_whether_it_reaches_back_to_each_thread_s_start),
        cmocka_unit_test(a_process_has_its_last_name_and_its_parent),
        cmocka_unit_test(what_cannot_be_used_is_refused_with_the_reason),
        cmocka_unit_test(a_file_cut_anywhere_gives_what_came_before_or_an_error),
        cmocka_unit_test(a_file_that_perf_never_finished_loads),
    };
    path = scratch_path("perf.data");
    libraries = scratch_path("lib");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
