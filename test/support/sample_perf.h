/* Writing perf.data files as `perf record -e intel_pt//u` does. */
#ifndef PTRAIL_TEST_SAMPLE_PERF_H
#define PTRAIL_TEST_SAMPLE_PERF_H

#include "recording/recording.h"
#include "support/encoder.h"

enum sample_packing { SAMPLE_PLAIN, SAMPLE_COMPRESSED, SAMPLE_COMPRESSED_PADDED };

/* A zeroed one is a per-thread recording of user code, in which a nanosecond is a TSC tick. */
struct sample_perf {
    bool is_per_cpu, is_system_wide, is_pipe, is_snapshots, traces_kernel, skips_user;
    bool lacks_pt, lacks_tsc, lacks_times, lacks_branches, lacks_switches, has_aux_samples;
    bool is_attached; /* as with -p: tracing does not wait for an exec */
    uint64_t more_config;
    const char *filters;
    enum sample_packing packing;
    struct ptrail_clock clock;
    /* Who causes the records that are added next, where and when. */
    uint32_t pid, tid, cpu;
    uint64_t ns;
    struct encoder records, build_ids, bpf_programs;
    uint32_t bpf_program_count;
};

/* A kernel record: `size` bytes of fields, then `name` unless it is null, then the sample id. */
void sample_perf_record(struct sample_perf *perf, uint32_t type, uint16_t misc, const void *fields,
                        size_t size, const char *name);
void sample_perf_name(struct sample_perf *perf, const char *name, bool is_exec);
void sample_perf_fork(struct sample_perf *perf, uint32_t pid, uint32_t tid);
/* The inode is that of the file at `path`, if there is one. */
void sample_perf_map(struct sample_perf *perf, const char *path, uint64_t start, uint64_t size,
                     uint64_t offset);
/* `id` is in hex; perf keeps 20 bytes of it. */
void sample_perf_build_id(struct sample_perf *perf, const char *path, const char *id);
/* TEXT_POKE: `bytes` are the old ones and then the new ones. */
void sample_perf_patch(struct sample_perf *perf, uint64_t address, uint16_t old_size,
                       uint16_t new_size, const char *bytes);
/* KSYMBOL. A name that begins with "bpf_" is a BPF function's. */
void sample_perf_symbol(struct sample_perf *perf, uint64_t address, uint32_t size, const char *name,
                        bool is_gone);
/* The code of a program with one function, whose tag is `tag_byte` eight times. Not for pipes. */
void sample_perf_bpf(struct sample_perf *perf, uint64_t address, uint8_t tag_byte,
                     const char *code);
void sample_perf_switch(struct sample_perf *perf, bool is_out);
/* The kernel's report of bytes that it wrote, and perf's padded copy of some. */
void sample_perf_report(struct sample_perf *perf, uint64_t ring_offset, uint64_t size,
                        uint64_t flags);
void sample_perf_trace(struct sample_perf *perf, uint64_t ring_offset, const void *bytes,
                       size_t size);

/* Ends `perf`, and gives `path`. */
const char *sample_perf_write(struct sample_perf *perf, const char *path);

#endif
