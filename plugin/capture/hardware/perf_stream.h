/* Perf events that write to one ring, which the kernel overwrites once it is full: either Intel PT
 * packets, or context switches. A zeroed stream is closed. */
#ifndef PTRAIL_CAPTURE_HARDWARE_PERF_STREAM_H
#define PTRAIL_CAPTURE_HARDWARE_PERF_STREAM_H

#include "capture/recorder.h"
#include "capture/ring.h"

#include <linux/perf_event.h>

enum { PTRAIL_PERF_PAGE_SIZE = 4096, PTRAIL_PERF_ANY = -1 };

/* Whose activity is recorded. */
struct ptrail_perf_scope {
    enum {
        PTRAIL_PERF_THREAD,  /* on any CPU */
        PTRAIL_PERF_LINEAGE, /* the threads, and all that they create */
        PTRAIL_PERF_CGROUP,
        PTRAIL_PERF_EVERYONE,
    } kind;
    /* Thread ids, a cgroup's descriptor, or PTRAIL_PERF_ANY for everyone. Each costs an event. */
    const int *subjects;
    size_t subject_count;
    int cpu; /* PTRAIL_PERF_ANY for PTRAIL_PERF_THREAD */
};

struct ptrail_perf_stream {
    PTRAIL_ARRAY(int) events;
    struct perf_event_mmap_page *page; /* followed by the data ring, if there is one */
    void *aux;
    uint64_t data_size, aux_size;
    bool is_paused;
};

/* Both start recording, and leave the stream closed on failure. Sizes are powers of two. */
struct ptrail_error *ptrail_perf_stream_open_packets(struct ptrail_perf_stream *stream,
                                                     struct perf_event_attr attributes,
                                                     const struct ptrail_perf_scope *scope,
                                                     const struct ptrail_capture_options *options);
struct ptrail_error *ptrail_perf_stream_open_switches(struct ptrail_perf_stream *stream,
                                                      const struct ptrail_perf_scope *scope,
                                                      uint64_t size);
void ptrail_perf_stream_close(struct ptrail_perf_stream *stream);

struct ptrail_error *ptrail_perf_stream_set_paused(struct ptrail_perf_stream *stream, bool paused);

/* Both pause the recording while they read. */
struct ptrail_error *ptrail_perf_stream_read_packets(const struct ptrail_perf_stream *stream,
                                                     struct ptrail_ring *ring);
/* Replaces the CPU's switches by those in the ring. `clock` has a conversion. */
struct ptrail_error *ptrail_perf_stream_read_switches(const struct ptrail_perf_stream *stream,
                                                      const struct ptrail_clock *clock,
                                                      struct ptrail_cpu *cpu);

/* Sets the clock's conversion, if the kernel derives the time of its records from the TSC. */
void ptrail_perf_stream_read_clock(const struct ptrail_perf_stream *stream,
                                   struct ptrail_clock *clock);

#endif
