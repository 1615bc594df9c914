/* Per-CPU tracing: packets from the stand-in, and context switches from the real kernel. */
#include "capture/hardware/fixture.h"
#include "capture/hardware/perf_stream.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct ptrail_capture_options per_cpu = {
    .buffer_size = 512 * KIB, .tsc = true, .total_size_limit = UINT64_MAX, .per_cpu = true};

static size_t cpu_count(void) {
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static struct ptrail_error *start(struct ptrail_capture_options options) {
    return recorder->methods->start_process(recorder, &options);
}

static void skip_unless_privileged(void) {
    struct ptrail_capture_options options = per_cpu;
    options.all_cgroups = true;
    struct ptrail_error *error = start(options);
    ptrail_error_destroy(error);
    if (error)
        skip();
    assert_ok(recorder->methods->stop_process(recorder));
}

/* Runs the tracee on one CPU, and gives that CPU a run's packets for each time that it really
 * switched the tracee in. Gives how many that was. */
static size_t run_on(int cpu) {
    static const struct ptrail_clock clock = {true, STAND_IN_TIME_MULT, STAND_IN_TIME_SHIFT};
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    assert_int_equal(sched_setaffinity(tracee.pid, sizeof only, &only), 0);
    struct ptrail_perf_scope scope = {PTRAIL_PERF_THREAD, &tracee.pid, 1, PTRAIL_PERF_ANY};
    struct ptrail_perf_stream witness;
    struct ptrail_cpu seen = {0};
    assert_ok(ptrail_perf_stream_open_switches(&witness, &scope, PTRAIL_PERF_PAGE_SIZE));
    tracee_run(&tracee);
    assert_ok(ptrail_perf_stream_read_switches(&witness, &clock, &seen));
    ptrail_perf_stream_close(&witness);
    for (size_t i = 0; i + 1 < seen.switches.count; i += 2) {
        uint64_t tsc = (seen.switches.items[i].tsc + seen.switches.items[i + 1].tsc) / 2;
        uint8_t packets[512];
        stand_in_write(stand_in_find(-1, cpu), packets,
                       tracee_encode_run(&tracee, tsc, packets, sizeof packets));
    }
    free(seen.switches.items);
    return seen.switches.count / 2;
}

static void assert_attributes_runs(void) {
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    size_t runs = 0;
    for (int cpu = 0; runs < 4; cpu = (cpu + 1) % CPU_SETSIZE)
        if (CPU_ISSET(cpu, &allowed)) {
            runs += run_on(cpu);
            assert_int_equal(tracee_count_runs(&tracee, recorder), runs);
        }
}

static void follows_the_process_when_it_shares_our_cgroup(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start(per_cpu));
    assert_int_equal(stand_in.event_count, cpu_count());
    for (size_t i = 0; i < stand_in.event_count; i++) {
        const struct stand_in_event *event = &stand_in.events[i];
        assert_int_equal(event->subject, tracee.pid);
        assert_true(event->attributes.inherit && event->is_enabled);
        assert_int_equal(event->attributes.config, 1 << 12 | 1 << 10 | 1 << 9 | 3 << 14);
        assert_int_equal(event->aux_size, 512 * KIB);
    }
    assert_ok(recorder->methods->stop_process(recorder));
    assert_nothing_is_open();
}

static void attributes_packets_by_real_switches(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start(per_cpu));
    assert_attributes_runs();
    struct ptrail_recording *recording = tracee_collect(&tracee, recorder);
    assert_int_equal(recording->kind, PTRAIL_PER_CPU);
    assert_int_equal(recording->cpus.count, cpu_count());
    assert_int_equal(recording->clock.mtc_period, 3);
    ptrail_recording_release(recording);
}

static uint64_t collected_bytes(void) {
    struct ptrail_recording *recording = tracee_collect(&tracee, recorder);
    uint64_t size = recording->cpus.items[0].buffer.data->size;
    ptrail_recording_release(recording);
    return size;
}

static void keeps_the_rings_as_they_were_at_the_stop(void **state) {
    (void)state;
    create_recorder();
    assert_ok(start(per_cpu));
    stand_in_write(&stand_in.events[0], "ours", 4);
    listener.on_stop(listener.context);
    stand_in_write(&stand_in.events[0], "theirs", 6);
    assert_int_equal(collected_bytes(), 4);
    listener.on_resume(listener.context, (struct ptrail_resumption){.expression_tid = 1});
    stand_in_write(&stand_in.events[0], "expression", 10);
    listener.on_resume(listener.context, (struct ptrail_resumption){.others_run = true});
    stand_in_write(&stand_in.events[0], "future", 6);
    assert_int_equal(collected_bytes(), 10);
}

/* The process seems to be in `membership`, and we in a cgroup outside it. */
static void move_apart(char path[64], const char *membership) {
    snprintf(path, 64, "/proc/%d/cgroup", tracee.pid);
    stand_in.files[0] = (struct stand_in_file){path, membership};
    stand_in.files[1] = (struct stand_in_file){"/proc/self/cgroup", "0::/elsewhere\n"};
}

static void filters_by_a_cgroup_that_does_not_hold_us(void **state) {
    (void)state;
    create_recorder();
    skip_unless_privileged();
    if (access("/sys/fs/cgroup/cgroup.procs", F_OK) && access("/sys/fs/cgroup/unified", F_OK))
        skip();
    char path[64];
    /* It is really in every cgroup's ancestor, which this names in a roundabout way. */
    move_apart(path, "3:cpuset:/other\n0::/.\n");
    assert_ok(start(per_cpu));
    const struct stand_in_event *event = stand_in_find(-1, -1);
    assert_int_equal(event->flags, PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
    assert_false(event->attributes.inherit);
    assert_attributes_runs();
}

static void follows_the_process_when_its_cgroup_is_refused(void **state) {
    (void)state;
    char path[64];
    move_apart(path, "0::/wrong\n5:net_cls,perf_event:/self\n");
    stand_in.files[2] = (struct stand_in_file){
        "/proc/self/mounts", "none / cgroup2 rw 0 0\ncgroup /proc cgroup rw,perf_event 0 0\n"};
    create_recorder();
    assert_ok(start(per_cpu));
    assert_int_equal(stand_in_find(-1, -1)->subject, tracee.pid);
}

static void traces_every_task_on_request(void **state) {
    (void)state;
    create_recorder();
    skip_unless_privileged();
    struct ptrail_capture_options options = per_cpu;
    options.all_cgroups = true;
    assert_ok(start(options));
    assert_int_equal(stand_in_find(-1, -1)->subject, -1);
    assert_attributes_runs();
}

static void keeps_to_the_total_limit(void **state) {
    (void)state;
    const struct ptrail_recorder_methods *methods = create_recorder();
    struct ptrail_capture_options options = per_cpu;
    options.total_size_limit = cpu_count() * options.buffer_size - 1;
    assert_fails(start(options), "the process trace size limit has been reached");
    options.buffer_size = methods->choose_buffer_size(recorder, 1, &options);
    assert_int_equal(options.buffer_size, 256 * KIB);
    assert_ok(start(options));
}

static void a_failed_start_leaves_nothing(void **state) {
    (void)state;
    create_recorder();
    stand_in.lock_limit = cpu_count() * per_cpu.buffer_size;
    assert_fails(start(per_cpu), "locked-memory limit");
    assert_nothing_is_open();

    stand_in.lock_limit = 0;
    stand_in.has_no_clock = true;
    assert_fails(start(per_cpu), "does not keep time by the TSC");
    assert_nothing_is_open();

    stand_in.open_errno = EACCES;
    stand_in.files[0] = (struct stand_in_file){"perf_event_paranoid", "1\n"};
    struct ptrail_capture_options options = per_cpu;
    options.all_cgroups = true;
    assert_fails(start(options), "kernel.perf_event_paranoid=0");
}

static void opens_more_events_than_the_soft_limit_allows(void **state) {
    (void)state;
    create_recorder();
    struct rlimit before, after;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    int unused = dup(0);
    close(unused);
    struct rlimit tight = {(rlim_t)unused + 2, before.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &tight), 0);
    struct ptrail_error *error = start(per_cpu);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &after), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_ok(error);
    assert_int_equal(after.rlim_cur, tight.rlim_cur);
    assert_true(stand_in_find(-1, -1)->descriptor >= FD_SETSIZE);
    assert_attributes_runs();
}

int main(void) {
    skip_without_perf_events();
    const struct CMUnitTest tests[] = {
        TEST(follows_the_process_when_it_shares_our_cgroup),
        TEST(attributes_packets_by_real_switches),
        TEST(keeps_the_rings_as_they_were_at_the_stop),
        TEST(filters_by_a_cgroup_that_does_not_hold_us),
        TEST(follows_the_process_when_its_cgroup_is_refused),
        TEST(traces_every_task_on_request),
        TEST(keeps_to_the_total_limit),
        TEST(a_failed_start_leaves_nothing),
        TEST(opens_more_events_than_the_soft_limit_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
