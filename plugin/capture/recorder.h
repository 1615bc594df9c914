/* What the hardware, emulator and remote recorders have in common.
 *
 * A recorder only moves packets. capture.h stands in front of it: that checks the options, knows
 * which threads are traced and by which command, words the refusals, and supplies the code. So a
 * recorder is never asked to start what is started or to stop what is not, and the process stands
 * still during every call but `destroy`. */
#ifndef PTRAIL_CAPTURE_RECORDER_H
#define PTRAIL_CAPTURE_RECORDER_H

#include "recording/recording.h"

#define PTRAIL_MIN_BUFFER_SIZE (UINT64_C(1) << 12)
#define PTRAIL_DEFAULT_BUFFER_SIZE (UINT64_C(1) << 20)
#define PTRAIL_MAX_BUFFER_SIZE (UINT64_C(1) << 36)

struct ptrail_capture_options {
    /* A power of two within the bounds above, or 0 for the recorder's choice. */
    uint64_t buffer_size;
    bool tsc; /* whether times are shown; they are always recorded, to tell code apart */
    bool has_psb_period;
    uint64_t psb_period; /* not checked yet: what is valid depends on the recorder */

    /* For a whole process only. */
    uint64_t total_size_limit; /* on the sum of its buffers */
    bool per_cpu;              /* `tsc` is then set too */
    bool all_cgroups;

    bool is_at_launch; /* the process has run no instruction yet */
    /* The only code to trace, by offsets in files. With none, all is traced. */
    const struct ptrail_filter *filters;
    size_t filter_count;
};

struct ptrail_recorder;
struct ptrail_builder;

/* Those marked optional may be null. A start that fails leaves nothing started. */
struct ptrail_recorder_methods {
    const char *name; /* "hardware", "emulator" or "remote" */
    /* Whether `start_process` itself traces each present and future thread that has no buffer yet.
     * If not, it is called only for per-CPU tracing, and other process tracing comes as one
     * `start_thread` for each thread as it appears, with the limit already applied. */
    bool follows_threads;
    /* Whether it applies the total size limit itself, to the bytes in use. It then also keeps the
     * threads that have exited, and lists them in `collect`. */
    bool manages_memory;

    /* Optional: the size for each buffer where the user named none, if that is not
     * PTRAIL_DEFAULT_BUFFER_SIZE. `buffer_size` is never 0 in the calls after this one. */
    uint64_t (*choose_buffer_size)(struct ptrail_recorder *recorder, size_t thread_count,
                                   const struct ptrail_capture_options *options);
    struct ptrail_error *(*start_thread)(struct ptrail_recorder *recorder, uint64_t tid,
                                         const struct ptrail_capture_options *options);
    /* Frees the thread's buffer, whichever call started it. Also called, with any error ignored,
     * once a thread that `start_thread` started has exited. */
    struct ptrail_error *(*stop_thread)(struct ptrail_recorder *recorder, uint64_t tid);
    /* Optional, and due just before that for a thread that has exited: gives its packets. */
    struct ptrail_error *(*collect_thread)(struct ptrail_recorder *recorder, uint64_t tid,
                                           struct ptrail_buffer *buffer);
    struct ptrail_error *(*start_process)(struct ptrail_recorder *recorder,
                                          const struct ptrail_capture_options *options);
    /* Ends what `start_process` began, and leaves what `start_thread` began. */
    struct ptrail_error *(*stop_process)(struct ptrail_recorder *recorder);

    /* Optional: called at each stop, and once the process has ended. */
    struct ptrail_error *(*follow)(struct ptrail_recorder *recorder);
    /* Only for a recorder that does not see the code as it runs: a TSC that is after those of all
     * packets so far, and before those of all to come. Changes of code are dated by it. */
    struct ptrail_error *(*read_tsc)(struct ptrail_recorder *recorder, uint64_t *tsc);
    /* Optional, for a recorder that sees the code as it runs: adds the code of process 0, and the
     * other processes with all that is theirs. Without it, the code is read at each stop. */
    struct ptrail_error *(*add_code)(struct ptrail_recorder *recorder,
                                     struct ptrail_builder *builder);
    /* Completes a fresh recording that has its one process, and its threads with empty buffers:
     * sets `kind`, `cpu_model`, `clock`, the traced threads' buffers or the `cpus`, and any
     * `warnings`. Nothing in the recording may refer to the recorder or to the process afterwards
     * (see ring.h). */
    struct ptrail_error *(*collect)(struct ptrail_recorder *recorder,
                                    struct ptrail_recording *recording);
    /* Stops all tracing. The process may be running or gone. */
    void (*destroy)(struct ptrail_recorder *recorder);
};

/* The first member of each kind of recorder. */
struct ptrail_recorder {
    const struct ptrail_recorder_methods *methods;
};

#endif
