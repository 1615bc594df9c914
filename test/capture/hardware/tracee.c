#include "capture/hardware/tracee.h"

#include "capture/hardware/perf_stream.h"
#include "recording/builder.h"
#include "support/sample_code.h"
#include "trace/trace.h"

#include <intel-pt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRAP = 0, SET = 1, DECREMENT = 6, BRANCH = 8, JUMP = 10 };

static const uint8_t loop[] = {
    [TRAP] = 0xcc, /* int3 */
    [SET] = 0xb9,           TRACEE_ITERATIONS & 255,
    TRACEE_ITERATIONS >> 8,       /* mov ecx, ITERATIONS */
    [DECREMENT] = 0xff,     0xc9, /* dec ecx */
    [BRANCH] = 0x75,        0xfc, /* jnz DECREMENT */
    [JUMP] = 0xeb,          0xf4, /* jmp TRAP */
};

void skip_without_perf_events(void) {
    struct ptrail_perf_scope self = {PTRAIL_PERF_THREAD, &(int){gettid()}, 1, PTRAIL_PERF_ANY};
    struct ptrail_perf_stream stream;
    struct ptrail_error *error =
        ptrail_perf_stream_open_switches(&stream, &self, PTRAIL_PERF_PAGE_SIZE);
    if (error && strstr(ptrail_error_message(error), "syscall failed")) {
        printf("skipped: %s\n", ptrail_error_message(error));
        ptrail_error_destroy(error);
        exit(EXIT_SKIPPED);
    }
    assert_ok(error);
    ptrail_perf_stream_close(&stream);
}

static void await_trap(const struct tracee *tracee) {
    int status;
    assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
    assert_true(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
    /* A request waits until the tracee has left its CPU. */
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, tracee->pid, 0L, (long)PTRACE_O_EXITKILL), 0);
}

struct tracee tracee_create(void) {
    uint8_t *code =
        mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    memcpy(code, loop, sizeof loop);
    assert_int_equal(mprotect(code, sizeof loop, PROT_READ | PROT_EXEC), 0);
    struct tracee tracee = {fork(), code};
    if (!tracee.pid) {
        ptrace(PTRACE_TRACEME, 0, 0L, 0L);
        (__extension__(void (*)(void)) code)();
    }
    await_trap(&tracee);
    return tracee;
}

void tracee_run(const struct tracee *tracee) {
    assert_int_equal(ptrace(PTRACE_CONT, tracee->pid, 0L, 0L), 0);
    await_trap(tracee);
}

void tracee_destroy(const struct tracee *tracee) {
    kill(tracee->pid, SIGKILL);
    waitpid(tracee->pid, NULL, 0);
    munmap(tracee->code, sizeof loop);
}

static void encode(struct pt_encoder *encoder, struct pt_packet packet) {
    assert_true(pt_enc_next(encoder, &packet) > 0);
}

size_t tracee_encode_run(const struct tracee *tracee, uint64_t tsc, uint8_t *out, size_t room) {
    struct pt_config config = {.size = sizeof config};
    config.begin = out;
    config.end = out + room;
    struct pt_encoder *encoder = pt_alloc_encoder(&config);
    uint64_t base = (uintptr_t)tracee->code, size;
    encode(encoder, (struct pt_packet){ppt_psb});
    if (tsc)
        encode(encoder, (struct pt_packet){ppt_tsc, .payload.tsc = {tsc}});
    encode(encoder, (struct pt_packet){ppt_psbend});
    encode(encoder, (struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, {.exec.csl = 1}}});
    encode(encoder, (struct pt_packet){ppt_tip_pge, .payload.ip = {pt_ipc_sext_48, base + SET}});
    for (int left = TRACEE_ITERATIONS; left; left -= 5)
        encode(encoder, (struct pt_packet){ppt_tnt_8, .payload.tnt = {5, left == 5 ? 0x1e : 0x1f}});
    encode(encoder, (struct pt_packet){ppt_fup, .payload.ip = {pt_ipc_sext_48, base + TRAP}});
    encode(encoder, (struct pt_packet){ppt_tip_pgd, .payload.ip = {pt_ipc_suppressed}});
    assert_int_equal(pt_enc_get_offset(encoder, &size), 0);
    pt_free_encoder(encoder);
    return size;
}

struct ptrail_recording *tracee_collect(const struct tracee *tracee,
                                        struct ptrail_recorder *recorder) {
    struct ptrail_builder builder;
    size_t process;
    struct ptrail_recorded_thread *thread;
    struct ptrail_data *code;
    struct ptrail_recording *recording;
    uint64_t pid = (uint64_t)tracee->pid;
    assert_ok(ptrail_builder_init(&builder));
    assert_ok(ptrail_builder_add_process(&builder, pid, NULL, &process));
    assert_ok(ptrail_builder_add_thread(&builder, process, pid, NULL, NULL, &thread));
    assert_ok(ptrail_data_copy(loop, sizeof loop, &code));
    assert_ok(add_sample_code(&builder, process, "loop", code, (uintptr_t)tracee->code, 0));
    assert_ok(recorder->methods->collect(recorder, builder.recording));
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_data_release(code);
    ptrail_builder_deinit(&builder);
    return recording;
}

/* Moves past the next instruction backwards and gives its offset, or -1 at the trace's start. The
 * trap is left out, as it does not complete. */
static int64_t previous_instruction(const struct tracee *tracee, struct ptrail_cursor *cursor) {
    for (struct ptrail_item item; cursor->id >= 0;) {
        assert_ok(ptrail_cursor_item(cursor, &item));
        if (item.kind == PTRAIL_ITEM_ERROR)
            fail_msg("item %jd is an error: %s", (intmax_t)cursor->id, item.error);
        ptrail_cursor_next(cursor);
        if (item.kind == PTRAIL_ITEM_INSTRUCTION && item.value != (uintptr_t)tracee->code + TRAP)
            return (int64_t)(item.value - (uintptr_t)tracee->code);
    }
    return -1;
}

static bool passes_whole_run(const struct tracee *tracee, struct ptrail_cursor *cursor) {
    for (int i = 2 * TRACEE_ITERATIONS + 1; i >= 0; i--) {
        int64_t offset = previous_instruction(tracee, cursor);
        if (offset < 0)
            return false;
        assert_int_equal(offset, i > 2 * TRACEE_ITERATIONS ? JUMP
                                 : !i                      ? SET
                                 : i % 2                   ? DECREMENT
                                                           : BRANCH);
    }
    return true;
}

size_t tracee_count_runs(const struct tracee *tracee, struct ptrail_recorder *recorder) {
    struct ptrail_recording *recording = tracee_collect(tracee, recorder);
    struct ptrail_thresholds thresholds = {PTRAIL_DEFAULT_LOOP_CHECK, PTRAIL_DEFAULT_GIVE_UP};
    struct ptrail_trace *trace;
    struct ptrail_cursor *cursor;
    assert_ok(ptrail_trace_create(recording, &thresholds, NULL, &trace));
    assert_ok(ptrail_cursor_create(ptrail_trace_thread(trace, 0), &cursor));
    size_t runs = 0;
    while (passes_whole_run(tracee, cursor))
        runs++;
    ptrail_cursor_destroy(cursor);
    ptrail_trace_release(trace);
    ptrail_recording_release(recording);
    return runs;
}
