/* What the parts of the perf.data loader share.
 *
 * sideband.c gathers the facts in one pass, since records of different rings are not in order of
 * time. load.c then makes threads and CPUs of them, and code.c and kernel.c the code over time. */
#ifndef PTRAIL_RECORDING_PERF_DATA_PERF_DATA_H
#define PTRAIL_RECORDING_PERF_DATA_PERF_DATA_H

#include "recording/loader.h"
#include "recording/perf_data/aux_stream.h"
#include "recording/perf_data/file.h"
#include "recording/symbol_files.h"

/* The words of an Intel PT AUXTRACE_INFO record. Older perfs write fewer; the rest are then 0. */
struct ptrail_perf_pt_info {
    uint64_t pmu_type, time_shift, time_mult, time_zero, has_time_zero, tsc_bit, no_retcomp_bit;
    uint64_t switch_source, is_snapshots, is_per_cpu, mtc_bit, mtc_period_bits;
    uint64_t tsc_ctc_numerator, tsc_ctc_denominator, cyc_bit, nominal_ratio;
    uint64_t filters_size; /* of the text that follows */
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

enum ptrail_perf_kernel_change_kind {
    PTRAIL_PERF_PATCH,       /* a TEXT_POKE record */
    PTRAIL_PERF_SYMBOL,      /* a KSYMBOL record of a function that the kernel has built... */
    PTRAIL_PERF_SYMBOL_GONE, /* ...or has freed */
};

struct ptrail_perf_kernel_change {
    uint64_t ns;
    uint32_t order; /* in the file */
    enum ptrail_perf_kernel_change_kind kind;
    uint64_t start, size;
    uint64_t bytes_offset, old_size; /* a patch's old bytes in `patches`; the new ones follow */
    const char *name;                /* of a symbol */
    bool is_bpf;
};

struct ptrail_perf_process {
    uint32_t pid, parent_pid;
    bool is_new, has_exited; /* whether its fork or exec, and its exit, are in the recording */
    uint64_t began_ns;       /* if it is new */
    bool has_sought_names;
    const struct ptrail_symbols *names; /* of its generated code */
    bool has_sideband, has_code, is_target, is_shown, has_begun, is_32_bit;
    size_t index; /* in the recording, if it is shown */
};

struct ptrail_perf_task {
    uint32_t tid;
    struct ptrail_perf_process *process;
    char name[16]; /* its last; may be empty */
    uint64_t named_ns;
    bool is_forked; /* while perf was recording */
    uint64_t forked_ns;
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
    const char *os_release, *filters;  /* may be null */
    time_t recorded_at;                /* when the file was last written */
    uint64_t first_traced_ns, last_ns; /* 0 if unknown */
    bool has_warned_of_order;
    uint32_t target_tid;    /* PTRAIL_PERF_NONE if whole CPUs were traced */
    size_t unplaced_losses; /* LOST records that name no CPU */
    uint64_t lost_records;

    PTRAIL_ARRAY(struct ptrail_perf_change) changes, kernel_maps;
    PTRAIL_ARRAY(struct ptrail_perf_kernel_change) kernel_changes;
    PTRAIL_ARRAY(uint8_t) patches;
    struct ptrail_map bpf_functions; /* holds a reference to the code of each */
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

struct ptrail_error *ptrail_perf_gather_bpf(struct ptrail_perf *perf, struct ptrail_reader body);
/* The code of a BPF function, or null if the file does not have it. */
struct ptrail_data *ptrail_perf_find_bpf(const struct ptrail_perf *perf,
                                         const struct ptrail_perf_kernel_change *symbol);

struct ptrail_error *ptrail_perf_load_filters(struct ptrail_perf *perf);
/* Maps the code of the processes that are shown. `changes` are in order of time. */
struct ptrail_error *ptrail_perf_load_code(struct ptrail_perf *perf);
struct ptrail_error *ptrail_perf_load_kernel(struct ptrail_perf *perf);
/* With no time to tell which of two mappings was there, neither is used where they overlap. */
struct ptrail_error *ptrail_perf_map_undated(struct ptrail_perf *perf, size_t process,
                                             struct ptrail_mapping mapping);

/* As far as the time at which tracing began tells; the ring may have wrapped since. */
enum ptrail_coverage ptrail_perf_coverage(const struct ptrail_perf *perf,
                                          const struct ptrail_perf_task *task);
struct ptrail_lifetime ptrail_perf_run(const struct ptrail_perf *perf,
                                       const struct ptrail_perf_process *process);

static inline const char *ptrail_perf_build_id(const struct ptrail_perf_change *map,
                                               const struct ptrail_perf_path *path) {
    return map->build_id ? map->build_id : path->is_several_files ? NULL : path->build_id;
}

/* Records that perf made up for what was there before it have the time 0. */
static inline uint64_t ptrail_perf_tsc(const struct ptrail_clock *clock, uint64_t ns) {
    bool is_known = clock->has_conversion && ns && (int64_t)(ns - clock->time_zero) > 0;
    return is_known ? ptrail_clock_to_tsc(clock, ns) : 0;
}

#endif
