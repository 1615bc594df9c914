/* One plain model of a recording: buffers, threads, CPUs, switches, the clock, and code over time.
 *
 * Loaders and recorders fill one in, with builder.h; from then on it is read-only and may be shared
 * by threads. It holds no decoded data. Strings live in its arena, and it owns a reference to each
 * data. */
#ifndef PTRAIL_RECORDING_RECORDING_H
#define PTRAIL_RECORDING_RECORDING_H

#include "base/arena.h"
#include "base/array.h"
#include "base/data.h"

/* How far back a buffer reaches. */
enum ptrail_coverage {
    PTRAIL_COVERAGE_UNKNOWN,     /* the recording does not say */
    PTRAIL_COVERAGE_WHOLE,       /* from the thread's first instruction */
    PTRAIL_COVERAGE_LATE,        /* tracing began when the thread had run already */
    PTRAIL_COVERAGE_OVERWRITTEN, /* its ring has wrapped */
    PTRAIL_COVERAGE_GIVEN_UP,    /* all of it was dropped to make room, so `data` is null */
};

/* The packets of one thread or one CPU. */
struct ptrail_buffer {
    struct ptrail_data *data; /* null if nothing was traced */
    const char *path;         /* for display; null unless it came from a file */
    enum ptrail_coverage coverage;
    /* Ascending offsets in `data` before which bytes were lost. */
    PTRAIL_ARRAY(uint64_t) gaps;
    /* For live tracing: buffers with the same `stream_id`, unless it is 0, are windows on one
     * growing stream, and `origin` is where each begins in it. What was decoded at an earlier
     * stop is then used again. */
    uint64_t stream_id, origin;
};

/* A function whose name is in no ELF file: the kernel's, or one that a JIT compiler made. */
struct ptrail_symbol {
    uint64_t start, end; /* run-time addresses */
    const char *name;
};

/* Sorted by address, with no overlaps. Modules may share a table. */
struct ptrail_symbols {
    const struct ptrail_symbol *items;
    size_t count;
};

/* An executable or library, or a region of code that has no file. */
struct ptrail_module {
    const char *system_path; /* as the traced system named it */
    const char *file;        /* where it is here; null if it is missing or has no file */
    const char *uuid;        /* the build id in hex; may be null */
    const char *problem;     /* why its code is missing; null if it is not */
    struct ptrail_data *data;
    uint64_t load_address; /* where its lowest segment begins */
    uint64_t bias;         /* a run-time address less the ELF file's own address for it */
    bool is_elf;           /* else `data` is bare code, whose first byte lies at `load_address` */
    bool is_whole;         /* if it was mapped as its own segments say */
    uint32_t index;        /* in the recording's `modules` */
    /* It was copied after it ran, from memory that the program could have changed in between. */
    bool may_have_changed;
    const char *debug_file;               /* its separate debug information; null if unknown */
    const struct ptrail_symbols *symbols; /* may be null */
};

/* Whether it is code that had no file. */
static inline bool ptrail_module_is_bare(const struct ptrail_module *module) {
    return module->data && !module->is_elf;
}

/* Addresses from `start` up to `end` hold the module's bytes from `offset` on. It never reaches
 * past the end of the module's data. */
struct ptrail_mapping {
    uint64_t start, end, offset;
    const struct ptrail_module *module; /* its `data` is null if the code is missing */
};

/* Whether both put the same module's bytes at the same addresses, however far each reaches. */
static inline bool ptrail_mappings_align(const struct ptrail_mapping *a,
                                         const struct ptrail_mapping *b) {
    return a->module == b->module && a->start - a->offset == b->start - b->offset;
}

/* A mapping of another range that aligns with `mapping`. */
static inline struct ptrail_mapping ptrail_mapping_part(const struct ptrail_mapping *mapping,
                                                        uint64_t start, uint64_t end) {
    return (struct ptrail_mapping){start, end, mapping->offset + (start - mapping->start),
                                   mapping->module};
}

/* Code that an address filter lets into the trace. A file's code is named by offsets in the file,
 * so one filter serves every process, wherever and whenever it maps that file. */
struct ptrail_filter {
    const char *system_path; /* if null, `start` and `end` are addresses */
    uint64_t start, end;
    bool is_stop; /* it lets nothing in: tracing stops when this code is reached */
};

/* Unless one of them lets code in, all code is traced. */
struct ptrail_filters {
    struct ptrail_filter *items;
    size_t count, capacity;
};

/* All the code that a process saw during some time. Its mappings do not overlap. */
struct ptrail_space {
    uint32_t index;                       /* in the recording's `spaces` */
    const struct ptrail_space_node *root; /* private: use the functions below */
    const struct ptrail_filters *filters; /* the recording's */
};

/* A process enters a new epoch only when code is replaced; code that is merely added joins the
 * current space. The first epoch begins at 0. */
struct ptrail_epoch {
    uint64_t from_tsc;
    const struct ptrail_space *space;
};

enum ptrail_ending_kind {
    PTRAIL_ENDING_UNKNOWN,
    PTRAIL_ENDING_STOPPED, /* by the debugger, or because another thread stopped */
    PTRAIL_ENDING_SIGNAL,
    PTRAIL_ENDING_EXITED,
};

/* How a thread or a process stood when the recording ended. A zeroed one tells nothing. */
struct ptrail_ending {
    enum ptrail_ending_kind kind;
    int signal, exit_status;
    bool is_fault; /* the instruction at `address` raised the signal */
    bool has_fault_address;
    uint64_t fault_address;
    uint64_t address;        /* of the instruction that would have run next; 0 if unknown */
    const char *description; /* the stop reason as `thread list` shows it; may be null */
    /* Where each caller on the real stack would have gone on, innermost first. */
    const uint64_t *return_addresses;
    size_t return_address_count;
};

struct ptrail_process {
    uint64_t pid, parent_pid;                           /* the second is 0 if unknown */
    const char *triple;                                 /* may be null */
    PTRAIL_ARRAY(const struct ptrail_module *) modules; /* of all epochs; others may share them */
    PTRAIL_ARRAY(struct ptrail_epoch) epochs;           /* at least one */
    const char *name;                                   /* its last; may be null */
    struct ptrail_ending ending; /* only the kind, the signal and the exit status are set */
};

struct ptrail_recorded_thread {
    uint64_t tid;
    size_t process_index;
    const char *name;            /* may be null */
    struct ptrail_buffer buffer; /* unused in per-CPU recordings */
    struct ptrail_ending ending;
};

enum ptrail_switch_kind {
    PTRAIL_SWITCH_IN,
    PTRAIL_SWITCH_OUT,
    PTRAIL_SWITCH_LOST, /* records are missing between its neighbours; it has no task or time */
};

struct ptrail_switch {
    uint64_t tsc; /* never less than that of the switch before */
    uint32_t pid, tid;
    enum ptrail_switch_kind kind;
};

struct ptrail_cpu {
    uint32_t id;
    struct ptrail_buffer buffer;
    PTRAIL_ARRAY(struct ptrail_switch) switches;
};

struct ptrail_cpu_model {
    bool is_intel;
    uint16_t family;
    uint8_t model, stepping;
};

struct ptrail_clock {
    /* perf's conversion between the TSC and nanoseconds. */
    bool has_conversion;
    uint32_t time_mult;  /* not 0 */
    uint16_t time_shift; /* below 64 */
    uint64_t time_zero;
    /* What MTC packets mean. Unknown, and then ignored, unless both parts of the ratio are set. */
    uint32_t tsc_ctc_numerator, tsc_ctc_denominator;
    uint8_t mtc_period; /* below 16 */
    /* The highest non-turbo core:bus ratio, which CYC packets need; 0 if unknown. */
    uint8_t nominal_ratio;
};

enum ptrail_recording_kind {
    PTRAIL_PER_THREAD,
    PTRAIL_PER_CPU,
    PTRAIL_KERNEL, /* one process, with a thread for each CPU that holds the CPU's buffer */
};

/* A time during which the debugger held the program. */
struct ptrail_stop_span {
    uint64_t from_tsc, to_tsc;
};

/* What the recording has of the kernel's code. */
enum ptrail_kernel_code {
    PTRAIL_KERNEL_CODE_UNSPECIFIED, /* the kernel was not traced, or its code is like any other */
    PTRAIL_KERNEL_CODE_MISSING,     /* it was traced, but there is no image of it */
    PTRAIL_KERNEL_CODE_ON_DISK,     /* a vmlinux, without the patches that the kernel made in it */
    PTRAIL_KERNEL_CODE_COPIED,      /* a copy of its memory, with later patches as epochs */
};

struct ptrail_recording {
    enum ptrail_recording_kind kind;
    enum ptrail_kernel_code kernel_code;
    bool hides_time;      /* the packets have times only to tell code and order apart */
    bool has_exact_order; /* each process's threads took turns, and each turn has a time */
    struct ptrail_filters filters;
    struct ptrail_value_log *values; /* registers and memory over time; null if not recorded */
    struct ptrail_cpu_model cpu_model;
    struct ptrail_clock clock;
    PTRAIL_ARRAY(struct ptrail_process) processes;
    PTRAIL_ARRAY(struct ptrail_recorded_thread) threads; /* in LLDB's order within each process */
    PTRAIL_ARRAY(struct ptrail_cpu) cpus;                /* per-CPU recordings only */
    PTRAIL_ARRAY(struct ptrail_module *) modules;
    PTRAIL_ARRAY(struct ptrail_space *) spaces;
    /* If the kernel's code was built once for all processes: that code, and the modules and epochs
     * that each process has without it. Only saving needs to tell them apart. */
    struct ptrail_process kernel;
    PTRAIL_ARRAY(struct ptrail_process) user_parts;
    PTRAIL_ARRAY(struct ptrail_stop_span) stops; /* in order, with no overlaps */
    PTRAIL_ARRAY(const char *) warnings;         /* to show once, on loading */
    const char *description;                     /* a bundle's JSON text; else null */
    struct ptrail_arena arena;                   /* holds strings, modules and spaces */
    atomic_size_t references;
};

/* An empty recording. */
struct ptrail_error *ptrail_recording_create(struct ptrail_recording **recording);
struct ptrail_recording *ptrail_recording_retain(struct ptrail_recording *recording);
/* Accepts null and partly filled recordings. */
void ptrail_recording_release(struct ptrail_recording *recording);

/* The mapping that holds `address`, or null. */
const struct ptrail_mapping *ptrail_space_find(const struct ptrail_space *space, uint64_t address);
/* The first mapping that ends after `address`, or null. Begin at 0, and go on from each one's end,
 * to list them all. */
const struct ptrail_mapping *ptrail_space_next(const struct ptrail_space *space, uint64_t address);
/* Finds the first range at or after `from` in which two spaces of a recording differ. In it, each
 * has a single mapping or none. What an epoch or a fork left as it was costs no time. */
bool ptrail_space_difference(const struct ptrail_space *a, const struct ptrail_space *b,
                             uint64_t from, uint64_t *start, uint64_t *end);
/* The function at `address` if its name is in no ELF file, or null. */
const struct ptrail_symbol *ptrail_space_find_symbol(const struct ptrail_space *space,
                                                     uint64_t address);
/* False if address filters kept the code at `address` out of the trace. */
bool ptrail_space_is_traced(const struct ptrail_space *space, uint64_t address);
/* Fills all `size` bytes, with zeros where there is no code. `*count` tells how many come before
 * the first such hole. */
struct ptrail_error *ptrail_space_read(const struct ptrail_space *space, uint64_t address,
                                       size_t size, uint8_t *bytes, size_t *count);

uint64_t ptrail_clock_to_ns(const struct ptrail_clock *clock, uint64_t tsc);
uint64_t ptrail_clock_to_tsc(const struct ptrail_clock *clock, uint64_t ns);

#endif
