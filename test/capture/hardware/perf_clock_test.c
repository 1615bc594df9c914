/* The real kernel's conversion between the TSC and the time of its records. Most virtual machines
 * keep time in another way, and skip this. */
#include "capture/hardware/perf_stream.h"
#include "capture/hardware/tracee.h"

#include <stdio.h>
#include <stdlib.h>

static struct tracee tracee;
static struct ptrail_perf_stream stream;
static struct ptrail_clock kernel_clock;

static void switches_fall_between_two_readings_of_the_tsc(void **state) {
    (void)state;
    uint64_t before = __builtin_ia32_rdtsc();
    tracee_run(&tracee);
    uint64_t after = __builtin_ia32_rdtsc();
    struct ptrail_cpu cpu = {0};
    assert_ok(ptrail_perf_stream_read_switches(&stream, &kernel_clock, &cpu));
    assert_true(cpu.switches.count >= 2);
    for (size_t i = 0; i < cpu.switches.count; i++)
        assert_in_range(cpu.switches.items[i].tsc, before, after);
    free(cpu.switches.items);
}

int main(void) {
    skip_without_perf_events();
    tracee = tracee_create();
    struct ptrail_perf_scope scope = {PTRAIL_PERF_THREAD, &tracee.pid, 1, PTRAIL_PERF_ANY};
    assert_ok(ptrail_perf_stream_open_switches(&stream, &scope, PTRAIL_PERF_PAGE_SIZE));
    ptrail_perf_stream_read_clock(&stream, &kernel_clock);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(switches_fall_between_two_readings_of_the_tsc)};
    int status = EXIT_SKIPPED;
    if (kernel_clock.has_conversion)
        status = cmocka_run_group_tests(tests, NULL, NULL);
    else
        puts("skipped: the kernel does not keep time by the TSC");
    ptrail_perf_stream_close(&stream);
    tracee_destroy(&tracee);
    return status;
}
