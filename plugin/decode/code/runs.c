#include "decode/code/runs.h"

#include <stdlib.h>

struct draft {
    struct ptrail_run_effect effect;
    uint64_t bits;
    bool has_target;
};

static bool measure(const struct ptrail_run_effect *effect, uint64_t address, int32_t *distance) {
    *distance = (int32_t)(address - effect->address);
    return ptrail_run_address(effect, *distance) == address;
}

static bool stack_return(struct ptrail_run_effect *effect, const struct ptrail_block *block) {
    if (effect->calls == PTRAIL_RUN_CALLS ||
        !measure(effect, ptrail_block_end(block), &effect->returns[effect->calls++]))
        return false;
    effect->deepest = PTRAIL_MAX(effect->deepest, effect->calls);
    return true;
}

static bool take_outcome(struct draft *draft) {
    draft->effect.used_bits++;
    return ptrail_take_bit(&draft->bits);
}

static bool follow_return(struct draft *draft) {
    struct ptrail_run_effect *effect = &draft->effect;
    if (draft->bits == PTRAIL_NO_BITS) {
        effect->exit = PTRAIL_RUN_RETURN_TO_TARGET;
        return draft->has_target;
    }
    if (!take_outcome(draft))
        return false;
    if (effect->calls)
        effect->next = effect->returns[--effect->calls];
    else
        effect->exit = PTRAIL_RUN_COMPRESSED_RETURN;
    return true;
}

/* Gives false if the block cannot be part of the run. */
static bool follow(struct draft *draft, const struct ptrail_block *block) {
    struct ptrail_run_effect *effect = &draft->effect;
    effect->instructions += block->count;
    effect->may_have_changed |= block->may_have_changed;
    if (ptrail_block_stacks_return(block) && !stack_return(effect, block))
        return false;
    switch (block->branch) {
    case PTRAIL_BRANCH_NONE:
    case PTRAIL_BRANCH_JUMP:
    case PTRAIL_BRANCH_CALL:
        return measure(effect, ptrail_block_successor(block), &effect->next);
    case PTRAIL_BRANCH_CONDITIONAL:
        if (draft->bits == PTRAIL_NO_BITS)
            return false;
        return measure(effect, take_outcome(draft) ? block->target : ptrail_block_end(block),
                       &effect->next);
    case PTRAIL_BRANCH_RETURN:
        return follow_return(draft);
    case PTRAIL_BRANCH_INDIRECT_JUMP:
    case PTRAIL_BRANCH_INDIRECT_CALL:
        effect->exit = PTRAIL_RUN_TO_TARGET;
        return true;
    default:
        return false;
    }
}

/* With calloc(), each page would fault twice: when it is first read, and when it is first written.
 */
uint32_t *ptrail_slots_allocate(size_t count) {
    PTRAIL_ARRAY(uint32_t) slots = {0};
    return PTRAIL_REACH(&slots, count - 1) ? slots.items : NULL;
}

bool ptrail_runs_prepare(struct ptrail_runs *runs) {
    return runs->effects.count ||
           (PTRAIL_REACH(&runs->listed, 0) &&
            PTRAIL_PUSH(&runs->effects, (struct ptrail_run_effect){.exit = PTRAIL_RUN_NONE}));
}

static bool make_room(struct ptrail_runs *runs) {
    enum { BLOCKS_AT_ONCE = 32 * PTRAIL_RUN_BLOCKS };
    if (!ptrail_runs_prepare(runs) || !PTRAIL_RESERVE(&runs->effects, 1) ||
        !PTRAIL_RESERVE(&runs->listed, 1))
        return false;
    if (runs->next_block && runs->next_block <= runs->block_limit)
        return true;
    runs->next_block =
        ptrail_arena_allocate(&runs->arena, BLOCKS_AT_ONCE * sizeof *runs->next_block);
    if (runs->next_block)
        runs->block_limit = runs->next_block + BLOCKS_AT_ONCE - PTRAIL_RUN_BLOCKS;
    return runs->next_block;
}

/* Its blocks are at `next_block` already. */
static uint32_t keep(struct ptrail_runs *runs, const struct ptrail_run_effect *effect,
                     uint32_t block_count) {
    runs->effects.items[runs->effects.count++] = *effect;
    runs->listed.items[runs->listed.count] =
        (struct ptrail_run){runs->next_block, effect->instructions, block_count};
    runs->next_block += block_count;
    return (uint32_t)runs->listed.count++;
}

struct ptrail_error *ptrail_runs_add(struct ptrail_runs *runs, struct ptrail_code code,
                                     uint64_t address, unsigned key, uint64_t give_up,
                                     uint32_t *number) {
    if (!make_room(runs))
        return ptrail_out_of_memory();
    struct draft draft = {{address, .key = (uint8_t)key},
                          key & ~(unsigned)PTRAIL_KEY_THEN_TARGET,
                          key & PTRAIL_KEY_THEN_TARGET};
    /* A run ends just after a branch that used the trace, since an event may come after that. */
    struct ptrail_run_effect whole = {address, .key = (uint8_t)key, .exit = PTRAIL_RUN_NONE};
    uint32_t whole_blocks = 0;
    const struct ptrail_block *block = NULL;
    for (uint32_t blocks = 0; blocks < PTRAIL_RUN_BLOCKS;) {
        PTRAIL_TRY(ptrail_graph_next(runs->builder, code,
                                     ptrail_run_address(&draft.effect, draft.effect.next), &block));
        if (!block || !follow(&draft, block) ||
            (uint64_t)(draft.effect.instructions - whole.instructions) > give_up)
            break;
        runs->next_block[blocks++] = block;
        if (block->branch < PTRAIL_BRANCH_CONDITIONAL)
            continue;
        whole = draft.effect;
        whole_blocks = blocks;
        if (whole.exit != PTRAIL_RUN_DIRECT || (draft.bits == PTRAIL_NO_BITS && !draft.has_target))
            break;
    }
    *number = keep(runs, &whole, whole_blocks);
    return NULL;
}

struct ptrail_error *ptrail_runs_find_lone(struct ptrail_runs *runs,
                                           const struct ptrail_block *block, uint32_t *number) {
    if (!PTRAIL_REACH(&runs->lone, block->index))
        return ptrail_out_of_memory();
    if (!runs->lone.items[block->index]) {
        if (!make_room(runs))
            return ptrail_out_of_memory();
        *runs->next_block = block;
        runs->lone.items[block->index] =
            keep(runs, &(struct ptrail_run_effect){.instructions = block->count}, 1);
    }
    *number = runs->lone.items[block->index];
    return NULL;
}

size_t ptrail_runs_bytes(const struct ptrail_runs *runs) {
    return PTRAIL_BYTES(&runs->effects) + PTRAIL_BYTES(&runs->listed) + PTRAIL_BYTES(&runs->lone) +
           runs->arena.total_bytes;
}

void ptrail_runs_deinit(struct ptrail_runs *runs) {
    free(runs->effects.items);
    free(runs->listed.items);
    free(runs->lone.items);
    ptrail_arena_deinit(&runs->arena);
    *runs = (struct ptrail_runs){runs->builder};
}
