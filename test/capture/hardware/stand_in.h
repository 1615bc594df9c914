/* A kernel with Intel PT, for machines that have none.
 *
 * Linked into a test or preloaded into LLDB or lldb-server, it takes the place of libc's syscall(),
 * mmap(), munmap(), ioctl(), open(), fopen(), fcntl() and close(), so the recorder runs unchanged.
 * It applies the rules of the intel_pt driver and plays the AUX ring. Each event is backed by a
 * real dummy event, so the real kernel still judges tasks, CPUs, cgroups and permissions, and
 * writes the switch records.
 *
 * If $STAND_IN_FORBIDS is set, it refuses every event as stock Debian does.
 *
 * If $STAND_IN_PACKETS names a file, each event finds its bytes in the ring once the event's thread
 * has really run. An event with a filter takes the file of that name with ".filtered". Of the CPUs
 * that follow one process, only one takes it, with a time at which it really ran the process. */
#ifndef PTRAIL_TEST_CAPTURE_HARDWARE_STAND_IN_H
#define PTRAIL_TEST_CAPTURE_HARDWARE_STAND_IN_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

enum { STAND_IN_PMU_TYPE = 4711, STAND_IN_TIME_MULT = 512, STAND_IN_TIME_SHIFT = 10 };

struct stand_in_event {
    int descriptor; /* -1 once it is closed */
    struct perf_event_attr attributes;
    int subject, cpu;
    unsigned long flags;
    bool is_enabled, has_run;
    struct perf_event_mmap_page *page;
    void *real_page;
    uint8_t *aux;
    uint64_t aux_size, written;
    char filter[128];
};

struct stand_in_file {
    const char *path; /* or its end */
    const char *text; /* null if there is no such file */
};

struct stand_in {
    struct stand_in_file files[8]; /* in place of the real ones, and of a recent CPU's sysfs */
    int open_errno;                /* if not 0, opening an Intel PT event fails with it */
    bool has_no_clock;             /* as where the TSC is unstable */
    uint64_t lock_limit;           /* on the bytes of AUX rings and their first pages; 0 for none */
    uint64_t locked;
    bool has_written_cpu;
    size_t event_count;
    struct stand_in_event events[4096];
};

extern struct stand_in stand_in;

/* The newest event with a ring for that thread or CPU, or null. -1 matches any. */
struct stand_in_event *stand_in_find(int subject, int cpu);
/* What the CPU does. The bytes are lost unless the event is enabled. */
void stand_in_write(struct stand_in_event *event, const void *bytes, size_t size);

#pragma GCC visibility pop

#endif
