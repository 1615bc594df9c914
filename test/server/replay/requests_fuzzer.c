/* An input is a row of requests to a replay, one on each line. Every resume must be answered with a
 * stop, and no reply may hold a byte that would end its packet. */
#include "support/fuzz/fuzz.h"

#include "server/replay/replay.h"
#include "support/trace_script.h"
#include "trace/trace.h"

#include <stdlib.h>

static struct ptrail_history *history;

void fuzz_prepare(void) {
    static const char *const seeds[] = {
        "?\nZ0,1001,1\nbc\np10;thread:2;\nvCont;s:1\nvCont;c:2;C0b:1\nz0,1001,1\nc\nbs",
        "qfThreadInfo\nqThreadStopInfo2\nm1000,40\nM1000,1:00\nZ2,8,8\nbc\nbc\ns",
        "bs\njThreadExtendedInfo:{\"thread\":1}]\nvCont;c:p1.-1\nx1000,4\ng",
    };
    for (size_t index = 0; index < PTRAIL_COUNT_OF(seeds); index++)
        fuzz_add_seed(seeds[index], strlen(seeds[index]));
    struct trace_script script =
        trace_script_read("code 0x1000; a: nop; b: jcc a; syscall; untraced 3\n"
                          "thread 1; header 100 a; tnt T; ovf; fup b; tnt TN; pgd -\n"
                          "thread 2; header 200 a; tnt N; pgd -");
    struct ptrail_trace *trace;
    if (ptrail_trace_create(script.recording, &script.thresholds, NULL, &trace) ||
        ptrail_history_create(trace, &history))
        abort();
    ptrail_trace_release(trace);
    trace_script_deinit(&script);
}

static bool try_lock(void *context) {
    return context;
}

static void unlock(void *context) {
    (void)context;
}

static bool is_interrupted(void *context) {
    return !context;
}

static struct ptrail_resume_facts describe_resume(void *context) {
    uint8_t bits = *(const uint8_t *)context;
    return (struct ptrail_resume_facts){bits & 1, bits & 2, bits >> 2 & 3};
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct ptrail_replay *replay;
    uint8_t bits = 0;
    if (ptrail_replay_create(false, &replay) || ptrail_replay_show(replay, history, 0))
        abort();
    ptrail_replay_set_client(replay,
                             (struct ptrail_replay_client){try_lock, unlock, is_interrupted,
                                                           describe_resume, .context = &bits});
    struct ptrail_writer reply = {0};
    for (struct ptrail_gdb_packet rest = {(const char *)bytes, size}; rest.size; reply.size = 0) {
        struct ptrail_gdb_packet request = ptrail_gdb_take_field(&rest, '\n');
        struct ptrail_arrival arrival;
        struct ptrail_replay_frame frame;
        bits = (uint8_t)rest.size;
        bool is_answered = ptrail_replay_handle(replay, request, -1, &reply);
        const char *text = ptrail_writer_text(&reply);
        if (is_answered != (*text != '\0') || strpbrk(text, "$#") ||
            ((ptrail_gdb_is(request, "c") || ptrail_gdb_is(request, "bc")) && *text != 'T'))
            abort();
        if (ptrail_replay_take_arrival(replay, &arrival))
            ptrail_replay_frame_at(replay, arrival.thread, bits & 1, &frame);
    }
    ptrail_writer_deinit(&reply);
    ptrail_replay_release(replay);
    return 0;
}
