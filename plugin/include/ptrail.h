/* ptrail's C API: open an Intel PT recording and walk the items of its threads.
 *
 * A thread's trace is an array of items, oldest first; an item's id is its index. A trace, its
 * threads and its cursors are used by one thread at a time. The library never prints or exits. */
#ifndef PTRAIL_H
#define PTRAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PTRAIL_API __attribute__((visibility("default")))

/* Functions that can fail return an error, which the caller destroys, or null for success. They
 * write their outputs only on success. */
struct ptrail_error;
PTRAIL_API const char *ptrail_error_message(const struct ptrail_error *error);
PTRAIL_API void ptrail_error_destroy(struct ptrail_error *error);

/* Traces */

struct ptrail_trace;
struct ptrail_thread;

/* When to give up on a PSB block, counted in instructions in a row that used no trace data. */
struct ptrail_thresholds {
    uint64_t loop_check; /* look for an endless loop here, then at twice as many, and so on */
    uint64_t give_up;    /* stop here, loop or not */
};

enum {
    PTRAIL_DEFAULT_LOOP_CHECK = 10000,
    PTRAIL_DEFAULT_GIVE_UP = 500000,
    PTRAIL_MAX_GIVE_UP = 100000000, /* larger values act as this one */
};

/* Long work calls `report` often, always on the caller's thread. Returning false stops the work
 * with an error and leaves the trace usable. `report` may be null. */
struct ptrail_progress {
    bool (*report)(void *context, const char *task, uint64_t done, uint64_t total);
    void *context;
};

/* Opens a bundle's description or folder, or a perf.data file, and decodes nothing yet. Null
 * `thresholds` stands for the defaults. */
PTRAIL_API struct ptrail_error *ptrail_trace_open(const char *path,
                                                  const struct ptrail_thresholds *thresholds,
                                                  struct ptrail_trace **trace);
/* The trace lives on until its last cursor is destroyed. Accepts null. */
PTRAIL_API void ptrail_trace_release(struct ptrail_trace *trace);

/* 0, the default, uses every core. The items are the same for any count. */
PTRAIL_API void ptrail_trace_set_workers(struct ptrail_trace *trace, unsigned count);
PTRAIL_API void ptrail_trace_set_progress(struct ptrail_trace *trace,
                                          struct ptrail_progress progress);

/* Threads belong to their trace. Both look-ups give null if there is no such thread. */
PTRAIL_API size_t ptrail_trace_thread_count(const struct ptrail_trace *trace);
PTRAIL_API struct ptrail_thread *ptrail_trace_thread(struct ptrail_trace *trace, size_t index);
PTRAIL_API struct ptrail_thread *ptrail_trace_find_thread(struct ptrail_trace *trace, uint64_t pid,
                                                          uint64_t tid);
PTRAIL_API uint64_t ptrail_thread_pid(const struct ptrail_thread *thread);
PTRAIL_API uint64_t ptrail_thread_tid(const struct ptrail_thread *thread);
PTRAIL_API bool ptrail_thread_is_traced(const struct ptrail_thread *thread);

/* Items. The values of both enums are LLDB's. */

enum ptrail_item_kind { PTRAIL_ITEM_ERROR, PTRAIL_ITEM_EVENT, PTRAIL_ITEM_INSTRUCTION };

enum ptrail_event {
    PTRAIL_EVENT_DISABLED_BY_SOFTWARE, /* value: the address of the instruction that did not run */
    PTRAIL_EVENT_DISABLED_BY_HARDWARE,
    PTRAIL_EVENT_CPU_CHANGED, /* value: the CPU */
    PTRAIL_EVENT_CLOCK_TICK,  /* value: the TSC */
    PTRAIL_EVENT_SYNC_POINT,  /* value: the PSB's offset in its buffer */
    PTRAIL_EVENT_COUNT
};

PTRAIL_API const char *ptrail_event_name(enum ptrail_event event);

struct ptrail_item {
    enum ptrail_item_kind kind;
    enum ptrail_event event;
    uint64_t value;       /* an instruction's address, or an event's value */
    const char *error;    /* an error's text; it lives until the cursor moves */
    uint64_t payload;     /* what a PTWRITE instruction wrote */
    uint8_t payload_size; /* 4 or 8 for a PTWRITE with a payload, else 0 */
};

/* Nanoseconds since the recording's first PSB. `ns` never decreases along a thread. The clock
 * readings on either side bound it; between them it is interpolated. */
struct ptrail_time {
    double ns, earliest_ns, latest_ns; /* `latest_ns` is infinite after the last reading */
};

#define PTRAIL_NO_CPU UINT32_MAX

/* Statistics */

enum { PTRAIL_LIBIPT_KINDS = 32 };

/* libipt's text for one of its error kinds, which index the arrays below. */
PTRAIL_API const char *ptrail_libipt_kind_name(unsigned kind);

struct ptrail_statistics {
    uint64_t items, instructions;
    uint64_t events[PTRAIL_EVENT_COUNT];
    uint64_t first_event_ids[PTRAIL_EVENT_COUNT]; /* set for the kinds that occurred */
    uint64_t fatal_errors, other_errors, libipt_errors[PTRAIL_LIBIPT_KINDS];
    uint64_t tsc_errors[PTRAIL_LIBIPT_KINDS]; /* failures to work out a time; they are no items */
    uint64_t raw_bytes;   /* the thread's buffer, or its share of the CPUs' buffers */
    uint64_t index_bytes; /* what is kept for this thread */
    uint64_t graph_bytes; /* the code graph and the caches that all threads share */
    double decode_seconds;

    bool per_cpu; /* the rest is set for per-CPU recordings only */
    uint64_t executions, psb_blocks;
    uint64_t total_executions, total_psb_blocks, unattributed_psb_blocks;
    double correlation_seconds;
};

/* The first call of this or of ptrail_cursor_create() decodes the thread. */
PTRAIL_API struct ptrail_error *ptrail_thread_statistics(struct ptrail_thread *thread,
                                                         struct ptrail_statistics *statistics);

/* Cursors */

/* Only the library creates cursors or writes these fields. They are visible so that a step among
 * instructions that are decoded already costs no call. */
struct ptrail_cursor {
    int64_t id; /* may lie outside the trace */
    int64_t stride;
    int64_t ready_id; /* `ready_count` instructions from this id on are in `ready_addresses` */
    uint64_t ready_count;
    const uint64_t *ready_addresses;
    uint64_t item_count;
};

enum ptrail_origin { PTRAIL_FROM_START, PTRAIL_FROM_CURRENT, PTRAIL_FROM_END };

/* A new cursor stands on the newest item and faces backwards. */
PTRAIL_API struct ptrail_error *ptrail_cursor_create(struct ptrail_thread *thread,
                                                     struct ptrail_cursor **cursor);
PTRAIL_API void ptrail_cursor_destroy(struct ptrail_cursor *cursor);
PTRAIL_API uint64_t ptrail_cursor_item_count(const struct ptrail_cursor *cursor);
PTRAIL_API void ptrail_cursor_set_forwards(struct ptrail_cursor *cursor, bool forwards);

/* Moves without clamping, and tells whether the cursor then stands on an item. Offset 0 from the
 * end is the newest item. */
PTRAIL_API bool ptrail_cursor_seek(struct ptrail_cursor *cursor, int64_t offset,
                                   enum ptrail_origin origin);

/* Moves one item the way the cursor faces, and tells whether it then stands on an item. */
static inline bool ptrail_cursor_next(struct ptrail_cursor *cursor) {
    cursor->id = (int64_t)((uint64_t)cursor->id + (uint64_t)cursor->stride);
    return (uint64_t)cursor->id < cursor->item_count;
}

/* Fails if the cursor stands outside the trace, or a file has changed since it was opened. */
PTRAIL_API struct ptrail_error *ptrail_cursor_read(struct ptrail_cursor *cursor,
                                                   struct ptrail_item *item);

/* The same as ptrail_cursor_read(), for loops. */
static inline struct ptrail_error *ptrail_cursor_item(struct ptrail_cursor *cursor,
                                                      struct ptrail_item *item) {
    int64_t id = cursor->id;
    uint64_t index = (uint64_t)id - (uint64_t)cursor->ready_id;
    if (__builtin_expect(index >= cursor->ready_count, 0)) {
        /* The copies change nothing, but let the caller's loop keep both in registers. */
        struct ptrail_item read;
        struct ptrail_error *error = ptrail_cursor_read(cursor, &read);
        cursor->id = id;
        if (!error)
            *item = read;
        return error;
    }
    const struct ptrail_item instruction = {
        PTRAIL_ITEM_INSTRUCTION, PTRAIL_EVENT_COUNT, cursor->ready_addresses[index], NULL, 0, 0};
    *item = instruction;
    return NULL;
}

/* `known` is false if the recording has no clock, or no reading comes at or before the item. */
PTRAIL_API struct ptrail_error *ptrail_cursor_time(struct ptrail_cursor *cursor, bool *known,
                                                   struct ptrail_time *time);
/* The CPU that the item ran on, or PTRAIL_NO_CPU. */
PTRAIL_API struct ptrail_error *ptrail_cursor_cpu(struct ptrail_cursor *cursor, uint32_t *cpu);

/* Values: the registers and memory of the past. Only the emulator records them. */

enum ptrail_register {
    PTRAIL_RAX,
    PTRAIL_RCX,
    PTRAIL_RDX,
    PTRAIL_RBX,
    PTRAIL_RSP,
    PTRAIL_RBP,
    PTRAIL_RSI,
    PTRAIL_RDI,
    PTRAIL_R8,
    PTRAIL_R9,
    PTRAIL_R10,
    PTRAIL_R11,
    PTRAIL_R12,
    PTRAIL_R13,
    PTRAIL_R14,
    PTRAIL_R15,
    PTRAIL_RIP,
    PTRAIL_RFLAGS,
    PTRAIL_FS_BASE,
    PTRAIL_GS_BASE,
    PTRAIL_VECTORS, /* ymm0 to ymm15, which are known all together or not at all */
    PTRAIL_ALL_REGISTERS = (2 << PTRAIL_VECTORS) - 1,
};

struct ptrail_registers {
    uint32_t known; /* a bit for each enum ptrail_register */
    uint64_t scalars[PTRAIL_VECTORS];
    uint8_t vectors[16][32];
};

/* A reader of a trace's values. It keeps the trace alive. If the trace has no values, it knows
 * nothing. Those of a live process can be read only until that process runs on. */
struct ptrail_values;
PTRAIL_API struct ptrail_error *ptrail_values_create(struct ptrail_trace *trace,
                                                     struct ptrail_values **created);
/* Accepts null. */
PTRAIL_API void ptrail_values_destroy(struct ptrail_values *values);

/* Both tell how things stood just before the thread's first instruction at or after item `id`, or
 * at the end of the recording if there is none. */
PTRAIL_API struct ptrail_error *ptrail_values_registers_at(struct ptrail_values *values,
                                                           struct ptrail_thread *thread,
                                                           uint64_t id,
                                                           struct ptrail_registers *registers);
/* `*count` stops short of `size` at the first byte that is unknown. */
PTRAIL_API struct ptrail_error *ptrail_values_memory_at(struct ptrail_values *values,
                                                        struct ptrail_thread *thread, uint64_t id,
                                                        uint64_t address, size_t size, void *out,
                                                        size_t *count);

#ifdef __cplusplus
}
#endif

#endif
