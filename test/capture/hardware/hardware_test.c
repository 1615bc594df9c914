/* Per-thread tracing, and the reasons why tracing cannot start, on the stand-in. */
#include "capture/hardware/fixture.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MTC = 1 << 9, TSC = 1 << 10, PTWRITE = 1 << 12, MTC_PERIOD = 14, PSB_PERIOD = 24 };

static struct ptrail_error *start(struct ptrail_capture_options options) {
    options.buffer_size = options.buffer_size ? options.buffer_size : 4 * KIB;
    return recorder->methods->start_thread(recorder, (uint64_t)tracee.pid, &options);
}

static void stop(void) {
    assert_ok(recorder->methods->stop_thread(recorder, (uint64_t)tracee.pid));
}

static uint64_t config_for(struct ptrail_capture_options options) {
    assert_ok(start(options));
    uint64_t config = stand_in_find(tracee.pid, -1)->attributes.config;
    stop();
    return config;
}

static size_t record_runs(size_t count) {
    uint8_t packets[512];
    size_t size = tracee_encode_run(&tracee, 0, packets, sizeof packets);
    while (count--)
        stand_in_write(stand_in_find(tracee.pid, -1), packets, size);
    return size;
}

static void opens_one_event_for_user_code(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start((struct ptrail_capture_options){.buffer_size = 64 * KIB}));
    const struct stand_in_event *event = &stand_in.events[0];
    struct perf_event_attr expected = {.type = STAND_IN_PMU_TYPE,
                                       .size = sizeof expected,
                                       .config = PTWRITE | TSC,
                                       .disabled = 1,
                                       .exclude_kernel = 1,
                                       .exclude_hv = 1};
    assert_int_equal(stand_in.event_count, 1);
    assert_memory_equal(&event->attributes, &expected, sizeof expected);
    assert_int_equal(event->subject, tracee.pid);
    assert_int_equal(event->cpu, -1);
    assert_int_equal(event->flags, PERF_FLAG_FD_CLOEXEC);
    assert_int_equal(event->aux_size, 64 * KIB);
    assert_true(event->is_enabled);
    stop();
    assert_nothing_is_open();
}

static void decodes_at_every_stop_as_the_ring_wraps(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start((struct ptrail_capture_options){0}));
    assert_int_equal(tracee_count_runs(&tracee, recorder), 0);
    uint64_t seed = 1;
    for (size_t written = 0, stops = 0; stops < 40; stops++) {
        size_t more = random_below(&seed, stops < 10 ? 4 : 50);
        size_t fitting = 4 * KIB / record_runs(more);
        written += more;
        assert_int_equal(tracee_count_runs(&tracee, recorder), PTRAIL_MIN(written, fitting));
    }
}

static void a_new_start_forgets_the_old_packets(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start((struct ptrail_capture_options){0}));
    record_runs(3);
    assert_int_equal(tracee_count_runs(&tracee, recorder), 3);
    stop();
    assert_ok(start((struct ptrail_capture_options){0}));
    record_runs(1);
    assert_int_equal(tracee_count_runs(&tracee, recorder), 1);
}

static void describes_the_cpu_and_its_clock(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start((struct ptrail_capture_options){.tsc = true}));
    assert_int_equal(stand_in.events[0].attributes.config, PTWRITE | TSC | MTC | 6 << MTC_PERIOD);
    struct ptrail_recording *recording = tracee_collect(&tracee, recorder);
    assert_true(recording->cpu_model.is_intel);
    assert_int_equal(recording->cpu_model.family, 6);
    assert_int_equal(recording->cpu_model.model, 154);
    assert_int_equal(recording->cpu_model.stepping, 3);
    assert_true(recording->clock.has_conversion);
    assert_int_equal(ptrail_clock_to_ns(&recording->clock, 5000), 2500);
    assert_int_equal(recording->clock.mtc_period, 6);
    assert_int_equal(recording->clock.tsc_ctc_numerator, 216);
    assert_int_equal(recording->clock.tsc_ctc_denominator, 2);
    assert_int_equal(recording->clock.nominal_ratio, 26);
    ptrail_recording_release(recording);
}

static void asks_the_first_cpus_only_for_what_they_have(void **state) {
    (void)state;
    stand_in.files[0] = (struct stand_in_file){"caps/mtc", "0\n"};
    stand_in.files[1] = (struct stand_in_file){"caps/psb_cyc", "0\n"};
    stand_in.files[2] = (struct stand_in_file){"caps/ptwrite", NULL};
    create_recorder();
    assert_int_equal(config_for((struct ptrail_capture_options){.tsc = true}), TSC);
    assert_fails(start((struct ptrail_capture_options){.has_psb_period = true, .psb_period = 1}),
                 "psb_period is unsupported in the system.");
}

static void leaves_out_mtc_packets_that_could_not_be_read(void **state) {
    (void)state;
    stand_in.files[0] = (struct stand_in_file){"tsc_art_ratio", "0:0\n"};
    create_recorder();
    assert_int_equal(config_for((struct ptrail_capture_options){.tsc = true}), PTWRITE | TSC);
}

static void takes_only_the_listed_psb_periods(void **state) {
    (void)state;
    stand_in.files[0] = (struct stand_in_file){"caps/psb_periods", "802a\n"};
    create_recorder();
    const uint64_t valid[] = {0, 1, 3, 5, 15}, invalid[] = {2, 16, 33, 65, (UINT64_C(1) << 32) + 1};
    struct ptrail_capture_options options = {.has_psb_period = true};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(valid); i++) {
        options.psb_period = valid[i];
        assert_int_equal(config_for(options), PTWRITE | TSC | valid[i] << PSB_PERIOD);
        options.psb_period = invalid[i];
        assert_fails(start(options), "Invalid psb_period. Valid values are: 0, 1, 3, 5, 15.");
    }
}

static void default_size_fits_the_locked_memory_limit(void **state) {
    (void)state;
    stand_in.files[0] = (struct stand_in_file){"/proc/self/status", "CapEff:\t0000000000000000\n"};
    stand_in.files[1] = (struct stand_in_file){"perf_event_mlock_kb", "0\n"};
    stand_in.files[2] = (struct stand_in_file){"perf_event_paranoid", "2\n"};
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
    limit.rlim_cur = stand_in.lock_limit = 64 * KIB;
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    const struct ptrail_recorder_methods *methods = create_recorder();
    struct ptrail_capture_options options = {0};
    assert_int_equal(methods->choose_buffer_size(recorder, 3, &options), 16 * KIB);
    assert_int_equal(methods->choose_buffer_size(recorder, 500, &options), 4 * KIB);
    assert_int_equal(methods->choose_buffer_size(recorder, 1, &options), 32 * KIB);

    assert_fails(start((struct ptrail_capture_options){.buffer_size = 64 * KIB}),
                 "aux buffer of 64 KiB: Operation not permitted. It is past the locked-memory "
                 "limit: choose a smaller size, or raise `ulimit -l`");
    assert_nothing_is_open();
    assert_ok(start((struct ptrail_capture_options){.buffer_size = 32 * KIB}));
    assert_int_equal(methods->choose_buffer_size(recorder, 1, &options), 16 * KIB);
}

static void default_size_is_full_where_the_limit_does_not_apply(void **state) {
    (void)state;
    stand_in.files[0] = (struct stand_in_file){"/proc/self/status", "CapEff:\t0000000000004000\n"};
    struct ptrail_capture_options options = {0};
    const struct ptrail_recorder_methods *methods = create_recorder();
    assert_int_equal(methods->choose_buffer_size(recorder, 500, &options), 1024 * KIB);
}

static void leaves_out_the_calls_that_the_debugger_makes(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start((struct ptrail_capture_options){0}));
    const struct ptrail_resumption resumptions[] = {
        {0, true}, {(uint64_t)tracee.pid, false}, {(uint64_t)tracee.pid, true}, {0, true}};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(resumptions); i++) {
        listener.on_resume(listener.context, resumptions[i]);
        record_runs(1);
        listener.on_stop(listener.context);
        record_runs(1);
        assert_int_equal(tracee_count_runs(&tracee, recorder), i == 3 ? 2 : 1);
    }
    struct ptrail_recording *recording = tracee_collect(&tracee, recorder);
    assert_int_equal(recording->stops.count, 2);
    assert_true(recording->stops.items[0].to_tsc < recording->stops.items[1].from_tsc);
    ptrail_recording_release(recording);
}

static void passes_filters_to_the_kernel(void **state) {
    (void)state;
    create_recorder();
    const struct ptrail_filter filters[] = {
        {"/bin/sh", 0x1000, 0x1040}, {"/bin/sh", 0x2000, 0x3000}, {"/no such, file", 0, 1}};
    assert_fails(start((struct ptrail_capture_options){.filters = filters, .filter_count = 3}),
                 "needs 3 address ranges, and this CPU has 2");
    assert_fails(start((struct ptrail_capture_options){.filters = filters + 2, .filter_count = 1}),
                 "cannot filter by /no such, file");
    assert_ok(start((struct ptrail_capture_options){.filters = filters, .filter_count = 2}));
    const char *text = stand_in_find(tracee.pid, -1)->filter;
    assert_ptr_equal(strstr(text, "filter 0x1000/0x40@/proc/self/fd/"), text);
    assert_non_null(strstr(text, ",filter 0x2000/0x1000@/proc/self/fd/"));
}

static void avoids_single_range_output_where_it_is_unsafe(void **state) {
    (void)state;
    static const struct {
        const char *release;
        bool is_safe;
    } cases[] = {{"5.4.0-90-generic\n", true}, {"5.5.0\n", false},    {"5.10.155\n", false},
                 {"5.10.156\n", true},         {"5.15.0-9\n", false}, {"5.15.80\n", true},
                 {"5.19.17\n", false},         {"6.0.10\n", true},    {"6.1.0-13-amd64\n", true}};
    stand_in.files[0] = (struct stand_in_file){"caps/single_range_output", "1\n"};
    stand_in.files[1] = (struct stand_in_file){"/proc/self/status", "CapEff:\t0000000000004000\n"};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        stand_in.files[2] = (struct stand_in_file){"kernel/osrelease", cases[i].release};
        const struct ptrail_recorder_methods *methods = create_recorder();
        struct ptrail_capture_options options = {0};
        assert_int_equal(methods->choose_buffer_size(recorder, 1, &options),
                         (cases[i].is_safe ? 1024 : 8192) * KIB);
        options.total_size_limit = 4096 * KIB;
        assert_int_equal(methods->choose_buffer_size(recorder, 1, &options),
                         (cases[i].is_safe ? 1024 : 4) * KIB);
        options.buffer_size = 64 * KIB;
        if (cases[i].is_safe)
            assert_ok(start(options));
        else
            assert_fails(start(options), "errata TGL052");
        methods->destroy(recorder);
        recorder = NULL;
    }
}

static void says_why_there_is_no_pmu(void **state) {
    (void)state;
#define INTEL "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 60\nstepping : 3\n"
    static const char *const cases[][2] = {
        {"vendor_id : AuthenticAMD\nflags : fpu hypervisor\n", "not an Intel CPU"},
        {INTEL "flags : fpu hypervisor sse\n", "virtual machine with no PMU"},
        {INTEL "flags : fpu intel_ptx\nbugs : intel_pt\n", "Broadwell, Goldmont or later"},
        {INTEL "flags : hypervisor intel_pt\n", "the kernel does not offer it"},
    };
    assert_ok(ptrail_hardware_check());
    stand_in.files[0] = (struct stand_in_file){"intel_pt/type", NULL};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        stand_in.files[1] = (struct stand_in_file){"/proc/cpuinfo", cases[i][0]};
        assert_fails(ptrail_hardware_check(), cases[i][1]);
    }
}

static void says_why_the_kernel_refuses(void **state) {
    (void)state;
    static const struct {
        int code;
        const char *paranoia, *cure;
    } cases[] = {
        {EACCES, "4\n",
         "is 4, which forbids this; as root, run `sysctl kernel.perf_event_paranoid=2`"},
        {EPERM, "-1\n", "a container or security policy"},
        {EBUSY, "2\n", "Another program, such as perf"},
        {EMFILE, "2\n", "`ulimit -n`"},
        {ENOSYS, "2\n", "has no perf_event_open"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        stand_in.open_errno = cases[i].code;
        stand_in.files[0] = (struct stand_in_file){"perf_event_paranoid", cases[i].paranoia};
        assert_fails(ptrail_hardware_check(), cases[i].cure);
    }
}

int main(void) {
    skip_without_perf_events();
    const struct CMUnitTest tests[] = {
        TEST(opens_one_event_for_user_code),
        TEST(decodes_at_every_stop_as_the_ring_wraps),
        TEST(a_new_start_forgets_the_old_packets),
        TEST(describes_the_cpu_and_its_clock),
        TEST(asks_the_first_cpus_only_for_what_they_have),
        TEST(leaves_out_mtc_packets_that_could_not_be_read),
        TEST(takes_only_the_listed_psb_periods),
        TEST(default_size_is_full_where_the_limit_does_not_apply),
        TEST(leaves_out_the_calls_that_the_debugger_makes),
        TEST(passes_filters_to_the_kernel),
        TEST(avoids_single_range_output_where_it_is_unsafe),
        TEST(says_why_there_is_no_pmu),
        TEST(says_why_the_kernel_refuses),
        TEST(default_size_fits_the_locked_memory_limit), /* last, as it lowers the limit */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
