/* Registers and memory at an item, and the writes to an address. docs/values.md has the method.
 *
 * ptrail.h creates and destroys the reader. Whatever the log cannot tell is reported as unknown,
 * and a trace with no values is simply one in which nothing is known. Reading registers and memory
 * does not use the trace, so a reader may do that while another thread uses the trace. */
#ifndef PTRAIL_VALUES_VALUES_H
#define PTRAIL_VALUES_VALUES_H

#include "recording/recording.h"
#include "recording/value_format.h"

/* A point in the one order of all that the process did. */
struct ptrail_moment {
    bool has_memory, has_registers;
    uint64_t log_point; /* a later moment has a greater one; 0 without `has_memory` */

    /* Private. Registers that do not come from `log_point`: */
    enum { PTRAIL_STATE_IN_LOG, PTRAIL_STATE_BEFORE_LOG, PTRAIL_STATE_AT_END } state;
    uint64_t tid, address;
};

/* Why the recording has no values, as the end of a sentence; null if it has some. */
const char *ptrail_values_absence(const struct ptrail_recording *recording);
/* Whether they reach back to the start of the process, or to its last exec. */
bool ptrail_values_are_whole(const struct ptrail_values *values);

/* The moment before the thread's first instruction at or after `id`, which may be the item count.
 * If there is no such instruction, the end of the recording. */
struct ptrail_error *ptrail_values_locate(struct ptrail_values *values,
                                          struct ptrail_thread *thread, uint64_t id,
                                          struct ptrail_moment *moment);
/* Where the recording ends. It has no registers. */
struct ptrail_moment ptrail_values_end(const struct ptrail_values *values);
/* The id of the thread's oldest instruction with values, or its item count if there is none. */
struct ptrail_error *ptrail_values_first_id(struct ptrail_values *values,
                                            struct ptrail_thread *thread, uint64_t *id);

struct ptrail_error *ptrail_values_registers(struct ptrail_values *values,
                                             const struct ptrail_moment *moment,
                                             struct ptrail_registers *registers);
/* `*count` stops short at the first byte that is unknown. */
struct ptrail_error *ptrail_values_read(struct ptrail_values *values,
                                        const struct ptrail_moment *moment, uint64_t address,
                                        size_t size, void *out, size_t *count);

struct ptrail_address_range {
    uint64_t start, end;
};

/* All that one instruction, system call or signal wrote to the ranges that were asked about. */
struct ptrail_write {
    enum ptrail_value_cause cause;
    uint32_t system_call;
    uint64_t tid;
    /* The instruction that wrote. Else it is the last that the thread had run: for a system call,
     * the one that made it. `thread` is null if the trace does not have that instruction. */
    struct ptrail_thread *thread;
    uint64_t id;
    size_t range;                        /* one of those that it wrote to */
    struct ptrail_address_range written; /* from the first byte of that range to the last */
    struct ptrail_moment before, after;  /* for the old and the new value; they have no registers */
};

/* Writes between two moments. One that has no memory stands for the start of the log. */
struct ptrail_write_query {
    const struct ptrail_address_range *ranges;
    size_t range_count;
    struct ptrail_moment oldest, newest;
    bool forwards;
};

/* Finds the oldest write if the query goes forwards, else the newest, and narrows the query to what
 * lies beyond it. */
struct ptrail_error *ptrail_values_next_write(struct ptrail_values *values,
                                              struct ptrail_write_query *query, bool *found,
                                              struct ptrail_write *write);

#endif
