/* Context switches as perf records, the form that bundles and the kernel's ring hold them in. */
#ifndef PTRAIL_RECORDING_SWITCHES_H
#define PTRAIL_RECORDING_SWITCHES_H

#include "recording/builder.h"

/* Appends one switch, or a mark of lost ones. A time that runs backwards is raised. */
struct ptrail_error *ptrail_switches_add(struct ptrail_cpu *cpu, struct ptrail_switch added);

/* Appends the switches in `records`, whose sample ids hold TID and TIME. A last record that is cut
 * short counts as lost. `clock` has a conversion. */
struct ptrail_error *ptrail_switches_parse(struct ptrail_data *records,
                                           const struct ptrail_clock *clock,
                                           struct ptrail_cpu *cpu);

/* Adds the threads of the recording's processes that only its switches name, in LLDB's order. */
struct ptrail_error *ptrail_switches_add_threads(struct ptrail_builder *builder);

/* A time during which a process may have been on a CPU, with a margin on both sides. */
struct ptrail_turn {
    uint64_t pid, from_tsc, to_tsc;
};

/* The turns of all processes, sorted by pid and then by their beginnings. free() them. */
struct ptrail_error *ptrail_switches_list_turns(const struct ptrail_recording *recording,
                                                struct ptrail_turn **turns, size_t *count);

/* Records that parse to the CPU's switches, and that LLDB accepts too. */
struct ptrail_error *ptrail_switches_encode(const struct ptrail_switch *switches, size_t count,
                                            const struct ptrail_clock *clock,
                                            struct ptrail_data **records);

#endif
