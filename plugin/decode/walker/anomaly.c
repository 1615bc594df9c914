/* Between two uses of the trace the code alone decides the way, so an address that comes twice
 * there will come for ever. A real spin is no such case: the event that ends it is met on the first
 * round. Nothing is remembered per instruction; the rare check walks the packetless code again. */
#include "decode/walker/walker.h"

static uint64_t silent_successor(const struct ptrail_block *block) {
    return block->branch == PTRAIL_BRANCH_NONE ? ptrail_block_end(block) : block->target;
}

/* The length of the loop through `address`, if it has one of at most `longest` instructions. */
static uint64_t loop_length(struct ptrail_walker *walker, uint64_t address, uint64_t longest) {
    uint64_t length = 0;
    for (uint64_t next = address; length <= longest;) {
        const struct ptrail_block *block = ptrail_walker_block(walker, next);
        if (!block || block->branch >= PTRAIL_BRANCH_CONDITIONAL)
            return 0;
        unsigned index = length ? ptrail_block_find(block, address) : block->count;
        length += index;
        if (index < block->count)
            return length <= longest ? length : 0;
        next = silent_successor(block);
    }
    return 0;
}

static uint64_t silent_address(struct ptrail_walker *walker, uint64_t index) {
    const struct ptrail_block *block =
        ptrail_walker_block(walker, walker->packetless.start_address);
    for (; block && index >= block->count;
         block = ptrail_walker_block(walker, silent_successor(block)))
        index -= block->count;
    return block ? ptrail_block_instruction(block, (unsigned)index) : 0;
}

/* The length of the loop, if the first `seen` instructions of the packetless code end with two
 * rounds. */
static uint64_t repeated_loop(struct ptrail_walker *walker, uint64_t newest, uint64_t seen) {
    uint64_t length = loop_length(walker, newest, seen / 2);
    return length && silent_address(walker, seen - 2 * length) ==
                         silent_address(walker, seen - length)
               ? length
               : 0;
}

bool ptrail_anomaly_check(struct ptrail_walker *walker, const struct ptrail_block *block,
                          unsigned count) {
    struct ptrail_packetless *packetless = &walker->packetless;
    uint64_t give_up = walker->stream->thresholds.give_up;
    uint64_t first = packetless->length + packetless->head_start, end = first + count;
    for (; packetless->next_check < PTRAIL_MIN(end, give_up); packetless->next_check *= 2) {
        unsigned index = (unsigned)(packetless->next_check - first);
        uint64_t length = repeated_loop(walker, ptrail_block_instruction(block, index),
                                        packetless->length + index + 1);
        if (length) {
            ptrail_emit_block(walker, block, index + 1);
            ptrail_emit_last_error(walker, PTRAIL_PROBLEM_ENDLESS_LOOP, length);
            return true;
        }
    }
    if (give_up < end) {
        ptrail_emit_block(walker, block, (unsigned)(give_up - PTRAIL_MIN(first, give_up)) + 1);
        ptrail_emit_last_error(walker, PTRAIL_PROBLEM_ENDLESS_TRACE, 0);
    }
    return walker->is_over;
}
