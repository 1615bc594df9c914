/* What the parts of the perf.data loader share.
 *
 * perf_sideband.c gathers the facts in one pass, since records of different rings are not in order
 * of time. perf_data.c then makes threads and CPUs of them, and perf_code.c the code over time. */
#ifndef PTRAIL_RECORDING_PERF_DATA_PERF_DATA_H
#define PTRAIL_RECORDING_PERF_DATA_PERF_DATA_H

#include "recording/loader.h"
#include "recording/perf_data/aux_stream.h"
#include "recording/perf_data/file.h"

/* The words of an Intel PT AUXTRACE_INFO record. Older perfs write fewer; the rest are then 0. */
struct ptrail_perf_pt_info {
    uint64_t pmu_type, time_shift, time_mult, time_zero, has_time_zero, tsc_bit, no_retcomp_bit;
    uint64_t switch_source, is_snapshots, is_per_cpu, mtc_bit, mtc_period_bits;
    uint64_t tsc_ctc_numerator, tsc_ctc_denominator, cyc_bit, nominal_ratio;
};

/* What is known by one path. */
struct ptrail_perf_path {
    const char *name;
    const char *build_id; /* from the table that perf made when it finished; may be null */
    uint64_t inode;
    bool is_several_files; /* so the table cannot be trusted */
    bool is_reported;
};

enum ptrail_perf_change_kind { PTRAIL_PERF_MAP, PTRAIL_PERF_EXEC, PTRAIL_PERF_FORK };

/* A change to the code of a process, or of the kernel. */
struct ptrail_perf_change {
    uint64_t ns;
    uint32_t order; /* in the file */
    enum ptrail_perf_change_kind kind;
    struct ptrail_perf_task *task, *parent;
    uint64_t start, size, offset, inode;
    struct ptrail_perf_path *path;
    const char *build_id; /* if the record had its own */
};

struct ptrail_perf_process {
    uint32_t pid;
    bool has_sideband, has_code, is_target, is_shown, has_begun, is_32_bit;
    size_t index; /* in the recording, if it is shown */
};

struct ptrail_perf_task {
    uint32_t tid;
    struct ptrail_perf_process *process;
    char name[16]; /* its last; may be empty */
    uint64_t named_ns;
    uint64_t exited_ns;                  /* 0 if it lived on */
    const struct ptrail_perf_ring *ring; /* if it has its own */
    bool is_shown;
};

/* The ring of a thread, or of a CPU. */
struct ptrail_perf_ring {
    uint32_t id;
    struct ptrail_aux aux;
    /* For a CPU. Its switches hold nanoseconds until the clock is known. */
    struct ptrail_cpu cpu;
    struct ptrail_switch first_traced; /* the task that ran when tracing began, if `tsc` is set */
    bool has_wide_switches;
    size_t seen_losses;
};

struct ptrail_perf {
    struct ptrail_loader *loader;
    struct ptrail_perf_file file;
    uint32_t trace_type; /* of the AUXTRACE_INFO record; 0 if there is none */
    struct ptrail_perf_pt_info info;
    const struct perf_event_attr *pt_event;
    const char *os_release;
    uint32_t target_tid;    /* PTRAIL_PERF_NONE if whole CPUs were traced */
    size_t unplaced_losses; /* LOST records that name no CPU */
    uint64_t lost_records;

    PTRAIL_ARRAY(struct ptrail_perf_change) changes, kernel_maps;
    PTRAIL_ARRAY(struct ptrail_perf_task *) tasks;
    PTRAIL_ARRAY(struct ptrail_perf_ring *) rings;
    size_t traced_ring_count; /* those with trace data come first, in order */
    struct ptrail_map paths_by_hash, processes_by_pid, tasks_by_ids, tasks_by_tid, rings_by_id;
};

enum { PTRAIL_PERF_INTEL_PT = 1 };

#define PTRAIL_PERF_TRIPLE "x86_64-unknown-linux-gnu"

/* The visitor of `file`, with a ptrail_perf as its context. */
struct ptrail_error *ptrail_perf_gather(void *context, struct ptrail_perf_record *record);
/* Each finds an entry or adds it. */
struct ptrail_error *ptrail_perf_task(struct ptrail_perf *perf, uint32_t pid, uint32_t tid,
                                      struct ptrail_perf_task **task);
struct ptrail_error *ptrail_perf_path(struct ptrail_perf *perf, const char *name,
                                      struct ptrail_perf_path **path);

/* Maps the code of the processes that are shown. `changes` are in order of time. */
struct ptrail_error *ptrail_perf_load_code(struct ptrail_perf *perf);

/* Records that perf made up for what was there before it have the time 0. */
static inline uint64_t ptrail_perf_tsc(const struct ptrail_clock *clock, uint64_t ns) {
    bool is_known = clock->has_conversion && ns && (int64_t)(ns - clock->time_zero) > 0;
    return is_known ? ptrail_clock_to_tsc(clock, ns) : 0;
}

#endif
