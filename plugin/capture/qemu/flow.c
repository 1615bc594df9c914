#include "capture/qemu/flow.h"

#include "capture/qemu/shared.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_uint_least64_t total_instructions;

static void stand_still(struct flow *flow, enum block_exit state, uint64_t pc) {
    flow->stand_in = (struct block){.start = pc, .exit = state};
    flow->block = &flow->stand_in;
}

void flow_deinit(struct flow *flow) {
    if (flow->ring.size)
        munmap(flow->packets.ring, flow->ring.size);
}

static void use_ring(struct flow *flow, struct ptrail_channel_ring ring) {
    flow_deinit(flow);
    flow->ring = ring;
    flow->next_psb = ring.size ? 0 : UINT64_MAX;
    if (ring.size)
        flow->packets =
            (struct packets){NO_TNT_BITS, shared_map_ring(&ring), ring.size - 1, &flow->slot->head};
    else
        flow->packets = (struct packets){NO_TNT_BITS, &flow->unread_byte, 0, &flow->unread_head};
}

void flow_init(struct flow *flow, struct ptrail_channel_slot *slot) {
    *flow = (struct flow){.slot = slot};
    use_ring(flow, (struct ptrail_channel_ring){0});
    stand_still(flow, EXIT_DISABLED, 0);
}

/* Once code has been replaced, only the time tells a decoder which code ran. */
static void put_time(struct flow *flow) {
    if (flow->ring.tsc || flow->epoch)
        packets_put_tsc(&flow->packets, shared_tsc());
}

static void disable_before(struct flow *flow, uint64_t pc) {
    put_time(flow);
    packets_put_ip(&flow->packets, PACKET_FUP, pc);
    packets_put_disable(&flow->packets);
    flow->left_by_instruction = false;
    stand_still(flow, EXIT_DISABLED, 0);
}

static bool needs_psb(const struct flow *flow, const struct block *block) {
    return *flow->packets.head >= flow->next_psb || block->epoch > flow->epoch;
}

static void put_psb(struct flow *flow, const struct block *block, bool is_enabled) {
    if (block->epoch > flow->epoch)
        flow->epoch = block->epoch;
    if (!flow->ring.size)
        return;
    flow->next_psb = *flow->packets.head + flow->ring.psb_interval;
    flow->known_returns = 0;
    packets_put_psb(&flow->packets);
    put_time(flow);
    packets_put_64_bit_mode(&flow->packets);
    if (is_enabled)
        packets_put_ip(&flow->packets, PACKET_FUP, block->start);
    packets_put_psb_end(&flow->packets);
}

static void enforce_instruction_limit(struct flow *flow, uint64_t pc) {
    uint64_t limit = shared_instruction_limit();
    if (limit && (total_instructions += flow->instructions) >= limit) {
        disable_before(flow, pc);
        _exit(EXIT_SUCCESS);
    }
    flow->instructions = 0;
}

/* The recorder starts and stops tracing only while it is off, so this is the place to notice. */
static void enable(struct flow *flow, const struct block *block) {
    if (flow->slot->ring.offset != flow->ring.offset)
        use_ring(flow, flow->slot->ring);
    if (needs_psb(flow, block))
        put_psb(flow, block, false);
    else
        put_time(flow);
    packets_put_64_bit_mode(&flow->packets);
    packets_put_ip(&flow->packets, PACKET_TIP_PGE, block->start);
}

static inline void put_bit(struct flow *flow, bool is_taken) {
    flow->packets.tnt = flow->packets.tnt << 1 | is_taken;
    if (flow->packets.tnt >= FULL_TNT)
        packets_flush_tnt(&flow->packets);
}

static inline void push_return(struct flow *flow, uint64_t address) {
    flow->returns[++flow->return_count % RETURN_STACK_SIZE] = address;
    flow->known_returns += flow->known_returns < RETURN_STACK_SIZE;
}

static inline uint64_t expected_return(const struct flow *flow) {
    return flow->returns[flow->return_count % RETURN_STACK_SIZE];
}

/* The manual has every return pop the stack, but libipt pops only for compressed ones. A CPU is
 * free not to compress, so relying on no older entry after a mismatch suits both. */
static inline void put_return(struct flow *flow, uint64_t target) {
    if (flow->known_returns && expected_return(flow) == target) {
        flow->known_returns--;
        put_bit(flow, true);
    } else {
        flow->known_returns = 0;
        packets_put_ip(&flow->packets, PACKET_TIP, target);
    }
    flow->return_count--;
}

/* The running block has completed, and `next` is where it led. */
static inline void put_branch(struct flow *flow, uint64_t next) {
    const struct block *block = flow->block;
    if (block->exit == EXIT_CONDITIONAL) {
        put_bit(flow, next != block->end);
    } else if (block->exit == EXIT_CALL) {
        push_return(flow, block->end);
    } else if (block->exit == EXIT_RETURN) {
        put_return(flow, next);
    } else if (block->exit == EXIT_INDIRECT_JUMP || block->exit == EXIT_INDIRECT_CALL) {
        if (block->exit == EXIT_INDIRECT_CALL)
            push_return(flow, block->end);
        packets_put_ip(&flow->packets, PACKET_TIP, next);
    }
}

static __attribute__((noinline)) void enter_with_event(struct flow *flow,
                                                       const struct block *block) {
    if (flow->block->exit == EXIT_PAUSED && flow->block->start != block->start)
        disable_before(flow, flow->block->start);
    if (flow->block->exit == EXIT_DISABLED)
        enable(flow, block);
    else if (needs_psb(flow, block))
        put_psb(flow, block, true);
    flow->block = block;
    enforce_instruction_limit(flow, block->start);
}

void flow_enter_slowly(struct flow *flow, const struct block *block) {
    put_branch(flow, block->start);
    if (flow->block->exit >= EXIT_PAUSED || needs_psb(flow, block))
        enter_with_event(flow, block);
    else
        flow->block = block;
}

/* A single step over a branch to itself ends where a fault in it would. */
static bool has_branched_to_itself(const struct flow *flow, uint64_t pc) {
    const struct block *block = flow->block;
    uint64_t target = block->exit == EXIT_RETURN ? expected_return(flow) : block->target;
    return block->count == 1 && target == pc;
}

void flow_catch_exception(struct flow *flow, uint64_t pc) {
    const struct block *block = flow->block;
    if (block->exit >= EXIT_PAUSED)
        return;
    if (block->exit == EXIT_TO_KERNEL && pc >= block->last) {
        put_time(flow);
        packets_put_disable(&flow->packets);
        flow->left_by_instruction = true;
        stand_still(flow, EXIT_DISABLED, 0);
        return;
    }
    if (pc < block->start || pc > block->last || has_branched_to_itself(flow, pc))
        put_branch(flow, pc);
    /* QEMU may yet go on from here unseen, as after a write to the code that is running. */
    stand_still(flow, EXIT_PAUSED, pc);
}

void flow_interrupt(struct flow *flow, uint64_t pc) {
    if (flow->block->exit == EXIT_DISABLED)
        return;
    put_branch(flow, pc);
    disable_before(flow, flow->block->exit == EXIT_PAUSED ? flow->block->start : pc);
}
