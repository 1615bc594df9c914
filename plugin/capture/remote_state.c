#include "capture/remote_state.h"

#include "capture/cpuinfo.h"
#include "recording/bundle.h"
#include "recording/limits.h"
#include "recording/switches.h"

#include <json.h>
#include <stdlib.h>

enum { MAX_WARNINGS = 1000 };

static struct ptrail_error *fetch_bytes(const struct ptrail_remote_link *link, const char *kind,
                                        const uint64_t *tid, const uint64_t *cpu,
                                        struct ptrail_remote_reply *reply) {
    struct ptrail_remote_request request = {PTRAIL_REMOTE_GET_BINARY_DATA, kind, tid, cpu};
    struct ptrail_error *error = link->send(link->context, &request, reply);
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

struct ptrail_error *ptrail_remote_fetch_recording(const struct ptrail_remote_link *link,
                                                   struct ptrail_recording *recording) {
    struct ptrail_remote_reply reply;
    struct ptrail_error *error =
        link->send(link->context, &(struct ptrail_remote_request){PTRAIL_REMOTE_GET_STATE}, &reply);
    if (error)
        return ptrail_error_prefix(error, "cannot fetch the trace's state from the server: ");
    struct ptrail_field state = {0};
    error = ptrail_description_check_size(reply.bytes, reply.size);
    if (!error)
        error = ptrail_description_parse(reply.bytes, reply.size, "the server's reply", &state);
    if (!error)
        error = fetch_described(link, &state, recording);
    json_object_put(state.value);
    free(reply.bytes);
    return error;
}
