#include "capture/hardware/perf_limits.h"

#include "base/system_file.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Gives the kernel's default where it cannot be read. */
static int64_t read_paranoia(void) {
    uint64_t level = 2;
    ptrail_error_destroy(
        ptrail_system_file_read_number("/proc/sys/kernel/perf_event_paranoid", 10, &level));
    return (int64_t)level;
}

/* Each user has an allowance for each CPU. What goes beyond it counts against RLIMIT_MEMLOCK. */
struct ptrail_error *ptrail_perf_lockable_bytes(uint64_t *bytes) {
    uint64_t allowance_kib = 0, capabilities = 0;
    PTRAIL_TRY(
        ptrail_system_file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 10, &allowance_kib));
    char *status;
    PTRAIL_TRY(ptrail_system_file_read("/proc/self/status", &status));
    ptrail_system_number(ptrail_system_field(status, "CapEff"), 16, &capabilities);
    free(status);
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit))
        return ptrail_fail_errno("cannot read the locked-memory limit");
    if (capabilities >> CAP_IPC_LOCK & 1 || read_paranoia() < 0 || limit.rlim_cur > INT64_MAX)
        *bytes = UINT64_MAX;
    else
        *bytes = allowance_kib * 1024 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) + limit.rlim_cur;
    return NULL;
}

static struct ptrail_error *with_advice(struct ptrail_error *cause, const char *advice) {
    struct ptrail_error *error = ptrail_fail("%s. %s", ptrail_error_message(cause), advice);
    ptrail_error_destroy(cause);
    return error;
}

static struct ptrail_error *explain_refusal(struct ptrail_error *cause, bool cpu_wide) {
    int64_t level = read_paranoia(), allowed = cpu_wide ? 0 : 2;
    if (level <= allowed)
        return with_advice(cause, "The process belongs to another user, or a container or security "
                                  "policy forbids perf_event_open; CAP_PERFMON allows it.");
    struct ptrail_error *error =
        ptrail_fail("%s. /proc/sys/kernel/perf_event_paranoid is %" PRId64 ", which forbids this; "
                    "as root, run `sysctl kernel.perf_event_paranoid=%" PRId64 "`.",
                    ptrail_error_message(cause), level, allowed);
    ptrail_error_destroy(cause);
    return error;
}

struct ptrail_error *ptrail_perf_explain_open(bool cpu_wide) {
    int code = errno;
    struct ptrail_error *cause = ptrail_fail_errno("perf event syscall failed");
    switch (code) {
    case EACCES:
    case EPERM:
        return explain_refusal(cause, cpu_wide);
    case EBUSY:
        return with_advice(cause, "Another program, such as perf, is using Intel PT or the last "
                                  "branch records; end it first.");
    case EMFILE:
        return with_advice(
            cause,
            "Tracing per CPU takes two descriptors for each CPU and thread. Raise the "
            "hard limit on open files (`ulimit -n`) before starting LLDB, or trace per thread.");
    case ENOSYS:
        return with_advice(cause, "The kernel or the container has no perf_event_open.");
    default:
        return cause;
    }
}

struct ptrail_error *ptrail_perf_explain_mmap(const char *ring, uint64_t size) {
    int code = errno;
    struct ptrail_error *cause = ptrail_fail_errno(
        "perf event mmap allocation failed for %s of %" PRIu64 " KiB", ring, size / 1024);
    if (code == EPERM)
        return with_advice(cause, "It is past the locked-memory limit: choose a smaller size, or "
                                  "raise `ulimit -l` or /proc/sys/kernel/perf_event_mlock_kb.");
    return code == ENOMEM ? with_advice(cause, "Choose a smaller size.") : cause;
}
