#include "base/pool.h"

#include "base/array.h"
#include "base/thread.h"

#include <sched.h>
#include <stdatomic.h>

enum { POLL_NS = 20000000, NS_PER_SECOND = 1000000000, STACK_BYTES = 1 << 20 };

struct pool {
    const struct ptrail_jobs *jobs;
    const struct ptrail_progress *progress;
    atomic_size_t next_job, finished_jobs;
    _Atomic(struct ptrail_error *) failure;
};

struct worker {
    struct pool *pool;
    unsigned index;
    pthread_t thread;
};

unsigned ptrail_core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
}

static void keep_first_failure(struct pool *pool, struct ptrail_error *error) {
    struct ptrail_error *none = NULL;
    if (error && !atomic_compare_exchange_strong(&pool->failure, &none, error))
        ptrail_error_destroy(error);
}

static bool may_go_on(const struct worker *worker) {
    struct pool *pool = worker->pool;
    if (!worker->index)
        keep_first_failure(pool, ptrail_progress_report(pool->progress, pool->jobs->task,
                                                        pool->finished_jobs, pool->jobs->count));
    return !pool->failure;
}

static bool report_from_job(void *context, const char *task, uint64_t done, uint64_t total) {
    (void)task, (void)done, (void)total;
    return may_go_on(context);
}

static void *work(void *context) {
    struct worker *worker = context;
    struct pool *pool = worker->pool;
    const struct ptrail_jobs *jobs = pool->jobs;
    const struct ptrail_progress progress = {report_from_job, worker};
    for (size_t job; may_go_on(worker) && (job = pool->next_job++) < jobs->count;) {
        keep_first_failure(pool, jobs->run(jobs->context, job, worker->index, &progress));
        pool->finished_jobs++;
    }
    return NULL;
}

static unsigned start_threads(struct worker *workers, unsigned count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    unsigned started = 1;
    for (; started < count; started++) {
        workers[started] = (struct worker){.pool = workers[0].pool, .index = started};
        if (ptrail_start_thread(&workers[started].thread, &attributes, work, &workers[started]))
            break;
    }
    pthread_attr_destroy(&attributes);
    return started;
}

static bool joins_soon(pthread_t thread) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + POLL_NS) / NS_PER_SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + POLL_NS) % NS_PER_SECOND;
    return !pthread_timedjoin_np(thread, NULL, &deadline);
}

struct ptrail_error *ptrail_jobs_run(const struct ptrail_jobs *jobs, unsigned worker_count,
                                     const struct ptrail_progress *progress) {
    struct pool pool = {.jobs = jobs, .progress = progress};
    struct worker workers[PTRAIL_MAX_WORKERS];
    workers[0] = (struct worker){.pool = &pool};
    size_t useful = PTRAIL_MIN(PTRAIL_MIN(worker_count, PTRAIL_MAX_WORKERS), jobs->count);
    unsigned started = start_threads(workers, (unsigned)useful);
    work(&workers[0]);
    for (unsigned i = 1; i < started; i++)
        while (!joins_soon(workers[i].thread))
            may_go_on(&workers[0]);
    return pool.failure;
}
