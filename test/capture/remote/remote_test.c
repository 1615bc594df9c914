/* The remote recorder against scripted replies. ../hardware has it with a real server. */
#include "capture/remote/remote.h"
#include "recording/builder.h"
#include "recording/switches.h"
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLOCK "\"tscPerfZeroConversion\":{\"timeMult\":1,\"timeShift\":0,\"timeZero\":\"0\"}"

enum { TID = 7 };

static struct server {
    const char *support, *state, *start;
    char ring[256];
    char log[2048];
    bool is_released;
    struct ptrail_stop_listener listener;
} server;

static struct ptrail_error *reply_with(const void *bytes, size_t size,
                                       struct ptrail_remote_reply *reply) {
    *reply = (struct ptrail_remote_reply){calloc(size + 1, 1), size};
    memcpy(reply->bytes, bytes, size);
    return NULL;
}

static struct ptrail_error *send_packet(void *context, const char *packet,
                                        struct ptrail_remote_reply *reply) {
    (void)context;
    size_t length = strlen(server.log);
    snprintf(server.log + length, sizeof server.log - length, "%s\n", packet);
    const char *text = strstr(packet, "Supported")  ? server.support
                       : strstr(packet, "GetState") ? server.state
                       : strstr(packet, "Start")    ? server.start
                                                    : "OK";
    return reply_with(text, strlen(text), reply);
}

static struct ptrail_error *reply_with_switches(uint32_t cpu, struct ptrail_remote_reply *reply) {
    const struct ptrail_switch switches[] = {{100 + cpu, 1, TID, PTRAIL_SWITCH_IN}};
    struct ptrail_data *records;
    char bytes[64];
    assert_ok(ptrail_switches_encode(switches, 1, &(struct ptrail_clock){true, 1}, &records));
    assert_ok(ptrail_data_read(records, 0, records->size, bytes));
    size_t size = records->size;
    ptrail_data_release(records);
    return reply_with(bytes, size, reply);
}

static struct ptrail_error *get_binary_data(void *context, const char *kind, const uint64_t *tid,
                                            const uint64_t *cpu,
                                            struct ptrail_remote_reply *reply) {
    (void)context;
    static const char cpuinfo[] = "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nstepping: 4";
    if (!strcmp(kind, "procfsCpuInfo"))
        return reply_with(cpuinfo, strlen(cpuinfo), reply);
    if (cpu && !strcmp(kind, "perfContextSwitchTrace"))
        return reply_with_switches((uint32_t)*cpu, reply);
    if (!strcmp(kind, "iptTrace") && (cpu ? *cpu < 8 : tid && *tid == TID))
        return reply_with(server.ring, sizeof server.ring, reply);
    return ptrail_fail("no such data");
}

static void release(void *context) {
    ((struct server *)context)->is_released = true;
}

static void subscribe(void *context, struct ptrail_stop_listener listener) {
    (void)context;
    server.listener = listener;
}

static const struct ptrail_remote_link server_link = {
    send_packet, get_binary_data, release, &server, {subscribe}};

static struct ptrail_recorder *create_recorder(const char *state) {
    server = (struct server){"{\"name\":\"intel-pt\",\"description\":\"\"}", state, "OK"};
    struct ptrail_recorder *recorder;
    assert_ok(ptrail_remote_create(server_link, &recorder));
    server.log[0] = '\0';
    return recorder;
}

static struct ptrail_error *collect(struct ptrail_recorder *recorder,
                                    struct ptrail_builder *builder) {
    size_t process;
    struct ptrail_recorded_thread *thread;
    assert_ok(ptrail_builder_init(builder));
    assert_ok(ptrail_builder_add_process(builder, 1, NULL, &process));
    assert_ok(ptrail_builder_add_thread(builder, process, TID, NULL, NULL, &thread));
    return recorder->methods->collect(recorder, builder->recording);
}

static void gives_the_reason_why_a_server_cannot_trace(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "jLLDBTraceSupported is unsupported"},   {"Eff;4e6f205054", "can use it: No PT"},
        {"E01", "the server answered E01"},           {"E", "the server answered E"},
        {"{\"name\":\"etm\"}", "it records \"etm\""}, {"[]", "expected object"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        server = (struct server){cases[i][0]};
        struct ptrail_recorder *recorder;
        assert_fails(ptrail_remote_create(server_link, &recorder), cases[i][1]);
        assert_true(server.is_released);
    }
}

static void sends_every_option_and_stops_at_the_end(void **state) {
    (void)state;
    struct ptrail_recorder *recorder = create_recorder(NULL);
    struct ptrail_capture_options options = {UINT64_C(1) << 32, true, true, 3, 99, true, true};
    assert_ok(recorder->methods->start_process(recorder, &options));
    recorder->methods->destroy(recorder);
    assert_string_equal(
        server.log,
        "jLLDBTraceStart:{\"type\":\"intel-pt\",\"tids\":null,\"iptTraceSize\":4294967296,"
        "\"enableTsc\":true,\"psbPeriod\":3,\"processBufferSizeLimit\":99,"
        "\"perCpuTracing\":true,\"disableCgroupTracing\":true}]\n"
        "jLLDBTraceStop:{\"type\":\"intel-pt\",\"tids\":null}]\n");
    assert_true(server.is_released);
}

static void collects_cpus(void **state) {
    (void)state;
    struct ptrail_recorder *recorder =
        create_recorder("{\"cpus\":[{\"id\":0},{\"id\":5}],\"warnings\":[\"hot\"]," CLOCK "}");
    memset(server.ring, 1, sizeof server.ring);
    struct ptrail_builder builder;
    assert_ok(collect(recorder, &builder));
    const struct ptrail_recording *recording = builder.recording;
    assert_int_equal(recording->kind, PTRAIL_PER_CPU);
    assert_int_equal(recording->cpu_model.model, 85);
    assert_string_equal(recording->warnings.items[0], "hot");
    assert_int_equal(recording->cpus.count, 2);
    assert_int_equal(recording->cpus.items[1].id, 5);
    assert_int_equal(recording->cpus.items[1].buffer.data->size, sizeof server.ring);
    assert_int_equal(recording->cpus.items[1].buffer.coverage, PTRAIL_COVERAGE_OVERWRITTEN);
    assert_int_equal(recording->cpus.items[1].switches.items[0].tsc, 105);
    ptrail_builder_deinit(&builder);
    recorder->methods->destroy(recorder);
}

static void reports_a_bad_state_every_time(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"E01;6f6f7073", "cannot fetch the trace's state from the server: oops"},
        {"{\"tracedThreads\":", "the server's reply"},
        {"{\"tracedThreads\":[{\"tid\":-1}]}", "tracedThreads[0].tid"},
        {"{\"cpus\":[{\"id\":0}]}", "Missing perf time_zero conversion values"},
        {"{\"cpus\":[{\"id\":8}]," CLOCK "}",
         "cannot fetch iptTrace from the server: no such data"},
    };
    for (size_t i = 0; i < PTRAIL_COUNT_OF(cases); i++) {
        struct ptrail_recorder *recorder = create_recorder(cases[i][0]);
        for (int attempt = 0; attempt < 2; attempt++) {
            struct ptrail_builder builder;
            assert_fails(collect(recorder, &builder), cases[i][1]);
            ptrail_builder_deinit(&builder);
        }
        recorder->methods->destroy(recorder);
    }
}

static uint64_t collected_bytes(struct ptrail_recorder *recorder) {
    struct ptrail_builder builder;
    assert_ok(collect(recorder, &builder));
    uint64_t size = builder.recording->threads.items[0].buffer.data->size;
    ptrail_builder_deinit(&builder);
    return size;
}

/* The ring is not full, and ends with these bytes. */
static void fill_ring(const void *bytes, size_t size) {
    memset(server.ring, 0, sizeof server.ring);
    memcpy(server.ring + sizeof server.ring - size, bytes, size);
}

static void keeps_earlier_packets_until_the_new_ring_wraps(void **state) {
    (void)state;
    struct ptrail_recorder *recorder =
        create_recorder("{\"tracedThreads\":[{\"tid\":7},{\"tid\":8}]}");
    struct ptrail_capture_options options = {sizeof server.ring};
    assert_ok(recorder->methods->start_thread(recorder, TID, &options));
    fill_ring("older", 5);
    assert_ok(recorder->methods->start_process(recorder, &options));
    fill_ring("new", 3);
    assert_int_equal(collected_bytes(recorder), 8);
    memset(server.ring, 1, sizeof server.ring);
    assert_int_equal(collected_bytes(recorder), sizeof server.ring);
    recorder->methods->destroy(recorder);
}

static void leaves_out_the_calls_that_the_debugger_makes(void **state) {
    (void)state;
    struct ptrail_recorder *recorder = create_recorder("{\"tracedThreads\":[]}");
    struct ptrail_capture_options options = {sizeof server.ring};
    assert_ok(recorder->methods->start_process(recorder, &options));
    fill_ring("older", 5);
    server.log[0] = '\0';
    for (int call = 0; call < 2; call++)
        server.listener.on_resume(server.listener.context, (struct ptrail_resumption){TID});
    assert_string_equal(server.log, "jLLDBTraceStop:{\"type\":\"intel-pt\",\"tids\":[7]}]\n");
    assert_int_equal(collected_bytes(recorder), 5);

    server.listener.on_resume(server.listener.context, (struct ptrail_resumption){0, true});
    assert_non_null(strstr(server.log, "jLLDBTraceStart:{\"type\":\"intel-pt\",\"tids\":[7]"));
    server.state = "{\"tracedThreads\":[{\"tid\":7}]}";
    fill_ring("new", 3);
    assert_int_equal(collected_bytes(recorder), 8);
    recorder->methods->destroy(recorder);
}

static void tells_the_time_by_the_newest_packet(void **state) {
    (void)state;
#define PSB "\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82"
    static const char packets[] = PSB "\x19\5\0\0\0\0\0\0\2\x23\x19\x09\1\0\0\0\0\0" PSB "\x19\7";
    struct ptrail_recorder *recorder = create_recorder("{\"tracedThreads\":[{\"tid\":7}]}");
    fill_ring(packets, sizeof packets - 1);
    uint64_t tsc;
    assert_ok(recorder->methods->read_tsc(recorder, &tsc));
    assert_int_equal(tsc, 0x10a);
    recorder->methods->destroy(recorder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_reason_why_a_server_cannot_trace),
        cmocka_unit_test(sends_every_option_and_stops_at_the_end),
        cmocka_unit_test(collects_cpus),
        cmocka_unit_test(reports_a_bad_state_every_time),
        cmocka_unit_test(keeps_earlier_packets_until_the_new_ring_wraps),
        cmocka_unit_test(leaves_out_the_calls_that_the_debugger_makes),
        cmocka_unit_test(tells_the_time_by_the_newest_packet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
