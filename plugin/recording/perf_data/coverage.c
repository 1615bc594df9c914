/* How far back the trace of each thread in a perf.data file reaches, and when its process ran. */
#include "recording/perf_data/perf_data.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { NS_PER_SECOND = 1000000000 };

/* perf's own work before and after the trace is not among the times that it records. */
enum { SLACK_SECONDS = 60 };

enum ptrail_coverage ptrail_perf_coverage(const struct ptrail_perf *perf,
                                          const struct ptrail_perf_task *task) {
    /* perf starts a command with its events off, and has the kernel turn them on at the exec. */
    if (perf->pt_event->enable_on_exec)
        return PTRAIL_COVERAGE_WHOLE;
    if (!task->is_forked)
        return PTRAIL_COVERAGE_LATE;
    if (!perf->first_traced_ns || !task->forked_ns)
        return PTRAIL_COVERAGE_UNKNOWN;
    return task->forked_ns >= perf->first_traced_ns ? PTRAIL_COVERAGE_WHOLE : PTRAIL_COVERAGE_LATE;
}

/* The records count time from some moment around boot, and only the file tells the date. */
struct ptrail_lifetime ptrail_perf_run(const struct ptrail_perf *perf,
                                       const struct ptrail_perf_process *process) {
    struct ptrail_lifetime lifetime = {.seen_at = perf->recorded_at + SLACK_SECONDS,
                                       .has_ended = process->has_exited};
    if (process->is_new || perf->last_ns) {
        uint64_t began_ns = process->is_new ? process->began_ns : 0;
        lifetime.began_at =
            perf->recorded_at - (time_t)((perf->last_ns - began_ns) / NS_PER_SECOND);
        struct statx status;
        if (!statx(AT_FDCWD, perf->loader->path, 0, STATX_BTIME, &status) &&
            status.stx_mask & STATX_BTIME)
            lifetime.began_at = PTRAIL_MIN(lifetime.began_at, status.stx_btime.tv_sec);
        lifetime.began_at -= SLACK_SECONDS;
    }
    /* If it still runs, it may have been asked for its map since, as Java can be. */
    time_t started_at = ptrail_process_start_time(process->pid);
    if (!lifetime.has_ended && started_at && started_at <= perf->recorded_at)
        lifetime = (struct ptrail_lifetime){PTRAIL_MAX(lifetime.began_at, started_at)};
    return lifetime;
}
