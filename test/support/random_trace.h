/* Seeded random programs, run by a model of the CPU that writes their packets. */
#ifndef PTRAIL_TEST_RANDOM_TRACE_H
#define PTRAIL_TEST_RANDOM_TRACE_H

#include "recording/recording.h"
#include "support/encoder.h"

enum { RANDOM_CODE_ADDRESS = 0x5555fff0 };

struct random_style {
    uint64_t instructions; /* to run, at least */
    size_t psb_bytes;
    bool compresses_returns, defers_targets, long_tnts, pads;
    bool has_timing;      /* TSC, MTC and CYC */
    bool has_rare_events; /* overflows and transactions */
};

struct address_list {
    PTRAIL_ARRAY(uint64_t) addresses;
};

struct random_progress {
    uint64_t offset, instructions;
};

struct random_trace {
    struct encoder code, packets;
    struct address_list truth;
    /* After each TNT and its deferred targets, the instructions up to its last outcome. */
    PTRAIL_ARRAY(struct random_progress) progress;
};

struct random_style random_style(uint64_t *seed);
struct random_trace random_trace_make(uint64_t *seed, struct random_style style);
void random_trace_deinit(struct random_trace *trace);

/* One thread with the first `size` bytes of the packets. */
struct ptrail_recording *random_trace_recording(const struct random_trace *trace, size_t size);

void address_list_add(struct address_list *list, uint64_t address);

#endif
