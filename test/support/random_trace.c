#include "support/random_trace.h"

#include "decode/path.h"
#include "recording/builder.h"
#include "support/check.h"
#include "support/sample_code.h"

#include <stdlib.h>
#include <string.h>

enum { PROGRAM_LENGTH = 600, RETURN_STACK = 64, MOST_DEFERRED = 5, TSC_PER_MTC = 100 };

struct instruction {
    uint64_t address;
    enum ptrail_branch branch;
    size_t target;
};

struct cpu {
    uint64_t *seed;
    struct random_style style;
    struct random_trace *trace;
    struct instruction program[PROGRAM_LENGTH + 1];
    size_t next, last_psb;
    uint64_t bits, tsc, decided_instructions;
    size_t returns[RETURN_STACK], top, depth;
    uint64_t deferred[MOST_DEFERRED];
    size_t deferred_count;
};

static bool one_in(struct cpu *cpu, uint64_t odds) {
    return !random_below(cpu->seed, odds);
}

/* A `.` stands for any byte, and the byte after `s` for a SIB. */
static void write_plain_instruction(struct cpu *cpu) {
    static const char *const forms[] = {
        "\x90",
        "\x50",
        "\x48\x89\xe5",
        "\x8b\x45.",
        "\x8b\x04s",
        "\x48\x8b\x44s.",
        "\x48\x8d\x05....",
        "\x48\xb8........",
        "\x66\xb8..",
        "\xc7\x04s....",
        "\xf3\x0f\x1e\xfa",
        "\x0f\x1f\x84s....",
        "\xf3\x48\xab",
        "\xc5\xfe\x6f\x07",
        "\x62\xf1\x7c\x48\x10\x04s",
        "\xc7\xf8....",
    };
    const char *form = forms[random_below(cpu->seed, PTRAIL_COUNT_OF(forms))];
    for (const char *next = form; *next; next++) {
        uint8_t byte =
            *next == '.' || *next == 's' ? (uint8_t)random_below(cpu->seed, 256) : (uint8_t)*next;
        encode_bytes(&cpu->trace->code, &byte, 1);
        if (*next == 's' && (byte & 7) == 5 && !(next[-1] & 0xc0))
            encode_bytes(&cpu->trace->code, "disp", 4);
    }
}

/* Direct jumps and calls go forwards, so every loop uses the trace. */
static void write_program(struct cpu *cpu) {
    static const struct {
        enum ptrail_branch branch;
        const char *bytes;
    } branches[] = {
        {PTRAIL_BRANCH_INDIRECT_JUMP, "\xff\xe0"},
        {PTRAIL_BRANCH_INDIRECT_CALL, "\xff\xd0"},
        {PTRAIL_BRANCH_JUMP, "\xe9...."},
        {PTRAIL_BRANCH_CALL, "\xe8...."},
        {PTRAIL_BRANCH_CALL, "\xe8...."},
        {PTRAIL_BRANCH_RETURN, "\xc3"},
        {PTRAIL_BRANCH_RETURN, "\xc2\x08\x01"},
        {PTRAIL_BRANCH_FAR_CALL, "\x0f\x05"},
        {PTRAIL_BRANCH_CONDITIONAL, "\x0f\x84...."},
        {PTRAIL_BRANCH_CONDITIONAL, "\x0f\x8f...."},
        {PTRAIL_BRANCH_CONDITIONAL, "\x0f\x82...."},
        {PTRAIL_BRANCH_CONDITIONAL, "\x0f\x85...."},
    };
    struct encoder *code = &cpu->trace->code;
    uint64_t plain_odds = 2 + random_below(cpu->seed, one_in(cpu, 8) ? 100 : 6);
    for (size_t i = 0; i < PROGRAM_LENGTH; i++) {
        struct instruction *instruction = &cpu->program[i];
        *instruction = (struct instruction){RANDOM_CODE_ADDRESS + code->bytes.count};
        bool is_last = i + 1 == PROGRAM_LENGTH;
        if (!is_last && !one_in(cpu, plain_odds)) {
            write_plain_instruction(cpu);
            continue;
        }
        size_t kind = is_last ? 0 : random_below(cpu->seed, PTRAIL_COUNT_OF(branches));
        instruction->branch = branches[kind].branch;
        size_t first = instruction->branch == PTRAIL_BRANCH_CONDITIONAL || is_last ? 0 : i + 1;
        instruction->target = first + random_below(cpu->seed, PROGRAM_LENGTH - first);
        encode_bytes(code, branches[kind].bytes, strlen(branches[kind].bytes));
    }
    for (const struct instruction *each = cpu->program; each[1].address; each++) {
        uint32_t distance = (uint32_t)(cpu->program[each->target].address - each[1].address);
        if (each->branch != PTRAIL_BRANCH_NONE && each->branch <= PTRAIL_BRANCH_CONDITIONAL)
            memcpy(code->bytes.items + (each[1].address - RANDOM_CODE_ADDRESS) - sizeof distance,
                   &distance, sizeof distance);
    }
}

static void write_packet(struct cpu *cpu, struct pt_packet packet) {
    encode_packet(&cpu->trace->packets, packet);
}

static void write_filler(struct cpu *cpu) {
    while (cpu->style.pads && one_in(cpu, 3))
        write_packet(cpu, (struct pt_packet){ppt_pad});
    if (!cpu->style.has_timing)
        return;
    if (one_in(cpu, 5)) {
        cpu->tsc += TSC_PER_MTC;
        write_packet(
            cpu, (struct pt_packet){ppt_mtc, .payload.mtc = {(uint8_t)(cpu->tsc / TSC_PER_MTC)}});
    }
    if (one_in(cpu, 2))
        write_packet(cpu, (struct pt_packet){ppt_cyc, .payload.cyc = {random_below(
                                                          cpu->seed, one_in(cpu, 9) ? 9000 : 30)}});
}

static void write_address(struct cpu *cpu, enum pt_packet_type type, uint64_t address) {
    write_filler(cpu);
    encode_address(&cpu->trace->packets, type, address,
                   one_in(cpu, 4) ? (unsigned)random_below(cpu->seed, 9) : 0);
}

static void flush(struct cpu *cpu) {
    if (cpu->bits > 1) {
        write_filler(cpu);
        encode_outcomes(&cpu->trace->packets, cpu->bits, cpu->style.long_tnts);
    }
    cpu->bits = 1;
    for (size_t i = 0; i < cpu->deferred_count; i++)
        write_address(cpu, ppt_tip, cpu->deferred[i]);
    cpu->deferred_count = 0;
    struct random_progress progress = {cpu->trace->packets.bytes.count, cpu->decided_instructions};
    assert_true(PTRAIL_PUSH(&cpu->trace->progress, progress));
}

static uint64_t here(const struct cpu *cpu) {
    return cpu->program[cpu->next].address;
}

static void add_outcome(struct cpu *cpu, bool taken) {
    cpu->bits = cpu->bits << 1 | taken;
    cpu->decided_instructions = cpu->trace->truth.addresses.count;
    /* Timing packets cut TNTs short. */
    if (cpu->bits >> (cpu->style.long_tnts ? 47 : 6) || (cpu->style.has_timing && one_in(cpu, 4)))
        flush(cpu);
}

static void go_anywhere(struct cpu *cpu, enum pt_packet_type type, bool may_defer) {
    cpu->next = random_below(cpu->seed, PROGRAM_LENGTH);
    if (may_defer && cpu->bits > 1 && cpu->deferred_count < MOST_DEFERRED) {
        cpu->deferred[cpu->deferred_count++] = here(cpu);
        return;
    }
    flush(cpu);
    write_address(cpu, type, here(cpu));
}

static void write_tsc(struct cpu *cpu) {
    cpu->tsc += TSC_PER_MTC;
    write_packet(cpu, (struct pt_packet){ppt_tsc, .payload.tsc = {cpu->tsc}});
    write_packet(cpu,
                 (struct pt_packet){ppt_tma, .payload.tma = {(uint16_t)(cpu->tsc / TSC_PER_MTC)}});
}

static void write_header(struct cpu *cpu) {
    flush(cpu);
    cpu->depth = 0;
    cpu->last_psb = cpu->trace->packets.bytes.count;
    write_packet(cpu, (struct pt_packet){ppt_psb});
    if (cpu->style.has_timing)
        write_tsc(cpu);
    write_packet(cpu, (struct pt_packet){ppt_cbr, .payload.cbr = {30}});
    encode_mode(&cpu->trace->packets, 64);
    encode_address(&cpu->trace->packets, ppt_fup, here(cpu), 0);
    write_packet(cpu, (struct pt_packet){ppt_psbend});
}

static void leave_and_enter(struct cpu *cpu) {
    flush(cpu);
    write_address(cpu, ppt_tip_pgd, 0);
    if (cpu->style.has_timing && one_in(cpu, 2))
        write_tsc(cpu);
    encode_mode(&cpu->trace->packets, 64);
    go_anywhere(cpu, ppt_tip_pge, false);
}

static void push_return(struct cpu *cpu) {
    cpu->returns[cpu->top++ % RETURN_STACK] = cpu->next;
    cpu->depth += cpu->depth < RETURN_STACK;
}

static void run_instruction(struct cpu *cpu) {
    const struct instruction *instruction = &cpu->program[cpu->next++];
    address_list_add(&cpu->trace->truth, instruction->address);
    bool taken = one_in(cpu, 2), defers = cpu->style.defers_targets;
    switch (instruction->branch) {
    case PTRAIL_BRANCH_CONDITIONAL:
        add_outcome(cpu, taken);
        cpu->next = taken ? instruction->target : cpu->next;
        break;
    case PTRAIL_BRANCH_CALL:
        if (instruction->target != cpu->next)
            push_return(cpu);
        cpu->next = instruction->target;
        break;
    case PTRAIL_BRANCH_JUMP:
        cpu->next = instruction->target;
        break;
    case PTRAIL_BRANCH_INDIRECT_CALL:
        push_return(cpu);
        go_anywhere(cpu, ppt_tip, defers);
        break;
    case PTRAIL_BRANCH_INDIRECT_JUMP:
        go_anywhere(cpu, ppt_tip, defers);
        break;
    case PTRAIL_BRANCH_RETURN:
        if (!cpu->depth || !cpu->style.compresses_returns) {
            go_anywhere(cpu, ppt_tip, false);
            break;
        }
        cpu->depth--;
        cpu->next = cpu->returns[--cpu->top % RETURN_STACK];
        add_outcome(cpu, true);
        break;
    case PTRAIL_BRANCH_FAR_CALL:
        if (taken)
            leave_and_enter(cpu);
        else
            go_anywhere(cpu, ppt_tip, false);
        break;
    default:
        break;
    }
}

static void interrupt(struct cpu *cpu) {
    flush(cpu);
    write_address(cpu, ppt_fup, here(cpu));
    if (one_in(cpu, 2))
        leave_and_enter(cpu);
    else
        go_anywhere(cpu, ppt_tip, false);
}

static void rare_event(struct cpu *cpu, bool follows_packet) {
    flush(cpu);
    if (follows_packet) {
        write_packet(cpu, (struct pt_packet){ppt_ovf});
        cpu->depth = cpu->trace->packets.last_address = 0;
        cpu->next = random_below(cpu->seed, PROGRAM_LENGTH);
        encode_address(&cpu->trace->packets, ppt_fup, here(cpu), 0);
        return;
    }
    bool aborts = one_in(cpu, 2);
    encode_transaction(&cpu->trace->packets, !aborts, aborts);
    write_address(cpu, ppt_fup, here(cpu));
    if (aborts)
        go_anywhere(cpu, ppt_tip, false);
}

struct random_style random_style(uint64_t *seed) {
    uint64_t choices = random_below(seed, UINT32_MAX);
    return (struct random_style){.instructions = 1 + random_below(seed, 20000),
                                 .psb_bytes = (size_t)64 << random_below(seed, 8),
                                 .compresses_returns = choices & 3,
                                 .defers_targets = choices & 4,
                                 .long_tnts = (choices & 24) == 0,
                                 .pads = choices & 32,
                                 .has_timing = choices & 64,
                                 .has_rare_events = (choices & 384) == 0};
}

struct random_trace random_trace_make(uint64_t *seed, struct random_style style) {
    struct random_trace trace = {0};
    struct cpu cpu = {seed, style, &trace, .bits = 1, .tsc = 1000000};
    write_program(&cpu);
    write_header(&cpu);
    while (trace.truth.addresses.count < style.instructions) {
        bool is_conditional = cpu.program[cpu.next].branch == PTRAIL_BRANCH_CONDITIONAL;
        run_instruction(&cpu);
        if (style.has_rare_events && one_in(&cpu, 500))
            rare_event(&cpu, is_conditional);
        else if (one_in(&cpu, 300))
            interrupt(&cpu);
        else if (trace.packets.bytes.count - cpu.last_psb >= style.psb_bytes && one_in(&cpu, 3))
            write_header(&cpu);
    }
    flush(&cpu);
    write_address(&cpu, ppt_fup, here(&cpu));
    write_address(&cpu, ppt_tip_pgd, 0);
    return trace;
}

void random_trace_deinit(struct random_trace *trace) {
    free(trace->code.bytes.items);
    free(trace->packets.bytes.items);
    free(trace->truth.addresses.items);
    free(trace->progress.items);
}

struct ptrail_recording *random_trace_recording(const struct random_trace *trace, size_t size) {
    struct ptrail_builder builder;
    struct ptrail_data *code, *packets;
    struct ptrail_recorded_thread *thread;
    struct ptrail_recording *recording;
    size_t process;
    assert_ok(ptrail_data_copy(trace->code.bytes.items, trace->code.bytes.count, &code));
    assert_ok(ptrail_data_copy(trace->packets.bytes.items, size, &packets));
    assert_ok(ptrail_builder_init(&builder));
    builder.recording->clock = (struct ptrail_clock){.has_conversion = true,
                                                     .time_mult = 1,
                                                     .tsc_ctc_numerator = TSC_PER_MTC,
                                                     .tsc_ctc_denominator = 1,
                                                     .nominal_ratio = 20};
    assert_ok(ptrail_builder_add_process(&builder, 1, NULL, &process));
    assert_ok(add_sample_code(&builder, process, "code", code, RANDOM_CODE_ADDRESS, 0));
    assert_ok(ptrail_builder_add_thread(&builder, process, 1, NULL, packets, &thread));
    assert_ok(ptrail_builder_finish(&builder, &recording));
    ptrail_builder_deinit(&builder);
    ptrail_data_release(code);
    ptrail_data_release(packets);
    return recording;
}

void address_list_add(struct address_list *list, uint64_t address) {
    if (!PTRAIL_PUSH(&list->addresses, address))
        check_abandon("address list", "out of memory", __FILE__, __LINE__);
}
