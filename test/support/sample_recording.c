#include "support/sample_recording.h"

#include "recording/builder.h"
#include "recording/symbol_table.h"
#include "support/check.h"
#include "support/sample_elf.h"
#include "support/scratch.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

struct ptrail_recording *load_recording(const char *path, const char *search_path) {
    struct ptrail_recording *recording = NULL;
    const struct ptrail_load_options options = {&search_path, search_path ? 1 : 0};
    assert_ok(ptrail_recording_load(path, &options, &recording));
    check_recording(recording);
    return recording;
}

size_t count_warnings(const struct ptrail_recording *recording, const char *text) {
    size_t count = 0;
    for (size_t i = 0; i < recording->warnings.count; i++)
        count += strstr(recording->warnings.items[i], text) != NULL;
    return count;
}

static void describe_bytes(FILE *out, struct ptrail_data *data, uint64_t offset, uint64_t size) {
    uint8_t *bytes = malloc(size + 1);
    assert_ok(ptrail_data_read(data, offset, size, bytes));
    fprintf(out, " %" PRIu64 " bytes with CRC %lx", size, crc32_z(0, bytes, size));
    free(bytes);
}

static void describe_buffer(FILE *out, const struct ptrail_buffer *buffer) {
    if (buffer->data)
        describe_bytes(out, buffer->data, 0, buffer->data->size);
    for (size_t i = 0; i < buffer->gaps.count; i++)
        fprintf(out, " gap %" PRIu64, buffer->gaps.items[i]);
    if (buffer->coverage)
        fprintf(out, " coverage %d", buffer->coverage);
    fputc('\n', out);
}

static void describe_ending(FILE *out, const struct ptrail_ending *ending) {
    if (!ending->kind)
        return;
    fprintf(out, "  ended %d, signal %d, status %d, fault %d %d %" PRIx64 ", at %" PRIx64 ", %s",
            ending->kind, ending->signal, ending->exit_status, ending->is_fault,
            ending->has_fault_address, ending->fault_address, ending->address,
            ending->description ? ending->description : "-");
    for (size_t i = 0; i < ending->return_address_count; i++)
        fprintf(out, " %" PRIx64, ending->return_addresses[i]);
    fputc('\n', out);
}

static void describe_epoch(FILE *out, const struct ptrail_epoch *epoch) {
    fprintf(out, " from %" PRIu64 "\n", epoch->from_tsc);
    for (const struct ptrail_mapping *mapping = ptrail_space_next(epoch->space, 0); mapping;
         mapping = ptrail_space_next(epoch->space, mapping->end)) {
        const struct ptrail_module *module = mapping->module;
        fprintf(out, "  %" PRIx64 "-%" PRIx64 " %s at %" PRIx64, mapping->start, mapping->end,
                module->system_path, module->load_address);
        if (module->data)
            describe_bytes(out, module->data, mapping->offset, mapping->end - mapping->start);
        if (module->may_have_changed)
            fputs(" or others", out);
        const struct ptrail_symbol *symbol = ptrail_space_find_symbol(epoch->space, mapping->start);
        if (symbol)
            fprintf(out, " in %s at %" PRIx64 "-%" PRIx64, symbol->name, symbol->start,
                    symbol->end);
        fputc('\n', out);
    }
}

static void describe_process(FILE *out, const struct ptrail_recording *recording, size_t index) {
    const struct ptrail_process *process = &recording->processes.items[index];
    fprintf(out, "process %" PRIu64 " %s with %zu modules\n", process->pid,
            process->triple ? process->triple : "-", process->modules.count);
    if (process->name || process->parent_pid)
        fprintf(out, " named %s, child of %" PRIu64 "\n", process->name ? process->name : "-",
                process->parent_pid);
    describe_ending(out, &process->ending);
    for (size_t i = 0; i < process->epochs.count; i++)
        describe_epoch(out, &process->epochs.items[i]);
    for (size_t i = 0; i < recording->threads.count; i++) {
        const struct ptrail_recorded_thread *thread = &recording->threads.items[i];
        if (thread->process_index != index)
            continue;
        fprintf(out, " thread %" PRIu64 " %s", thread->tid, thread->name ? thread->name : "-");
        describe_buffer(out, &thread->buffer);
        describe_ending(out, &thread->ending);
    }
}

static void describe_cpu(FILE *out, const struct ptrail_cpu *cpu) {
    static const char *const kinds[] = {"in", "out", "lost"};
    fprintf(out, "cpu %" PRIu32, cpu->id);
    describe_buffer(out, &cpu->buffer);
    for (size_t i = 0; i < cpu->switches.count; i++) {
        const struct ptrail_switch *seen = &cpu->switches.items[i];
        fprintf(out, " %s %" PRIu32 "/%" PRIu32 " at %" PRIu64 "\n", kinds[seen->kind], seen->pid,
                seen->tid, seen->tsc);
    }
}

static void describe_facts(FILE *out, const struct ptrail_recording *recording) {
    if (recording->kernel_code || recording->hides_time || recording->has_exact_order)
        fprintf(out, "kernel %d, hides time %d, exact order %d\n", recording->kernel_code,
                recording->hides_time, recording->has_exact_order);
    for (size_t i = 0; i < recording->filters.count; i++) {
        const struct ptrail_filter *filter = &recording->filters.items[i];
        fprintf(out, "%s %" PRIx64 "-%" PRIx64 " %s\n", filter->is_stop ? "stop" : "filter",
                filter->start, filter->end, filter->system_path ? filter->system_path : "-");
    }
    for (size_t i = 0; i < recording->stops.count; i++)
        fprintf(out, "held %" PRIu64 "-%" PRIu64 "\n", recording->stops.items[i].from_tsc,
                recording->stops.items[i].to_tsc);
}

char *describe_recording(const struct ptrail_recording *recording) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    const struct ptrail_cpu_model *model = &recording->cpu_model;
    const struct ptrail_clock *clock = &recording->clock;
    fprintf(out, "kind %d, %s %d %d %d\n", recording->kind, model->is_intel ? "Intel" : "unknown",
            model->family, model->model, model->stepping);
    if (clock->has_conversion)
        fprintf(out, "clock %u %d %" PRIu64 ", timing %u/%u %d %d\n", clock->time_mult,
                clock->time_shift, clock->time_zero, clock->tsc_ctc_numerator,
                clock->tsc_ctc_denominator, clock->mtc_period, clock->nominal_ratio);
    describe_facts(out, recording);
    for (size_t i = 0; i < recording->processes.count; i++)
        describe_process(out, recording, i);
    for (size_t i = 0; i < recording->cpus.count; i++)
        describe_cpu(out, &recording->cpus.items[i]);
    fclose(out);
    return text;
}

void assert_same_recording(const struct ptrail_recording *a, const struct ptrail_recording *b) {
    char *first = describe_recording(a), *second = describe_recording(b);
    assert_string_equal(first, second);
    free(first);
    free(second);
}

#define PROMISE(condition)                                                                         \
    ((condition) ? (void)0 : check_abandon("broken promise", #condition, __FILE__, __LINE__))

static void check_buffer(const struct ptrail_buffer *buffer) {
    for (size_t i = 0; i < buffer->gaps.count; i++) {
        PROMISE(!i || buffer->gaps.items[i - 1] < buffer->gaps.items[i]);
        PROMISE(buffer->gaps.items[i] <= buffer->data->size);
    }
}

static void check_symbols(const struct ptrail_symbols *symbols) {
    for (size_t i = 0; symbols && i < symbols->count; i++) {
        const struct ptrail_symbol *symbol = &symbols->items[i];
        PROMISE(symbol->start < symbol->end && (!i || symbol[-1].end <= symbol->start));
    }
}

static void check_space(const struct ptrail_space *space) {
    uint64_t reached = 0;
    for (const struct ptrail_mapping *mapping = ptrail_space_next(space, 0); mapping;
         mapping = ptrail_space_next(space, mapping->end)) {
        const struct ptrail_data *data = mapping->module->data;
        PROMISE(mapping->start < mapping->end && reached <= mapping->start);
        reached = mapping->end;
        PROMISE(data ? mapping->offset + (mapping->end - mapping->start) <= data->size
                     : mapping->module->problem != NULL);
    }
}

void check_recording(const struct ptrail_recording *recording) {
    const struct ptrail_clock *clock = &recording->clock;
    PROMISE(!clock->has_conversion || (clock->time_mult && clock->time_shift < 64));
    PROMISE(clock->mtc_period < 16);
    PROMISE(clock->has_conversion || recording->kind == PTRAIL_PER_THREAD);
    for (size_t i = 0; i < recording->modules.count; i++)
        check_symbols(recording->modules.items[i]->symbols);
    for (size_t i = 0; i < recording->spaces.count; i++)
        check_space(recording->spaces.items[i]);
    for (size_t i = 0; i < recording->processes.count; i++) {
        const struct ptrail_process *process = &recording->processes.items[i];
        PROMISE(process->epochs.count && !process->epochs.items[0].from_tsc);
        for (size_t next = 1; next < process->epochs.count; next++)
            PROMISE(process->epochs.items[next - 1].from_tsc <
                    process->epochs.items[next].from_tsc);
    }
    for (size_t i = 0; i < recording->threads.count; i++) {
        PROMISE(recording->threads.items[i].process_index < recording->processes.count);
        check_buffer(&recording->threads.items[i].buffer);
    }
    for (size_t i = 0; i < recording->cpus.count; i++) {
        const struct ptrail_cpu *cpu = &recording->cpus.items[i];
        check_buffer(&cpu->buffer);
        for (size_t next = 1; next < cpu->switches.count; next++)
            PROMISE(cpu->switches.items[next - 1].tsc <= cpu->switches.items[next].tsc);
    }
}

const char *list_instructions(struct ptrail_recording *recording, uint64_t tid) {
    struct ptrail_trace *trace;
    struct ptrail_cursor *cursor;
    size_t index = 0;
    while (index < recording->threads.count && recording->threads.items[index].tid != tid)
        index++;
    PROMISE(index < recording->threads.count);
    assert_ok(ptrail_trace_create(recording, NULL, NULL, &trace));
    assert_ok(ptrail_cursor_create(ptrail_trace_thread(trace, index), &cursor));
    const char *text = "";
    for (int64_t id = 0; ptrail_cursor_seek(cursor, id, PTRAIL_FROM_START); id++) {
        struct ptrail_item item;
        assert_ok(ptrail_cursor_read(cursor, &item));
        if (item.kind == PTRAIL_ITEM_INSTRUCTION)
            text = scratch_format("%s %" PRIx64, text, item.value);
        else if (item.kind == PTRAIL_ITEM_ERROR)
            text = scratch_format("%s (%s)", text, item.error);
    }
    ptrail_cursor_destroy(cursor);
    ptrail_trace_release(trace);
    return text + (*text != '\0');
}

static void map_library(struct sample_perf *perf, const char *name, uint8_t id, uint64_t start) {
    const char *path = scratch_format("/absent/%s", name);
    sample_elf_write(scratch_path(scratch_format("lib/%s", name)), id, (uint8_t[]){0x90, 0x0f, 5},
                     3);
    sample_perf_map(perf, path, start, 0x1000, SAMPLE_CODE_OFFSET);
    sample_perf_build_id(perf, path, sample_build_id(id));
}

static void run_at(struct sample_perf *perf, uint64_t address, uint64_t ring_offset) {
    struct encoder packets = {0};
    encode_header(&packets, perf->ns + 20, 0);
    encode_address(&packets, ppt_tip_pge, address, 0);
    encode_address(&packets, ppt_tip_pgd, 0, 0);
    perf->ns += 10;
    if (perf->is_per_cpu)
        sample_perf_switch(perf, false);
    perf->ns += 90;
    sample_perf_report(perf, ring_offset, packets.bytes.count, 0);
    if (perf->is_per_cpu)
        sample_perf_switch(perf, true);
    sample_perf_trace(perf, ring_offset, packets.bytes.items, packets.bytes.count);
    free(packets.bytes.items);
}

const char *sample_recording_write(struct sample_perf perf, const char *path) {
    perf.pid = perf.tid = 10;
    perf.ns = 1000;
    sample_perf_name(&perf, "parent", true);
    sample_perf_map(&perf, "[kernel.kallsyms]_text", 0xffffffff81000000, 1 << 24,
                    0xffffffff81000000);
    if (perf.traces_kernel) {
        sample_elf_write(scratch_path("lib/vmlinux"), perf.skips_user ? 4 : 3, "kernel", 6);
        sample_perf_build_id(&perf, "[kernel.kallsyms]", sample_build_id(3));
        sample_perf_patch(&perf, 0xffffffff81000000 + SAMPLE_CODE_ADDRESS, 2, 2, "keKE");
        sample_perf_symbol(&perf, 0xffffffffc0000000, 4, "bpf_prog_0101010101010101_f", false);
        sample_perf_bpf(&perf, 0xffffffffc0000000, 1, "code");
    }
    map_library(&perf, "first.so", 1, 0x10000);
    sample_perf_map(&perf, "/absent/missing.so", 0x20000, 0x1000, 0);
    sample_perf_map(&perf, "//anon", 0x30000, 0x1000, 0x30000);
    run_at(&perf, 0x10000, 0);
    sample_perf_fork(&perf, 20, 20);
    map_library(&perf, "second.so", 2, 0x10000);
    sample_perf_record(&perf, PERF_RECORD_LOST, 0, (uint64_t[]){0, 3}, 16, NULL);
    run_at(&perf, 0x10001, 5000);

    perf.pid = perf.tid = 20;
    perf.cpu = 3;
    run_at(&perf, 0x10000, 0);
    sample_perf_name(&perf, "child", true);
    map_library(&perf, "second.so", 2, 0x40000);
    run_at(&perf, 0x40000, 5000);
    return sample_perf_write(&perf, path);
}

static void add_random_code(struct ptrail_builder *builder, size_t process, uint64_t *seed,
                            uint64_t tsc) {
    uint64_t address = 0x10000 + random_below(seed, 1000), bytes = random_below(seed, UINT64_MAX);
    struct ptrail_mapping mapping = {address, address + 1 + random_below(seed, sizeof bytes)};
    if (!random_below(seed, 10)) {
        assert_ok(ptrail_builder_unmap(builder, process, address, address + 20, tsc));
        return;
    }
    struct ptrail_module module = {.system_path = "[code]",
                                   .load_address = address,
                                   .may_have_changed = !random_below(seed, 4)};
    if (random_below(seed, 2))
        module.symbols = ptrail_symbols_of_one(
            (struct ptrail_symbol){address, mapping.end, scratch_format("f %" PRIu64, tsc)},
            &builder->recording->arena);
    if (random_below(seed, 10))
        assert_ok(ptrail_data_copy(&bytes, sizeof bytes, &module.data));
    else
        module.problem = "unknown";
    assert_ok(ptrail_builder_add_module(builder, process, &module, &mapping.module));
    assert_ok(ptrail_builder_map(builder, process, mapping, tsc));
    ptrail_data_release(module.data);
}

static void add_ended_thread(struct ptrail_builder *builder, size_t process, uint64_t tid,
                             enum ptrail_coverage coverage, struct ptrail_ending ending) {
    struct ptrail_recorded_thread *thread;
    assert_ok(ptrail_builder_add_thread(builder, process, tid, NULL, NULL, &thread));
    if (coverage && coverage != PTRAIL_COVERAGE_GIVEN_UP)
        assert_ok(ptrail_data_copy(&coverage, 1, &thread->buffer.data));
    thread->buffer.coverage = coverage;
    assert_ok(ptrail_builder_set_ending(builder, &thread->ending, ending));
}

struct ptrail_recording *sample_live_recording(uint64_t seed, uint64_t change_count) {
    const struct ptrail_ending exit = {PTRAIL_ENDING_EXITED, .exit_status = 3};
    const struct ptrail_ending crash = {
        PTRAIL_ENDING_SIGNAL,      11, 0, true, true, 0, 0x10004, "signal SIGSEGV",
        (uint64_t[]){0x10008, 12}, 2};
    struct ptrail_builder builder;
    size_t parent, child;
    assert_ok(ptrail_builder_init(&builder));
    assert_ok(ptrail_builder_add_process(&builder, 1, NULL, &parent));
    add_ended_thread(&builder, parent, 1, PTRAIL_COVERAGE_OVERWRITTEN, crash);
    add_ended_thread(&builder, parent, 2, PTRAIL_COVERAGE_GIVEN_UP, exit);
    add_ended_thread(&builder, parent, 3, PTRAIL_COVERAGE_WHOLE, exit);
    add_ended_thread(&builder, parent, 3, PTRAIL_COVERAGE_LATE, (struct ptrail_ending){0});
    add_ended_thread(&builder, parent, 4, PTRAIL_COVERAGE_UNKNOWN, (struct ptrail_ending){0});
    for (uint64_t tsc = 0; tsc < change_count; tsc++)
        add_random_code(&builder, parent, &seed, tsc);

    assert_ok(ptrail_builder_add_process(&builder, 5, NULL, &child));
    assert_ok(ptrail_builder_name_process(&builder, child, "child"));
    assert_ok(ptrail_builder_inherit(&builder, child, parent, 0));
    add_random_code(&builder, child, &seed, change_count);
    add_ended_thread(&builder, child, 5, PTRAIL_COVERAGE_WHOLE, exit);
    ptrail_builder_process(&builder, child)->parent_pid = 1;
    ptrail_builder_process(&builder, child)->ending = exit;

    builder.recording->hides_time = builder.recording->has_exact_order = true;
    const struct ptrail_stop_span stops[] = {{30, 40}, {10, 20}, {15, 25}};
    for (size_t i = 0; i < PTRAIL_COUNT_OF(stops); i++)
        assert_true(PTRAIL_PUSH(&builder.recording->stops, stops[i]));
    struct ptrail_recording *recording;
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_builder_deinit(&builder);
    return recording;
}
