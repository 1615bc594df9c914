/* What any kernel offers, with no stand-in: switch records, their ring, and the lock limit. */
#include "capture/hardware/perf_limits.h"
#include "capture/hardware/perf_stream.h"
#include "capture/hardware/tracee.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RECORD_SIZE = 24, UNUSED_USER = 54321 };

static const struct ptrail_clock nanoseconds = {.has_conversion = true, .time_mult = 1};

static void assert_alternating(const struct ptrail_cpu *cpu, pid_t tid) {
    const struct ptrail_switch *switches = cpu->switches.items;
    for (size_t i = 0, count = cpu->switches.count; i < count; i++) {
        assert_int_equal(switches[i].pid, tid);
        assert_int_equal(switches[i].tid, tid);
        assert_int_equal(switches[i].kind, (count - i) % 2 ? PTRAIL_SWITCH_OUT : PTRAIL_SWITCH_IN);
        assert_true(!i || switches[i - 1].tsc < switches[i].tsc);
    }
}

static void a_wrapped_ring_holds_the_newest_switches(void **state) {
    (void)state;
    struct tracee tracee = tracee_create();
    struct ptrail_perf_scope scope = {PTRAIL_PERF_THREAD, &tracee.pid, 1, PTRAIL_PERF_ANY};
    struct ptrail_perf_stream stream;
    assert_ok(ptrail_perf_stream_open_switches(&stream, &scope, PTRAIL_PERF_PAGE_SIZE));
    struct ptrail_cpu cpu = {0};
    uint64_t newest = 0;
    for (size_t runs = 1; runs <= 200; runs++) {
        tracee_run(&tracee);
        assert_ok(ptrail_perf_stream_read_switches(&stream, &nanoseconds, &cpu));
        size_t full = PTRAIL_PERF_PAGE_SIZE / RECORD_SIZE;
        assert_in_range(cpu.switches.count, PTRAIL_MIN(2 * runs, full), full);
        assert_alternating(&cpu, tracee.pid);
        assert_true(cpu.switches.items[cpu.switches.count - 2].tsc > newest);
        newest = cpu.switches.items[cpu.switches.count - 1].tsc;
    }
    free(cpu.switches.items);
    ptrail_perf_stream_close(&stream);
    tracee_destroy(&tracee);
}

static pthread_barrier_t turn;
static pid_t tids[3]; /* ours, an earlier thread's, and that of one which it creates later */

static void *run_later_thread(void *unused) {
    tids[2] = gettid();
    usleep(1000);
    return unused;
}

static void *run_earlier_thread(void *unused) {
    tids[1] = gettid();
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    pthread_t later;
    pthread_create(&later, NULL, run_later_thread, NULL);
    pthread_join(later, NULL);
    return unused;
}

static void threads_share_a_ring_and_pass_it_on(void **state) {
    (void)state;
    int cpu_id = sched_getcpu();
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu_id, &only);
    assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
    pthread_t earlier;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&earlier, NULL, run_earlier_thread, NULL);
    tids[0] = gettid();
    pthread_barrier_wait(&turn);
    struct ptrail_perf_scope scope = {PTRAIL_PERF_LINEAGE, tids, 2, cpu_id};
    struct ptrail_perf_stream stream;
    assert_ok(ptrail_perf_stream_open_switches(&stream, &scope, PTRAIL_PERF_PAGE_SIZE));
    pthread_barrier_wait(&turn);
    pthread_join(earlier, NULL);

    struct ptrail_cpu cpu = {0};
    assert_ok(ptrail_perf_stream_read_switches(&stream, &nanoseconds, &cpu));
    for (size_t i = 0; i < PTRAIL_COUNT_OF(tids); i++) {
        size_t seen = 0;
        for (size_t k = 0; k < cpu.switches.count; k++)
            seen += cpu.switches.items[k].tid == (uint32_t)tids[i];
        assert_int_not_equal(seen, 0);
    }
    free(cpu.switches.items);
    ptrail_perf_stream_close(&stream);
}

/* Maps rings until the kernel refuses. The process's exit frees them. */
static bool the_limit_is_as_predicted(void) {
    enum { RING = 64 << 10, COST = RING + PTRAIL_PERF_PAGE_SIZE };
    uint64_t lockable, locked = 0;
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){4 * RING, 4 * RING}) || setuid(UNUSED_USER) ||
        prctl(PR_SET_DUMPABLE, 1) || ptrail_perf_lockable_bytes(&lockable))
        return false;
    if (lockable == UINT64_MAX)
        _exit(EXIT_SKIPPED);
    struct ptrail_perf_scope self = {PTRAIL_PERF_THREAD, &(int){gettid()}, 1, PTRAIL_PERF_ANY};
    struct ptrail_perf_stream stream;
    struct ptrail_error *error;
    while (!(error = ptrail_perf_stream_open_switches(&stream, &self, RING))) {
        close(stream.events.items[0]);
        locked += COST;
    }
    if (strstr(ptrail_error_message(error), "syscall failed"))
        _exit(EXIT_SKIPPED);
    return strstr(ptrail_error_message(error), "locked-memory limit") && locked <= lockable &&
           locked + COST > lockable;
}

static void the_kernel_stops_at_the_limit_that_we_predict(void **state) {
    (void)state;
    if (getuid())
        skip(); /* the allowance is shared with whatever else this user runs */
    pid_t child = fork();
    if (!child)
        _exit(!the_limit_is_as_predicted());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WEXITSTATUS(status) == EXIT_SKIPPED)
        skip();
    assert_int_equal(status, 0);
}

int main(void) {
    skip_without_perf_events();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrapped_ring_holds_the_newest_switches),
        cmocka_unit_test(threads_share_a_ring_and_pass_it_on),
        cmocka_unit_test(the_kernel_stops_at_the_limit_that_we_predict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
