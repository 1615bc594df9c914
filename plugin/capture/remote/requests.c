#include "capture/remote/requests.h"

#include "capture/cpuinfo.h"
#include "capture/remote/ring_contents.h"
#include "recording/bundle/bundle.h"
#include "recording/limits.h"
#include "recording/switches.h"

#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every request is one flat JSON object. In a packet, its closing brace is escaped. */
#define REQUEST(name, members) name ":{\"type\":\"" PTRAIL_REMOTE_TRACE_TYPE "\"" members "}]"

enum { MAX_WARNINGS = 1000, TIDS_SIZE = 32 };

/* An error reads "E" and two hex digits, perhaps followed by ";" and its text in hex. */
static struct ptrail_error *decode_error(char *reply) {
    if (strlen(reply) < 3 || reply[3] != ';')
        return ptrail_fail("the server answered %s", reply);
    char *end = reply;
    for (const char *hex = reply + 4; hex[0] && hex[1]; hex += 2)
        *end++ = (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return ptrail_fail("%.*s", (int)(end - reply), reply);
}

/* With a null `answer`, the reply must be OK. Otherwise it is JSON, to end with json_object_put().
 */
static struct ptrail_error *ask(const struct ptrail_remote_link *link, const char *packet,
                                struct ptrail_field *answer) {
    struct ptrail_remote_reply reply;
    PTRAIL_TRY(link->send(link->context, packet, &reply));
    struct ptrail_error *error = NULL;
    if (!reply.size)
        error = ptrail_fail("%.*s is unsupported", (int)strcspn(packet, ":"), packet);
    else if (reply.bytes[0] == 'E' || (!answer && strcmp(reply.bytes, "OK") != 0))
        error = decode_error(reply.bytes);
    else if (answer && !(error = ptrail_description_check_size(reply.bytes, reply.size)))
        error = ptrail_description_parse(reply.bytes, reply.size, "the server's reply", answer);
    free(reply.bytes);
    return error;
}

static struct ptrail_error *check_name(const struct ptrail_field *support) {
    const char *name;
    PTRAIL_TRY(ptrail_field_object(support));
    PTRAIL_TRY(ptrail_member_string(support, "name", &name));
    return strcmp(name, PTRAIL_REMOTE_TRACE_TYPE) ? ptrail_fail("it records \"%s\"", name) : NULL;
}

struct ptrail_error *ptrail_remote_check_support(const struct ptrail_remote_link *link) {
    struct ptrail_field support = {0};
    struct ptrail_error *error = ask(link, "jLLDBTraceSupported", &support);
    if (!error)
        error = check_name(&support);
    json_object_put(support.value);
    if (!error)
        return NULL;
    return ptrail_error_prefix(error, "the remote machine needs Intel PT, and an lldb-server that "
                                      "can use it: ");
}

static const char *list_tids(const uint64_t *tid, char text[TIDS_SIZE]) {
    if (!tid)
        return "null";
    snprintf(text, TIDS_SIZE, "[%" PRIu64 "]", *tid);
    return text;
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

struct ptrail_error *ptrail_remote_start(const struct ptrail_remote_link *link, const uint64_t *tid,
                                         const struct ptrail_capture_options *options) {
    if (options->filter_count)
        return ptrail_fail(
            "lldb-server has no address filters, so --filter works only on this machine");
    char tids[TIDS_SIZE], period[32] = "null", packet[512];
    if (options->has_psb_period)
        snprintf(period, sizeof period, "%" PRIu64, options->psb_period);
    snprintf(packet, sizeof packet,
             REQUEST("jLLDBTraceStart",
                     ",\"tids\":%s,\"iptTraceSize\":%" PRIu64
                     ",\"enableTsc\":true,\"psbPeriod\":%s,"
                     "\"processBufferSizeLimit\":%" PRIu64 ",\"perCpuTracing\":%s,"
                     "\"disableCgroupTracing\":%s"),
             list_tids(tid, tids), options->buffer_size, period, options->total_size_limit,
             boolean(options->per_cpu), boolean(options->all_cgroups));
    return ask(link, packet, NULL);
}

struct ptrail_error *ptrail_remote_stop(const struct ptrail_remote_link *link,
                                        const uint64_t *tid) {
    char tids[TIDS_SIZE], packet[128];
    snprintf(packet, sizeof packet, REQUEST("jLLDBTraceStop", ",\"tids\":%s"),
             list_tids(tid, tids));
    return ask(link, packet, NULL);
}

static struct ptrail_error *fetch_bytes(const struct ptrail_remote_link *link, const char *kind,
                                        const uint64_t *tid, const uint64_t *cpu,
                                        struct ptrail_remote_reply *reply) {
    struct ptrail_error *error = link->get_binary_data(link->context, kind, tid, cpu, reply);
    return error ? ptrail_error_prefix(error, "cannot fetch %s from the server: ", kind) : NULL;
}

static struct ptrail_error *fetch_data(const struct ptrail_remote_link *link, const char *kind,
                                       const uint64_t *tid, const uint64_t *cpu,
                                       struct ptrail_data **data) {
    struct ptrail_remote_reply reply;
    PTRAIL_TRY(fetch_bytes(link, kind, tid, cpu, &reply));
    return ptrail_data_adopt(reply.bytes, reply.size, data);
}

struct ptrail_error *ptrail_remote_fetch_packets(const struct ptrail_remote_link *link,
                                                 uint64_t tid, struct ptrail_data **packets) {
    return fetch_data(link, "iptTrace", &tid, NULL, packets);
}

static struct ptrail_error *fetch_cpu_model(const struct ptrail_remote_link *link,
                                            struct ptrail_cpu_model *model) {
    struct ptrail_remote_reply cpuinfo;
    PTRAIL_TRY(fetch_bytes(link, "procfsCpuInfo", NULL, NULL, &cpuinfo));
    *model = ptrail_cpuinfo_model(cpuinfo.bytes);
    free(cpuinfo.bytes);
    return NULL;
}

static struct ptrail_error *read_id(const struct ptrail_field *list, size_t index, const char *key,
                                    uint64_t *id) {
    const struct ptrail_field entry = ptrail_field_element(list, index);
    PTRAIL_TRY(ptrail_field_object(&entry));
    return ptrail_member_number(&entry, key, UINT32_MAX, id);
}

static struct ptrail_error *fetch_threads(const struct ptrail_remote_link *link,
                                          const struct ptrail_field *state,
                                          struct ptrail_recording *recording) {
    const struct ptrail_field threads = ptrail_field_member(state, "tracedThreads");
    size_t count;
    PTRAIL_TRY(ptrail_field_array(&threads, PTRAIL_MAX_THREADS, &count));
    recording->kind = PTRAIL_PER_THREAD;
    for (size_t i = 0; i < count; i++) {
        uint64_t tid;
        PTRAIL_TRY(read_id(&threads, i, "tid", &tid));
        for (size_t k = 0; k < recording->threads.count; k++) {
            struct ptrail_recorded_thread *thread = &recording->threads.items[k];
            if (thread->tid == tid && !thread->buffer.data)
                PTRAIL_TRY(ptrail_remote_fetch_packets(link, tid, &thread->buffer.data));
        }
    }
    return NULL;
}

static struct ptrail_error *fetch_cpu(const struct ptrail_remote_link *link, uint64_t id,
                                      struct ptrail_recording *recording) {
    if (!PTRAIL_PUSH(&recording->cpus, (struct ptrail_cpu){.id = (uint32_t)id}))
        return ptrail_out_of_memory();
    struct ptrail_cpu *cpu = &recording->cpus.items[recording->cpus.count - 1];
    PTRAIL_TRY(fetch_data(link, "iptTrace", NULL, &id, &cpu->buffer.data));
    struct ptrail_data *records;
    PTRAIL_TRY(fetch_data(link, "perfContextSwitchTrace", NULL, &id, &records));
    struct ptrail_error *error = ptrail_switches_parse(records, &recording->clock, cpu);
    ptrail_data_release(records);
    return error;
}

static struct ptrail_error *fetch_cpus(const struct ptrail_remote_link *link,
                                       const struct ptrail_field *cpus,
                                       struct ptrail_recording *recording) {
    size_t count;
    PTRAIL_TRY(ptrail_field_array(cpus, PTRAIL_MAX_CPUS, &count));
    if (!recording->clock.has_conversion)
        return ptrail_fail("Missing perf time_zero conversion values");
    recording->kind = PTRAIL_PER_CPU;
    for (size_t i = 0; i < count; i++) {
        uint64_t id;
        PTRAIL_TRY(read_id(cpus, i, "id", &id));
        PTRAIL_TRY(fetch_cpu(link, id, recording));
    }
    return NULL;
}

static struct ptrail_error *read_warnings(const struct ptrail_field *state,
                                          struct ptrail_recording *recording) {
    const struct ptrail_field warnings = ptrail_field_member(state, "warnings");
    size_t count = 0;
    if (warnings.value)
        PTRAIL_TRY(ptrail_field_array(&warnings, MAX_WARNINGS, &count));
    for (size_t i = 0; i < count; i++) {
        const struct ptrail_field warning = ptrail_field_element(&warnings, i);
        const char *text;
        PTRAIL_TRY(ptrail_field_string(&warning, &text));
        text = ptrail_arena_copy_string(&recording->arena, text);
        if (!text || !PTRAIL_PUSH(&recording->warnings, text))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *raise_tsc_to_rings(const struct ptrail_remote_link *link,
                                               const struct ptrail_field *state, uint64_t *tsc) {
    PTRAIL_TRY(ptrail_field_object(state));
    struct ptrail_field rings = ptrail_field_member(state, "cpus");
    bool per_cpu = rings.value;
    if (!per_cpu)
        rings = ptrail_field_member(state, "tracedThreads");
    size_t count;
    PTRAIL_TRY(ptrail_field_array(&rings, PTRAIL_MAX_THREADS, &count));
    for (size_t i = 0; i < count; i++) {
        uint64_t id;
        struct ptrail_data *ring;
        PTRAIL_TRY(read_id(&rings, i, per_cpu ? "id" : "tid", &id));
        PTRAIL_TRY(fetch_data(link, "iptTrace", per_cpu ? NULL : &id, per_cpu ? &id : NULL, &ring));
        struct ptrail_error *error = ptrail_ring_contents_raise_tsc(ring, tsc);
        ptrail_data_release(ring);
        PTRAIL_TRY(error);
    }
    return NULL;
}

static struct ptrail_error *fetch_described(const struct ptrail_remote_link *link,
                                            const struct ptrail_field *state,
                                            struct ptrail_recording *recording) {
    PTRAIL_TRY(ptrail_field_object(state));
    PTRAIL_TRY(read_warnings(state, recording));
    PTRAIL_TRY(ptrail_bundle_load_conversion(state, &recording->clock));
    PTRAIL_TRY(fetch_cpu_model(link, &recording->cpu_model));
    const struct ptrail_field cpus = ptrail_field_member(state, "cpus");
    return cpus.value ? fetch_cpus(link, &cpus, recording) : fetch_threads(link, state, recording);
}

static struct ptrail_error *fetch_state(const struct ptrail_remote_link *link,
                                        struct ptrail_field *state) {
    struct ptrail_error *error = ask(link, REQUEST("jLLDBTraceGetState", ""), state);
    return error ? ptrail_error_prefix(error, "cannot fetch the trace's state from the server: ")
                 : NULL;
}

struct ptrail_error *ptrail_remote_fetch_recording(const struct ptrail_remote_link *link,
                                                   struct ptrail_recording *recording) {
    struct ptrail_field state = {0};
    struct ptrail_error *error = fetch_state(link, &state);
    if (!error)
        error = fetch_described(link, &state, recording);
    json_object_put(state.value);
    return error;
}

struct ptrail_error *ptrail_remote_raise_tsc(const struct ptrail_remote_link *link, uint64_t *tsc) {
    struct ptrail_field state = {0};
    struct ptrail_error *error = fetch_state(link, &state);
    if (!error)
        error = raise_tsc_to_rings(link, &state, tsc);
    json_object_put(state.value);
    return error;
}
