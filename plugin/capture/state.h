/* What a capture is made of. capture.c starts and stops tracing, follow.c follows the process in
 * between, and snapshot.c makes recordings. */
#ifndef PTRAIL_CAPTURE_STATE_H
#define PTRAIL_CAPTURE_STATE_H

#include "capture/capture.h"
#include "capture/code/code_scan.h"
#include "capture/exited_threads.h"

#include <time.h>

enum tracing { UNTRACED, ON_ITS_OWN, WITH_PROCESS };

/* Why threads are traced as they appear. */
enum following { NOT_FOLLOWING, FOR_PROCESS, FOR_ALL_THREADS };

struct known_thread {
    uint64_t tid;
    enum tracing tracing;
    uint64_t buffer_size;
    bool is_whole; /* traced from its start */
};

struct ptrail_capture {
    struct ptrail_recorder *recorder;
    const struct ptrail_recorder_methods *methods;
    PTRAIL_ARRAY(struct known_thread) threads; /* as they were last seen */
    struct ptrail_exited_threads exited;
    enum following following;
    struct ptrail_capture_options followed;
    bool follows_at_default_size;
    bool shows_time;               /* as any start has asked */
    struct ptrail_filters filters; /* the same for every start; they live in `arena` */
    struct ptrail_arena arena;
    struct ptrail_error *refusal; /* of a thread that appeared */
    time_t began_at;              /* of a local process; else 0 */
    struct ptrail_live_code code;
    struct ptrail_code_scan scan;
};

static inline struct known_thread *find_thread(const struct ptrail_capture *capture, uint64_t tid) {
    for (size_t i = 0; i < capture->threads.count; i++)
        if (capture->threads.items[i].tid == tid)
            return &capture->threads.items[i];
    return NULL;
}

static inline bool is_per_cpu(const struct ptrail_capture *capture) {
    return capture->following && capture->followed.per_cpu;
}

/* If not, the process is traced one thread at a time. */
static inline bool recorder_follows(const struct ptrail_capture *capture) {
    return capture->methods->follows_threads || capture->followed.per_cpu;
}

static inline enum ptrail_coverage coverage_from_start(const struct known_thread *thread) {
    return thread->is_whole ? PTRAIL_COVERAGE_WHOLE : PTRAIL_COVERAGE_LATE;
}

/* Traces a thread with the process. A later one is one that appeared after the start. */
struct ptrail_error *ptrail_capture_follow_thread(struct ptrail_capture *capture,
                                                  struct known_thread *thread, bool is_later);
struct ptrail_error *ptrail_capture_scan_code(struct ptrail_capture *capture,
                                              const struct ptrail_inferior *inferior);

#endif
