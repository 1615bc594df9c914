/* What traces and threads are made of. Private to trace/ and its tests. */
#ifndef PTRAIL_TRACE_INTERNALS_H
#define PTRAIL_TRACE_INTERNALS_H

#include "trace/cache.h"
#include "trace/correlation.h"

struct ptrail_thread {
    struct ptrail_trace *trace;
    const struct ptrail_recorded_thread *recorded;
    struct ptrail_stream stream;         /* these two are unused in per-CPU recordings */
    struct ptrail_first_pass first_pass; /* until it is decoded, what an earlier stop left */
    struct ptrail_index index;
    bool is_decoded;
};

struct ptrail_trace {
    atomic_size_t references;
    struct ptrail_recording *recording;
    struct ptrail_thresholds thresholds;
    struct ptrail_progress progress;
    struct ptrail_thread *threads;
    struct ptrail_correlation correlation;
    struct ptrail_workers workers;
    struct ptrail_cache cache;
    bool has_origin;
    uint64_t origin_tsc; /* UINT64_MAX if no buffer begins with a time */
};

struct ptrail_error *ptrail_thread_decode(struct ptrail_thread *thread);
/* `visitor` is used only if a first pass over the thread's own buffer is still to be made. */
struct ptrail_error *ptrail_thread_decode_with(struct ptrail_thread *thread,
                                               const struct ptrail_path_visitor *visitor);
/* The TSC that times count from. The thread is decoded, and has a clock reading. */
struct ptrail_error *ptrail_thread_origin(struct ptrail_thread *thread, uint64_t *tsc);

/* Gives each thread what `previous` has decoded of its stream, where that still holds. */
struct ptrail_error *ptrail_trace_inherit(struct ptrail_trace *trace,
                                          const struct ptrail_trace *previous);

uint32_t ptrail_window_cpu_at(const struct ptrail_window *window, uint64_t id);
/* Makes the window load with another worker's tools than the calling thread's. */
void ptrail_window_use(struct ptrail_window *window, struct ptrail_decoder *decoder,
                       struct ptrail_cache *cache, const struct ptrail_progress *progress);

#endif
