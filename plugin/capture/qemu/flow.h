/* Turning the blocks that one thread enters into the packets that a CPU would write for them.
 *
 * A block's branch is written when the next block begins, as only then is its outcome known. As
 * with user-mode tracing on hardware, tracing is off during system calls, signals and stops. */
#ifndef PTRAIL_CAPTURE_QEMU_FLOW_H
#define PTRAIL_CAPTURE_QEMU_FLOW_H

#include "capture/qemu/block.h"
#include "capture/qemu/channel.h"
#include "capture/qemu/packets.h"

enum { RETURN_STACK_SIZE = 64 };

struct flow {
    const struct block *block; /* the one that is running, or `stand_in` */
    uint64_t instructions;     /* about how many have run since the last PSB */
    uint32_t epoch;            /* of the code at the last PSB */
    struct packets packets;
    uint64_t next_psb;

    /* A ring of return addresses, of which a decoder is sure to know the newest `known_returns`. */
    unsigned return_count, known_returns;
    uint64_t returns[RETURN_STACK_SIZE];

    struct block stand_in;
    bool left_by_instruction; /* a system call or an int3 turned tracing off */
    struct ptrail_channel_slot *slot;
    struct ptrail_channel_ring ring;
    /* A thread that is not traced writes here, which spares the others a test in every block. */
    uint64_t unread_head;
    uint8_t unread_byte;
};

void flow_init(struct flow *flow, struct ptrail_channel_slot *slot);
void flow_deinit(struct flow *flow);

void flow_enter_slowly(struct flow *flow, const struct block *block);

static inline void flow_enter(struct flow *flow, const struct block *block) {
    const struct block *previous = flow->block;
    uint64_t bits = previous->exit;
    uint64_t tnt = flow->packets.tnt << bits | (bits & (block->start != previous->end));
    flow->instructions += block->count;
    if (bits > EXIT_CONDITIONAL || tnt >= FULL_TNT || block->epoch > flow->epoch) {
        flow_enter_slowly(flow, block);
        return;
    }
    flow->packets.tnt = tnt;
    flow->block = block;
}

/* An exception has ended the block, perhaps in its middle, with the program counter at `pc`. */
void flow_catch_exception(struct flow *flow, uint64_t pc);
/* Turns tracing off, if it is on, before the instruction at `pc`. */
void flow_interrupt(struct flow *flow, uint64_t pc);

#endif
