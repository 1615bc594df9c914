#include "decode/walker/loops.h"

#include "decode/walker/recovery.h"

enum {
    /* An event is taken to lie in no loop if a round would be longer than this. */
    LONGEST_ROUND = 4096,
    /* A chunk lists no more than this of counted rounds. That holds a stack overflow of 64 MiB. */
    MOST_REPEATED_BLOCKS = 1 << 23,
};

/* One round of a loop that uses no trace. */
struct round {
    uint64_t instructions; /* 0 if there is no loop */
    uint64_t blocks, backward_branches;
    bool makes_call;
};

static bool branches_backwards(const struct ptrail_block *block) {
    return block->branch != PTRAIL_BRANCH_NONE && block->target <= ptrail_block_last(block);
}

/* The round from `address` back to it, if it has at most `longest` instructions. */
static struct round find_round(struct ptrail_walker *walker, uint64_t address, uint64_t longest) {
    struct round round = {0};
    for (uint64_t next = address; round.instructions <= longest;) {
        const struct ptrail_block *block = ptrail_walker_block(walker, next);
        if (!block || block->branch >= PTRAIL_BRANCH_CONDITIONAL)
            break;
        unsigned index = round.blocks++ ? ptrail_block_find(block, address) : block->count;
        round.instructions += index;
        if (index < block->count)
            return round.instructions <= longest ? round : (struct round){0};
        round.backward_branches += branches_backwards(block);
        round.makes_call |= ptrail_block_stacks_return(block);
        next = ptrail_block_successor(block);
    }
    return (struct round){0};
}

static uint64_t packetless_address(struct ptrail_walker *walker, uint64_t index) {
    const struct ptrail_block *block =
        ptrail_walker_block(walker, walker->packetless.start_address);
    for (; block && index >= block->count;
         block = ptrail_walker_block(walker, ptrail_block_successor(block)))
        index -= block->count;
    return block ? ptrail_block_instruction(block, (unsigned)index) : 0;
}

/* The length of the loop, if the first `seen` instructions of the packetless code end with two
 * rounds. */
static uint64_t repeated_loop(struct ptrail_walker *walker, uint64_t newest, uint64_t seen) {
    uint64_t length = find_round(walker, newest, seen / 2).instructions;
    return length && packetless_address(walker, seen - 2 * length) ==
                         packetless_address(walker, seen - length)
               ? length
               : 0;
}

/* As in LLDB, this ends the PSB block. In a kernel it only shows that the code was patched. */
static void give_up(struct ptrail_walker *walker, unsigned code, uint64_t value) {
    if (walker->stream->recording->kernel_code == PTRAIL_KERNEL_CODE_ON_DISK &&
        ptrail_is_kernel_address(walker->flow.address))
        ptrail_recovery_fail(walker, pte_bad_query, walker->flow.address);
    else
        ptrail_emit_last_error(walker, code, value);
}

/* Gives false if the next `count` instructions without a use of the trace are too many. */
static bool may_go_on(struct ptrail_walker *walker, const struct ptrail_block *block,
                      unsigned count) {
    struct ptrail_packetless *packetless = &walker->packetless;
    uint64_t limit = walker->stream->thresholds.give_up;
    uint64_t first = packetless->length + packetless->head_start, end = first + count;
    for (; packetless->next_check < PTRAIL_MIN(end, limit); packetless->next_check *= 2) {
        unsigned index = (unsigned)(packetless->next_check - first);
        uint64_t length = repeated_loop(walker, ptrail_block_instruction(block, index),
                                        packetless->length + index + 1);
        if (length) {
            ptrail_emit_block(walker, block, index + 1);
            give_up(walker, PTRAIL_PROBLEM_ENDLESS_LOOP, length);
            return false;
        }
    }
    if (!count || end <= limit)
        return !walker->is_over;
    ptrail_emit_block(walker, block, (unsigned)(limit - PTRAIL_MIN(first, limit)) + 1);
    give_up(walker, PTRAIL_PROBLEM_ENDLESS_TRACE, 0);
    return false;
}

static void add_packetless(struct ptrail_walker *walker, const struct ptrail_block *block,
                           unsigned count) {
    ptrail_emit_block(walker, block, count);
    walker->packetless.length += count;
    walker->flow.address = ptrail_block_instruction(block, count);
    if (count < block->count)
        return;
    if (ptrail_block_stacks_return(block))
        ptrail_return_stack_push(&walker->flow.returns, ptrail_block_end(block));
    walker->packetless.backward_branches += branches_backwards(block);
    walker->flow.address = ptrail_block_successor(block);
}

bool ptrail_walk_packetless(struct ptrail_walker *walker, const struct ptrail_block *block,
                            unsigned count) {
    if (!may_go_on(walker, block, count))
        return false;
    add_packetless(walker, block, count);
    return !walker->is_over;
}

bool ptrail_walk_decided(struct ptrail_walker *walker, const struct ptrail_block *block) {
    if (!may_go_on(walker, block, block->count - 1U))
        return false;
    ptrail_emit_block(walker, block, block->count);
    if (ptrail_block_stacks_return(block))
        ptrail_return_stack_push(&walker->flow.returns, ptrail_block_end(block));
    if (block->branch == PTRAIL_BRANCH_FAR_CALL || block->role == PTRAIL_ROLE_ENTERS_GUEST)
        ptrail_recovery_expect(walker, ptrail_block_end(block));
    return !walker->is_over;
}

/* The rounds share their blocks, so only the last one ends in a part of a block. */
static void add_rounds(struct ptrail_walker *walker, uint64_t instructions) {
    while (instructions && !walker->is_over) {
        const struct ptrail_block *block = ptrail_walker_block(walker, walker->flow.address);
        if (!block)
            return;
        unsigned count = (unsigned)PTRAIL_MIN(block->count, instructions);
        add_packetless(walker, block, count);
        instructions -= count;
    }
}

void ptrail_loop_finish(struct ptrail_walker *walker, const struct ptrail_token *event) {
    uint64_t seen = walker->packetless.backward_branches;
    if (event->has_loop_count && event->loop_count == seen)
        return;
    struct round round = find_round(walker, event->at, LONGEST_ROUND);
    if (!round.backward_branches)
        return;
    uint64_t further = event->loop_count - seen, rounds = further / round.backward_branches;
    bool is_counted =
        event->has_loop_count && event->loop_count > seen && !(further % round.backward_branches);
    if (is_counted && rounds <= (MOST_REPEATED_BLOCKS - walker->repeated_blocks) / round.blocks) {
        walker->repeated_blocks += rounds * round.blocks;
        add_rounds(walker, rounds * round.instructions);
        return;
    }
    /* Too many to list. If the event came at the loop's head, none of it is listed yet. */
    if (is_counted)
        add_rounds(walker, round.instructions);
    ptrail_emit_mark(walker, PTRAIL_MARK_UNCOUNTED_LOOP, round.makes_call, round.instructions);
}
