#include "recording/switches.h"

#include "recording/limits.h"
#include "recording/perf_data/file.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* LLDB's bounds on a plausible record. */
    LARGEST_RECORD_BYTES = 8000,
    FIRST_INVALID_TYPE = 119,
    /* Ours, which LLDB skips: the TSC of the next switch, where its time cannot express that. */
    RECORD_EXACT_TSC = 118,
};

struct ptrail_error *ptrail_switches_add(struct ptrail_cpu *cpu, struct ptrail_switch added) {
    size_t count = cpu->switches.count;
    if (count >= PTRAIL_MAX_CPU_SWITCHES)
        return ptrail_fail("a CPU can have at most %d context switches", PTRAIL_MAX_CPU_SWITCHES);
    if (count) {
        const struct ptrail_switch *last = &cpu->switches.items[count - 1];
        if (added.kind == PTRAIL_SWITCH_LOST && last->kind == PTRAIL_SWITCH_LOST)
            return NULL;
        added.tsc = PTRAIL_MAX(added.tsc, last->tsc);
    }
    return PTRAIL_PUSH(&cpu->switches, added) ? NULL : ptrail_out_of_memory();
}

struct parser {
    struct ptrail_scanner scanner;
    const struct ptrail_clock *clock;
    struct ptrail_cpu *cpu;
    uint64_t offset, last_tsc, exact_tsc;
    bool has_exact_tsc;
};

static struct ptrail_error *add_lost(struct parser *parser) {
    return ptrail_switches_add(parser->cpu, (struct ptrail_switch){.kind = PTRAIL_SWITCH_LOST});
}

static struct ptrail_error *reject_size(size_t size) {
    return ptrail_fail("A record of %zu bytes was found.", size);
}

static struct ptrail_error *parse_switch(struct parser *parser, struct ptrail_perf_record record) {
    struct ptrail_reader body = record.body;
    if (record.type == PERF_RECORD_SWITCH_CPU_WIDE)
        ptrail_read_u64(&body); /* the task on the other side, which has a record of its own */
    struct ptrail_switch parsed;
    parsed.kind = record.misc & PERF_RECORD_MISC_SWITCH_OUT ? PTRAIL_SWITCH_OUT : PTRAIL_SWITCH_IN;
    parsed.pid = ptrail_read_u32(&body);
    parsed.tid = ptrail_read_u32(&body);
    parsed.tsc = ptrail_clock_to_tsc(parser->clock, ptrail_read_u64(&body));
    if (body.overran)
        return reject_size(record.body.left + sizeof(struct perf_event_header));
    if (parser->has_exact_tsc)
        parsed.tsc = parser->exact_tsc;
    if (parsed.tsc < parser->last_tsc)
        return ptrail_fail("A context switch record doesn't happen after the previous record. "
                           "Previous TSC= %" PRIu64 ", current TSC = %" PRIu64 ".",
                           parser->last_tsc, parsed.tsc);
    parser->has_exact_tsc = false;
    parser->last_tsc = parsed.tsc;
    return ptrail_switches_add(parser->cpu, parsed);
}

static struct ptrail_error *parse_body(struct parser *parser, struct ptrail_perf_record record) {
    switch (record.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return parse_switch(parser, record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return add_lost(parser);
    case RECORD_EXACT_TSC:
        parser->exact_tsc = ptrail_read_u64(&record.body);
        parser->has_exact_tsc = !record.body.overran;
        return NULL;
    default:
        return NULL;
    }
}

static struct ptrail_error *parse_records(struct parser *parser) {
    while (parser->offset < parser->scanner.data->size) {
        struct ptrail_reader rest;
        PTRAIL_TRY(
            ptrail_scanner_view(&parser->scanner, parser->offset, LARGEST_RECORD_BYTES, &rest));
        if (rest.left < sizeof(struct perf_event_header))
            return add_lost(parser);
        size_t size = ptrail_perf_record_size(rest);
        if (size < sizeof(struct perf_event_header) || size > LARGEST_RECORD_BYTES)
            return reject_size(size);
        struct ptrail_perf_record record = ptrail_perf_record_read(&rest);
        if (record.type >= FIRST_INVALID_TYPE)
            return ptrail_fail("Invalid record type %u was found.", record.type);
        if (rest.overran)
            return add_lost(parser);
        PTRAIL_TRY(parse_body(parser, record));
        parser->offset += size;
    }
    return NULL;
}

struct ptrail_error *ptrail_switches_parse(struct ptrail_data *records,
                                           const struct ptrail_clock *clock,
                                           struct ptrail_cpu *cpu) {
    struct parser parser = {.scanner.data = records, .clock = clock, .cpu = cpu};
    struct ptrail_error *error = parse_records(&parser);
    ptrail_scanner_deinit(&parser.scanner);
    if (!error)
        return NULL;
    return ptrail_error_prefix(
        error, "Malformed perf context switch trace for cpu %" PRIu32 " at offset %" PRIu64 ". ",
        cpu->id, parser.offset);
}

struct known_tasks {
    struct ptrail_map processes, threads; /* by pid, and by pid and tid; both give the process */
};

static struct ptrail_error *list_tasks(struct ptrail_recording *recording,
                                       struct known_tasks *known) {
    for (size_t i = 0; i < recording->processes.count; i++) {
        struct ptrail_process *process = &recording->processes.items[i];
        if (!ptrail_map_put(&known->processes, process->pid, process))
            return ptrail_out_of_memory();
    }
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        struct ptrail_process *process = &recording->processes.items[thread->process_index];
        if (!ptrail_map_put(&known->threads, process->pid << 32 | thread->tid, process))
            return ptrail_out_of_memory();
    }
    return NULL;
}

static struct ptrail_error *add_threads_of_cpu(struct ptrail_builder *builder,
                                               const struct ptrail_cpu *cpu,
                                               struct known_tasks *known) {
    for (size_t i = 0; i < cpu->switches.count; i++) {
        const struct ptrail_switch *seen = &cpu->switches.items[i];
        uint64_t key = (uint64_t)seen->pid << 32 | seen->tid;
        struct ptrail_process *process = ptrail_map_get(&known->processes, seen->pid);
        /* The kernel reports the last switch of a task that is already reaped with a tid of -1. */
        if (seen->kind == PTRAIL_SWITCH_LOST || seen->tid == UINT32_MAX || !process ||
            ptrail_map_get(&known->threads, key))
            continue;
        if (!ptrail_map_put(&known->threads, key, process))
            return ptrail_out_of_memory();
        size_t index = (size_t)(process - builder->recording->processes.items);
        struct ptrail_recorded_thread *thread;
        PTRAIL_TRY(ptrail_builder_add_thread(builder, index, seen->tid, NULL, NULL, &thread));
    }
    return NULL;
}

struct ptrail_error *ptrail_switches_add_threads(struct ptrail_builder *builder) {
    struct ptrail_recording *recording = builder->recording;
    struct known_tasks known = {0};
    struct ptrail_error *error = list_tasks(recording, &known);
    for (size_t i = 0; !error && i < recording->cpus.count; i++)
        error = add_threads_of_cpu(builder, &recording->cpus.items[i], &known);
    ptrail_map_deinit(&known.processes);
    ptrail_map_deinit(&known.threads);
    return error;
}

/* Every record that we write has this size. A mark of lost records uses the header only. */
struct record {
    struct perf_event_header header;
    uint64_t exact_tsc; /* in a switch, the task on the other side, which nobody reads */
    uint32_t pid, tid;
    uint64_t ns;
};

/* The first nanosecond that converts to `tsc` or more. */
static uint64_t round_up_to_ns(const struct ptrail_clock *clock, uint64_t tsc) {
    uint64_t ns = ptrail_clock_to_ns(clock, tsc);
    return ns + (ptrail_clock_to_tsc(clock, ns) < tsc);
}

/* LLDB refuses two switches at one TSC, so the times that it sees always rise. */
static size_t encode_switch(const struct ptrail_switch *source, const struct ptrail_clock *clock,
                            uint64_t *least_tsc, struct record records[2]) {
    if (source->kind == PTRAIL_SWITCH_LOST) {
        records[0] = (struct record){{PERF_RECORD_LOST, 0, sizeof *records}};
        return 1;
    }
    uint64_t ns = round_up_to_ns(clock, PTRAIL_MAX(source->tsc, *least_tsc));
    uint64_t tsc = ptrail_clock_to_tsc(clock, ns);
    *least_tsc = tsc + 1;
    size_t count = 0;
    if (tsc != source->tsc)
        records[count++] = (struct record){{RECORD_EXACT_TSC, 0, sizeof *records}, source->tsc};
    uint16_t misc = source->kind == PTRAIL_SWITCH_OUT ? PERF_RECORD_MISC_SWITCH_OUT : 0;
    records[count++] = (struct record){
        {PERF_RECORD_SWITCH_CPU_WIDE, misc, sizeof *records}, 0, source->pid, source->tid, ns};
    return count;
}

struct ptrail_error *ptrail_switches_encode(const struct ptrail_switch *switches, size_t count,
                                            const struct ptrail_clock *clock,
                                            struct ptrail_data **records) {
    PTRAIL_ARRAY(struct record) out = {0};
    uint64_t least_tsc = 0;
    for (size_t i = 0; i < count; i++) {
        if (!PTRAIL_RESERVE(&out, 2)) {
            free(out.items);
            return ptrail_out_of_memory();
        }
        out.count += encode_switch(&switches[i], clock, &least_tsc, out.items + out.count);
    }
    return ptrail_data_adopt(out.items, out.count * sizeof *out.items, records);
}

static int compare_turns(const void *first, const void *second) {
    const struct ptrail_turn *a = first, *b = second;
    return a->pid != b->pid ? PTRAIL_COMPARE(a->pid, b->pid)
                            : PTRAIL_COMPARE(a->from_tsc, b->from_tsc);
}

/* Each switch stands for the time between its neighbours, since either may be its lost partner. */
struct ptrail_error *ptrail_switches_list_turns(const struct ptrail_recording *recording,
                                                struct ptrail_turn **turns, size_t *count) {
    size_t most = 1;
    for (size_t i = 0; i < recording->cpus.count; i++)
        most += recording->cpus.items[i].switches.count;
    if (!(*turns = calloc(most, sizeof **turns)))
        return ptrail_out_of_memory();
    *count = 0;
    for (size_t i = 0; i < recording->cpus.count; i++) {
        const struct ptrail_switch *switches = recording->cpus.items[i].switches.items;
        uint64_t next_tsc = UINT64_MAX;
        for (size_t index = recording->cpus.items[i].switches.count; index--;) {
            if (switches[index].kind == PTRAIL_SWITCH_LOST)
                continue;
            (*turns)[(*count)++] = (struct ptrail_turn){
                switches[index].pid, index ? switches[index - 1].tsc : 0, next_tsc};
            next_tsc = switches[index].tsc;
        }
    }
    qsort(*turns, *count, sizeof **turns, compare_turns);
    return NULL;
}
