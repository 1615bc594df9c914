/* Usage: rewrite-trace RECORDING FOLDER PSB-BYTES plain|cycles|events
 * Writes the first thread's instructions again as a bundle, with the packets of a CPU that is set
 * up another way. `cycles` adds MTC and CYC packets. `events` puts a transaction or an overflow
 * into every PSB block. */
#include "recording/bundle/save.h"
#include "support/check.h"
#include "support/encoder.h"
#include "trace/trace.h"
#include "trace/window.h"

#include <stdlib.h>
#include <string.h>

/* An instruction takes one cycle, and a cycle one TSC tick. */
enum { RETURN_STACK = 64, TSC_PER_MTC = 800, CORE_RATIO = 20 };

struct cpu {
    struct encoder packets;
    size_t psb_bytes, last_psb, psb_count;
    bool has_cycles, has_events, owes_event;
    uint64_t bits, tsc, last_cyc, last_mtc;
    uint64_t returns[RETURN_STACK];
    size_t top, depth;
};

static void write_time(struct cpu *cpu) {
    if (!cpu->has_cycles)
        return;
    encode_packet(&cpu->packets,
                  (struct pt_packet){ppt_cyc, .payload.cyc = {cpu->tsc - cpu->last_cyc}});
    cpu->last_cyc = cpu->tsc;
}

static void flush(struct cpu *cpu) {
    if (cpu->bits == 1)
        return;
    write_time(cpu);
    encode_outcomes(&cpu->packets, cpu->bits, false);
    cpu->bits = 1;
}

static void write_outcome(struct cpu *cpu, bool taken) {
    cpu->bits = cpu->bits << 1 | taken;
    if (cpu->bits >> 6)
        flush(cpu);
}

static void write_address(struct cpu *cpu, enum pt_packet_type type, uint64_t address) {
    flush(cpu);
    write_time(cpu);
    encode_address(&cpu->packets, type, address, 0);
}

static void write_header(struct cpu *cpu, uint64_t address) {
    flush(cpu);
    cpu->last_psb = cpu->packets.bytes.count;
    cpu->psb_count++;
    cpu->owes_event = cpu->has_events;
    cpu->depth = 0;
    encode_packet(&cpu->packets, (struct pt_packet){ppt_psb});
    if (cpu->has_cycles) {
        struct pt_packet_tma tma = {
            (uint16_t)(cpu->tsc / TSC_PER_MTC * 8 + cpu->tsc % TSC_PER_MTC / 100),
            (uint16_t)(cpu->tsc % 100)};
        encode_packet(&cpu->packets, (struct pt_packet){ppt_tsc, .payload.tsc = {cpu->tsc}});
        encode_packet(&cpu->packets, (struct pt_packet){ppt_tma, .payload.tma = tma});
        encode_packet(&cpu->packets, (struct pt_packet){ppt_cbr, .payload.cbr = {CORE_RATIO}});
    }
    encode_mode(&cpu->packets, 64);
    encode_address(&cpu->packets, ppt_fup, address, 0);
    encode_packet(&cpu->packets, (struct pt_packet){ppt_psbend});
}

static void write_event(struct cpu *cpu, uint64_t address) {
    flush(cpu);
    cpu->owes_event = false;
    if (cpu->psb_count % 2) {
        encode_packet(&cpu->packets, (struct pt_packet){ppt_ovf});
        cpu->depth = cpu->packets.last_address = 0;
    } else {
        encode_transaction(&cpu->packets, true, false);
        encode_address(&cpu->packets, ppt_fup, address, 0);
        encode_transaction(&cpu->packets, false, false);
    }
    encode_address(&cpu->packets, ppt_fup, address, 0);
}

static void write_return(struct cpu *cpu, uint64_t target) {
    bool is_stacked = cpu->depth && cpu->returns[--cpu->top % RETURN_STACK] == target;
    cpu->depth -= cpu->depth > 0;
    if (is_stacked)
        write_outcome(cpu, true);
    else
        write_address(cpu, ppt_tip, target);
}

/* Where the code does not lead to `next`, an interrupt did. */
static void write_branch(struct cpu *cpu, const struct ptrail_block *block, uint64_t next) {
    if (ptrail_block_stacks_return(block)) {
        cpu->returns[cpu->top++ % RETURN_STACK] = ptrail_block_end(block);
        cpu->depth += cpu->depth < RETURN_STACK;
    }
    uint64_t reached = next;
    if (block->branch < PTRAIL_BRANCH_CONDITIONAL) {
        reached = ptrail_block_successor(block);
    } else if (block->branch == PTRAIL_BRANCH_CONDITIONAL) {
        write_outcome(cpu, next == block->target);
        reached = next == block->target ? next : ptrail_block_end(block);
    } else if (block->branch == PTRAIL_BRANCH_RETURN) {
        write_return(cpu, next);
    } else if (block->branch < PTRAIL_BRANCH_FAR_CALL) {
        write_address(cpu, ppt_tip, next);
    } else {
        write_address(cpu, ppt_tip_pgd, 0);
        write_address(cpu, ppt_tip_pge, next);
    }
    if (reached != next) {
        write_address(cpu, ppt_fup, reached);
        write_address(cpu, ppt_tip, next);
    }
}

static void write_block(struct cpu *cpu, const struct ptrail_block *block, uint64_t next) {
    cpu->tsc += block->count;
    write_branch(cpu, block, next);
    if (cpu->has_cycles && cpu->tsc / TSC_PER_MTC != cpu->last_mtc) {
        cpu->last_mtc = cpu->tsc / TSC_PER_MTC;
        flush(cpu);
        write_time(cpu);
        encode_packet(&cpu->packets,
                      (struct pt_packet){ppt_mtc, .payload.mtc = {(uint8_t)cpu->last_mtc}});
    }
    size_t written = cpu->packets.bytes.count - cpu->last_psb;
    if (written >= cpu->psb_bytes)
        write_header(cpu, next);
    else if (cpu->owes_event && written >= cpu->psb_bytes / 2 &&
             block->branch == PTRAIL_BRANCH_CONDITIONAL)
        write_event(cpu, next);
}

static void write_thread(struct cpu *cpu, struct ptrail_thread *thread) {
    struct ptrail_window *window;
    const struct ptrail_block *previous = NULL;
    assert_ok(ptrail_window_create(thread, false, &window));
    for (size_t index = 0; index < ptrail_window_count(window); index++) {
        assert_ok(ptrail_window_load(window, index));
        for (size_t i = 0; i < window->block_count; previous = window->blocks[i++])
            if (previous)
                write_block(cpu, previous, window->blocks[i]->address);
            else
                write_header(cpu, window->blocks[i]->address);
    }
    flush(cpu);
    ptrail_window_destroy(window);
}

int main(int argc, char **argv) {
    if (argc != 5)
        check_abandon("usage", "rewrite-trace RECORDING FOLDER PSB-BYTES plain|cycles|events",
                      __FILE__, __LINE__);
    struct ptrail_trace *trace;
    assert_ok(ptrail_trace_open(argv[1], NULL, &trace));
    struct ptrail_recording *recording = ptrail_trace_recording(trace);
    struct cpu cpu = {.psb_bytes = strtoul(argv[3], NULL, 10),
                      .has_cycles = !strcmp(argv[4], "cycles"),
                      .has_events = !strcmp(argv[4], "events"),
                      .bits = 1,
                      .tsc = TSC_PER_MTC,
                      .last_cyc = TSC_PER_MTC,
                      .last_mtc = 1};
    /* The new packets have no times that could tell versions of code apart. */
    assert_int_equal(recording->processes.items[0].epochs.count, 1);
    write_thread(&cpu, ptrail_trace_thread(trace, 0));

    struct ptrail_buffer *buffer = &recording->threads.items[0].buffer;
    ptrail_data_release(buffer->data);
    assert_ok(ptrail_data_adopt(cpu.packets.bytes.items, cpu.packets.bytes.count, &buffer->data));
    recording->hides_time = false;
    recording->clock = (struct ptrail_clock){true, 1, 0, 0, TSC_PER_MTC / 8, 1, 3, CORE_RATIO};
    assert_ok(ptrail_recording_save(recording, argv[2], NULL, NULL));
    ptrail_trace_release(trace);
    return 0;
}
