/* Visiting a thread's windows on all cores.
 *
 * A thread is a row of groups, and a group is a row of windows from up to about 256 KiB of packets.
 * The groups never depend on the number of workers. One worker visits all windows of a group in
 * order, and may leave a note about it. */
#ifndef PTRAIL_TRACE_SCAN_H
#define PTRAIL_TRACE_SCAN_H

#include "trace/window.h"

struct ptrail_group {
    size_t first_window, end_window;
    uint64_t first_id, end_id;
    /* Null, or one block from malloc() that the trace frees. It stays with the group's packets from
     * one stop of a live process to the next, as long as each space's index means the same code.
     * Blocks and runs do not, so a note must not point to them. */
    void *note;
};

/* Decodes the thread if need be. The groups live as long as the trace, and none is empty. */
struct ptrail_error *ptrail_thread_groups(struct ptrail_thread *thread,
                                          const struct ptrail_group **groups, size_t *count);

/* Every `worker` below is less than this. Worker 0 is the calling thread. */
unsigned ptrail_trace_worker_count(const struct ptrail_trace *trace);

/* The callbacks run at the same time on different workers, and must not load windows of their own.
 * Their windows list runs. The run numbers of worker 0 hold as long as the trace, and those of the
 * others until the scan ends. Only `visit` is needed. */
struct ptrail_scan {
    size_t first_group, end_group; /* an end of 0 stands for the thread's */
    bool timed;
    /* Passes over the groups that have a note, and keeps the notes that `finish` makes.
     *
     * If the thread is not decoded yet, such a scan of all groups may be its first pass, so that
     * nothing is decoded twice. A window of that pass has the index SIZE_MAX and no times or error
     * texts, and its ids count from 0. It may be empty, or hold a clock tick or an error for
     * missing code that the thread leaves out, because the window before it ended with the same. */
    bool keeps_notes;
    void *context;
    bool (*wants)(void *context, size_t group); /* called on the calling thread, beforehand */
    struct ptrail_error *(*visit)(void *context, unsigned worker, struct ptrail_window *window);
    /* After each group. `note` is null unless notes are kept. */
    struct ptrail_error *(*finish)(void *context, unsigned worker, void **note);
    const char *task; /* for reports of progress */
};

struct ptrail_error *ptrail_thread_scan(struct ptrail_thread *thread,
                                        const struct ptrail_scan *scan);

#endif
