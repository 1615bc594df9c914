/* Packets with a code image. An input is a byte of choices, the code's length in two bytes, the
 * code, and the packets. Whatever they are, both passes must agree, with and without the fast
 * path, and time must not run backwards. */
#include "recording/builder.h"
#include "support/check.h"
#include "support/fuzz/fuzz.h"
#include "support/listing.h"
#include "trace/internals.h"

#include <stdlib.h>
#include <string.h>

enum {
    HEAD_BYTES = 3,
    PER_CPU = 1,
    MODEL_SHIFT = 1,
    KERNEL_SHIFT = 3,
    SEEDS = 24,
    FIRST_TSC = 1000000
};

void fuzz_prepare(void) {
    for (uint64_t round = 0; round < SEEDS; round++) {
        uint64_t seed = round;
        struct random_style style = random_style(&seed);
        style.instructions = 400;
        style.has_timing |= round & PER_CPU;
        style.has_rare_events |= round % 3 == 0;
        struct random_trace trace = random_trace_make(&seed, style);
        size_t code_size = trace.code.bytes.count;
        struct encoder input = {0};
        encode_bytes(&input, (uint8_t[]){(uint8_t)round, code_size & 0xff, code_size >> 8},
                     HEAD_BYTES);
        encode_bytes(&input, trace.code.bytes.items, code_size);
        encode_bytes(&input, trace.packets.bytes.items, trace.packets.bytes.count);
        fuzz_add_seed(input.bytes.items, input.bytes.count);
        free(input.bytes.items);
        random_trace_deinit(&trace);
    }
}

/* The thread's buffer becomes a CPU's, which it shares with the idle task and another process. */
static void make_per_cpu(struct ptrail_recording *recording) {
    static const uint32_t tids[] = {1, 0, 1, 9, 1, 1};
    struct ptrail_cpu cpu = {.buffer = recording->threads.items[0].buffer};
    recording->threads.items[0].buffer = (struct ptrail_buffer){0};
    for (size_t i = 0; i < 2 * PTRAIL_COUNT_OF(tids); i++) {
        struct ptrail_switch record = {FIRST_TSC + 700 * ((i + 1) / 2), tids[i / 2], tids[i / 2],
                                       i % 2 ? PTRAIL_SWITCH_OUT : PTRAIL_SWITCH_IN};
        assert_true(PTRAIL_PUSH(&cpu.switches, record));
    }
    assert_true(PTRAIL_PUSH(&recording->cpus, cpu));
    recording->kind = PTRAIL_PER_CPU;
}

static void check_time(struct ptrail_thread *thread) {
    struct ptrail_cursor *cursor;
    assert_ok(ptrail_cursor_create(thread, &cursor));
    struct ptrail_time later = {.ns = 1e30}, time;
    for (bool more = cursor->id >= 0, known; more; more = ptrail_cursor_next(cursor)) {
        assert_ok(ptrail_cursor_time(cursor, &known, &time));
        assert_true(!known || time.ns <= later.ns);
        later = known ? time : later;
    }
    ptrail_cursor_destroy(cursor);
}

static uint64_t decode(struct ptrail_recording *recording, bool uses_fast_path) {
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_create(recording, &(struct ptrail_thresholds){20, 200}, NULL, &trace));
    trace->workers.first.skips_fast_path = !uses_fast_path;
    struct listing listing = list_thread(&trace->threads[0]);
    if (uses_fast_path)
        check_time(&trace->threads[0]);
    listing_deinit(&listing);
    ptrail_trace_release(trace);
    return listing.hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const uint8_t models[] = {0, 0x3d, 0x5e, 0x5c, 0x8f}; /* with different errata */
    size_t code_size = size > HEAD_BYTES ? bytes[1] | (size_t)bytes[2] << 8 : 0;
    if (!code_size || code_size >= size - HEAD_BYTES)
        return 0;
    struct random_trace trace = {0};
    encode_bytes(&trace.code, bytes + HEAD_BYTES, code_size);
    encode_bytes(&trace.packets, bytes + HEAD_BYTES + code_size, size - HEAD_BYTES - code_size);
    struct ptrail_recording *recording = random_trace_recording(&trace, trace.packets.bytes.count);
    recording->cpu_model =
        (struct ptrail_cpu_model){true, 6, models[(bytes[0] >> MODEL_SHIFT) % sizeof models]};
    recording->kernel_code = (enum ptrail_kernel_code)(bytes[0] >> KERNEL_SHIFT & 3);
    if (bytes[0] & PER_CPU)
        make_per_cpu(recording);
    assert_int_equal(decode(recording, true), decode(recording, false));
    ptrail_recording_release(recording);
    random_trace_deinit(&trace);
    return 0;
}
