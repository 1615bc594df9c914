/* Usage: time_correlation CPUS SWITCHES
 * Makes a system-wide recording in which threads hop from CPU to CPU and do almost nothing, so that
 * its cost is that of correlating. Times decoding every thread, and prints JSON. */
#include "base/progress.h"
#include "recording/builder.h"
#include "support/check.h"
#include "support/encoder.h"
#include "support/sample_code.h"
#include "trace/trace.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PID = 1,
    THREADS_PER_CPU = 4,
    CODE_ADDRESS = 0x1000,
    TURN_TSC = 100000,
    TURNS_PER_PSB = 200
};

static void add_cpu(struct ptrail_builder *builder, uint32_t id, uint32_t threads, uint32_t turns) {
    struct ptrail_cpu *cpu;
    struct encoder packets = {0};
    assert_ok(ptrail_builder_add_cpu(builder, id, NULL, &cpu));
    for (uint32_t turn = 0; turn < turns; turn++) {
        uint64_t start = (turn + UINT64_C(1)) * TURN_TSC;
        struct ptrail_switch in = {start, PID, 1 + (id + turn) % threads, PTRAIL_SWITCH_IN};
        struct ptrail_switch out = {start + TURN_TSC / 2, PID, in.tid, PTRAIL_SWITCH_OUT};
        assert_true(PTRAIL_PUSH(&cpu->switches, in) && PTRAIL_PUSH(&cpu->switches, out));
        if (turn % TURNS_PER_PSB)
            encode_packet(&packets, (struct pt_packet){ppt_tsc, .payload.tsc = {start}});
        else
            encode_header(&packets, start, 0);
        encode_address(&packets, ppt_tip_pge, CODE_ADDRESS, 0);
        encode_address(&packets, ppt_tip_pgd, 0, 0);
    }
    assert_ok(ptrail_data_adopt(packets.bytes.items, packets.bytes.count, &cpu->buffer.data));
}

static struct ptrail_recording *make_recording(uint32_t cpus, uint32_t turns) {
    struct ptrail_builder builder;
    struct ptrail_data *syscall;
    struct ptrail_recorded_thread *thread;
    struct ptrail_recording *recording;
    size_t process;
    assert_ok(ptrail_builder_init(&builder));
    builder.recording->kind = PTRAIL_PER_CPU;
    assert_ok(ptrail_data_copy("\x0f\x05", 2, &syscall));
    assert_ok(ptrail_builder_add_process(&builder, PID, NULL, &process));
    assert_ok(add_sample_code(&builder, process, "code", syscall, CODE_ADDRESS, 0));
    for (uint32_t tid = 1; tid <= cpus * THREADS_PER_CPU; tid++)
        assert_ok(ptrail_builder_add_thread(&builder, process, tid, NULL, NULL, &thread));
    for (uint32_t id = 0; id < cpus; id++)
        add_cpu(&builder, id, PTRAIL_MAX(cpus * THREADS_PER_CPU, 1), turns);
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_builder_deinit(&builder);
    ptrail_data_release(syscall);
    return recording;
}

int main(int argc, char **argv) {
    uint32_t cpus = argc == 3 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    if (!cpus)
        check_abandon("usage", "time_correlation CPUS SWITCHES", __FILE__, __LINE__);
    uint32_t turns = (uint32_t)strtoul(argv[2], NULL, 10) / cpus;
    struct ptrail_recording *recording = make_recording(cpus, turns);

    double start = ptrail_seconds();
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    uint64_t instructions = 0;
    for (size_t i = 0; i < ptrail_trace_thread_count(trace); i++) {
        struct ptrail_statistics statistics;
        assert_ok(ptrail_thread_statistics(ptrail_trace_thread(trace, i), &statistics));
        instructions += statistics.instructions;
    }
    printf("{\"seconds\": %.9f}\n", ptrail_seconds() - start);
    assert_int_equal(instructions, (uint64_t)cpus * turns);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    return 0;
}
