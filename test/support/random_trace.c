#include "support/random_trace.h"

#include "decode/path.h"
#include "recording/builder.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

enum { PROGRAM_LENGTH = 600, RETURN_STACK = 64, MOST_DEFERRED = 5, TSC_PER_MTC = 100 };

struct instruction {
    uint64_t address;
    enum ptrail_branch branch;
    size_t target;
};

struct machine {
    uint64_t *seed;
    struct random_style style;
    struct random_trace *trace;
    struct instruction program[PROGRAM_LENGTH + 1];
    size_t next, last_psb;
    uint64_t bits, tsc;
    size_t returns[RETURN_STACK], top, depth;
    uint64_t deferred[MOST_DEFERRED];
    size_t deferred_count;
};

static bool one_in(struct machine *machine, uint64_t odds) {
    return !random_below(machine->seed, odds);
}

/* A `.` stands for any byte, and the byte after `s` for a SIB. */
static void write_plain_instruction(struct machine *machine) {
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
    const char *form = forms[random_below(machine->seed, PTRAIL_COUNT_OF(forms))];
    for (const char *next = form; *next; next++) {
        uint8_t byte = *next == '.' || *next == 's' ? (uint8_t)random_below(machine->seed, 256)
                                                    : (uint8_t)*next;
        encode_bytes(&machine->trace->code, &byte, 1);
        if (*next == 's' && (byte & 7) == 5 && !(next[-1] & 0xc0))
            encode_bytes(&machine->trace->code, "disp", 4);
    }
}

/* Direct jumps and calls go forwards, so every loop uses the trace. */
static void write_program(struct machine *machine) {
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
    struct encoder *code = &machine->trace->code;
    uint64_t plain_odds = 2 + random_below(machine->seed, one_in(machine, 8) ? 100 : 6);
    for (size_t i = 0; i < PROGRAM_LENGTH; i++) {
        struct instruction *instruction = &machine->program[i];
        *instruction = (struct instruction){RANDOM_CODE_ADDRESS + code->bytes.count};
        bool is_last = i + 1 == PROGRAM_LENGTH;
        if (!is_last && !one_in(machine, plain_odds)) {
            write_plain_instruction(machine);
            continue;
        }
        size_t kind = is_last ? 0 : random_below(machine->seed, PTRAIL_COUNT_OF(branches));
        instruction->branch = branches[kind].branch;
        size_t first = instruction->branch == PTRAIL_BRANCH_CONDITIONAL || is_last ? 0 : i + 1;
        instruction->target = first + random_below(machine->seed, PROGRAM_LENGTH - first);
        encode_bytes(code, branches[kind].bytes, strlen(branches[kind].bytes));
    }
    for (const struct instruction *each = machine->program; each[1].address; each++) {
        uint32_t distance = (uint32_t)(machine->program[each->target].address - each[1].address);
        if (each->branch != PTRAIL_BRANCH_NONE && each->branch <= PTRAIL_BRANCH_CONDITIONAL)
            memcpy(code->bytes.items + (each[1].address - RANDOM_CODE_ADDRESS) - sizeof distance,
                   &distance, sizeof distance);
    }
}

static void write_packet(struct machine *machine, struct pt_packet packet) {
    encode_packet(&machine->trace->packets, packet);
}

static void write_filler(struct machine *machine) {
    while (machine->style.pads && one_in(machine, 3))
        write_packet(machine, (struct pt_packet){ppt_pad});
    if (!machine->style.has_timing)
        return;
    if (one_in(machine, 5)) {
        machine->tsc += TSC_PER_MTC;
        write_packet(machine, (struct pt_packet){
                                  ppt_mtc, .payload.mtc = {(uint8_t)(machine->tsc / TSC_PER_MTC)}});
    }
    if (one_in(machine, 2))
        write_packet(machine, (struct pt_packet){
                                  ppt_cyc, .payload.cyc = {random_below(
                                               machine->seed, one_in(machine, 9) ? 9000 : 30)}});
}

static void write_address(struct machine *machine, enum pt_packet_type type, uint64_t address) {
    write_filler(machine);
    encode_address(&machine->trace->packets, type, address,
                   one_in(machine, 4) ? (unsigned)random_below(machine->seed, 9) : 0);
}

static void flush(struct machine *machine) {
    if (machine->bits > 1) {
        write_filler(machine);
        encode_outcomes(&machine->trace->packets, machine->bits, machine->style.long_tnts);
    }
    machine->bits = 1;
    for (size_t i = 0; i < machine->deferred_count; i++)
        write_address(machine, ppt_tip, machine->deferred[i]);
    machine->deferred_count = 0;
}

static uint64_t here(const struct machine *machine) {
    return machine->program[machine->next].address;
}

static void add_outcome(struct machine *machine, bool taken) {
    machine->bits = machine->bits << 1 | taken;
    /* Timing packets cut TNTs short. */
    if (machine->bits >> (machine->style.long_tnts ? 47 : 6) ||
        (machine->style.has_timing && one_in(machine, 4)))
        flush(machine);
}

static void go_anywhere(struct machine *machine, enum pt_packet_type type, bool may_defer) {
    machine->next = random_below(machine->seed, PROGRAM_LENGTH);
    if (may_defer && machine->bits > 1 && machine->deferred_count < MOST_DEFERRED) {
        machine->deferred[machine->deferred_count++] = here(machine);
        return;
    }
    flush(machine);
    write_address(machine, type, here(machine));
}

static void write_tsc(struct machine *machine) {
    machine->tsc += TSC_PER_MTC;
    write_packet(machine, (struct pt_packet){ppt_tsc, .payload.tsc = {machine->tsc}});
    write_packet(machine, (struct pt_packet){
                              ppt_tma, .payload.tma = {(uint16_t)(machine->tsc / TSC_PER_MTC)}});
}

static void write_header(struct machine *machine) {
    flush(machine);
    machine->depth = 0;
    machine->last_psb = machine->trace->packets.bytes.count;
    write_packet(machine, (struct pt_packet){ppt_psb});
    if (machine->style.has_timing)
        write_tsc(machine);
    write_packet(machine, (struct pt_packet){ppt_cbr, .payload.cbr = {30}});
    encode_mode(&machine->trace->packets, 64);
    encode_address(&machine->trace->packets, ppt_fup, here(machine), 0);
    write_packet(machine, (struct pt_packet){ppt_psbend});
}

static void leave_and_enter(struct machine *machine) {
    flush(machine);
    write_address(machine, ppt_tip_pgd, 0);
    if (machine->style.has_timing && one_in(machine, 2))
        write_tsc(machine);
    encode_mode(&machine->trace->packets, 64);
    go_anywhere(machine, ppt_tip_pge, false);
}

static void push_return(struct machine *machine) {
    machine->returns[machine->top++ % RETURN_STACK] = machine->next;
    machine->depth += machine->depth < RETURN_STACK;
}

static void run_instruction(struct machine *machine) {
    const struct instruction *instruction = &machine->program[machine->next++];
    address_list_add(&machine->trace->truth, instruction->address);
    bool taken = one_in(machine, 2), defers = machine->style.defers_targets;
    switch (instruction->branch) {
    case PTRAIL_BRANCH_CONDITIONAL:
        add_outcome(machine, taken);
        machine->next = taken ? instruction->target : machine->next;
        break;
    case PTRAIL_BRANCH_CALL:
        if (instruction->target != machine->next)
            push_return(machine);
        machine->next = instruction->target;
        break;
    case PTRAIL_BRANCH_JUMP:
        machine->next = instruction->target;
        break;
    case PTRAIL_BRANCH_INDIRECT_CALL:
        push_return(machine);
        go_anywhere(machine, ppt_tip, defers);
        break;
    case PTRAIL_BRANCH_INDIRECT_JUMP:
        go_anywhere(machine, ppt_tip, defers);
        break;
    case PTRAIL_BRANCH_RETURN:
        if (!machine->depth || !machine->style.compresses_returns) {
            go_anywhere(machine, ppt_tip, false);
            break;
        }
        machine->depth--;
        machine->next = machine->returns[--machine->top % RETURN_STACK];
        add_outcome(machine, true);
        break;
    case PTRAIL_BRANCH_FAR_CALL:
        if (taken)
            leave_and_enter(machine);
        else
            go_anywhere(machine, ppt_tip, false);
        break;
    default:
        break;
    }
}

static void interrupt(struct machine *machine) {
    flush(machine);
    write_address(machine, ppt_fup, here(machine));
    if (one_in(machine, 2))
        leave_and_enter(machine);
    else
        go_anywhere(machine, ppt_tip, false);
}

static void rare_event(struct machine *machine, bool follows_packet) {
    flush(machine);
    if (follows_packet) {
        write_packet(machine, (struct pt_packet){ppt_ovf});
        machine->depth = machine->trace->packets.last_address = 0;
        machine->next = random_below(machine->seed, PROGRAM_LENGTH);
        encode_address(&machine->trace->packets, ppt_fup, here(machine), 0);
        return;
    }
    bool aborts = one_in(machine, 2);
    encode_transaction(&machine->trace->packets, !aborts, aborts);
    write_address(machine, ppt_fup, here(machine));
    if (aborts)
        go_anywhere(machine, ppt_tip, false);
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
    struct machine machine = {seed, style, &trace, .bits = 1, .tsc = 1000000};
    write_program(&machine);
    write_header(&machine);
    while (trace.truth.addresses.count < style.instructions) {
        bool is_conditional = machine.program[machine.next].branch == PTRAIL_BRANCH_CONDITIONAL;
        run_instruction(&machine);
        if (style.has_rare_events && one_in(&machine, 500))
            rare_event(&machine, is_conditional);
        else if (one_in(&machine, 300))
            interrupt(&machine);
        else if (trace.packets.bytes.count - machine.last_psb >= style.psb_bytes &&
                 one_in(&machine, 3))
            write_header(&machine);
    }
    flush(&machine);
    write_address(&machine, ppt_fup, here(&machine));
    write_address(&machine, ppt_tip_pgd, 0);
    return trace;
}

void random_trace_deinit(struct random_trace *trace) {
    free(trace->code.bytes.items);
    free(trace->packets.bytes.items);
    free(trace->truth.addresses.items);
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
    assert_ok(ptrail_builder_add_code(&builder, process, "code", code, RANDOM_CODE_ADDRESS, 0));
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
