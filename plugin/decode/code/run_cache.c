#include "decode/code/run_cache.h"

#include <stdlib.h>

/* A large compiler needs a tenth of the limit. */
enum { FIRST_SLOT_BITS = 8, MOST_RUNS = 1 << 19 };

static size_t slot_count(const struct ptrail_run_cache *runs) {
    return runs->slots ? (size_t)1 << (64 - runs->shift) : 0;
}

static bool resize(struct ptrail_run_cache *runs, unsigned bits) {
    uint32_t *slots = calloc((size_t)1 << bits, sizeof *slots);
    if (!slots)
        return false;
    free(runs->slots);
    runs->slots = slots;
    runs->shift = 64 - bits;
    for (size_t i = 1; i < runs->runs.count; i++)
        *ptrail_run_cache_probe(runs, runs->runs.items[i].key) =
            (uint32_t)(i * sizeof(struct ptrail_run));
    return true;
}

struct ptrail_error *ptrail_run_cache_prepare(struct ptrail_run_cache *runs) {
    if (runs->runs.count > MOST_RUNS)
        ptrail_run_cache_deinit(runs);
    bool is_ready = runs->runs.count || (resize(runs, FIRST_SLOT_BITS) &&
                                         PTRAIL_PUSH(&runs->runs, (struct ptrail_run){0}));
    return is_ready ? NULL : ptrail_out_of_memory();
}

size_t ptrail_run_cache_bytes(const struct ptrail_run_cache *runs) {
    return slot_count(runs) * sizeof *runs->slots + PTRAIL_BYTES(&runs->runs) +
           PTRAIL_BYTES(&runs->run_blocks) + PTRAIL_BYTES(&runs->blocks);
}

void ptrail_run_cache_deinit(struct ptrail_run_cache *runs) {
    free(runs->slots);
    free(runs->runs.items);
    free(runs->run_blocks.items);
    free(runs->blocks.items);
    *runs = (struct ptrail_run_cache){0};
}

struct draft {
    struct ptrail_run run;
    uint64_t start, address, bits;
    unsigned blocks;
};

static bool stack_return(struct draft *draft, const struct ptrail_block *block) {
    int64_t distance = (int64_t)(ptrail_block_end(block) - draft->start);
    if (draft->run.calls == PTRAIL_RUN_CALLS || distance != (int32_t)distance)
        return false;
    draft->run.returns[draft->run.calls++] = (int32_t)distance;
    return true;
}

static bool follow_return(struct draft *draft) {
    struct ptrail_run *run = &draft->run;
    if (draft->bits == PTRAIL_NO_BITS) {
        run->exit = PTRAIL_RUN_RETURN_TO_TARGET;
        return true;
    }
    if (!ptrail_take_bit(&draft->bits))
        return false;
    if (run->calls)
        draft->address = draft->start + (uint64_t)(int64_t)run->returns[--run->calls];
    else
        run->exit = PTRAIL_RUN_COMPRESSED_RETURN;
    return true;
}

/* Gives false if the block cannot be part of a run. */
static bool follow(struct draft *draft, const struct ptrail_block *block) {
    draft->run.instructions += block->count;
    if (ptrail_block_stacks_return(block) && !stack_return(draft, block))
        return false;
    switch (block->branch) {
    case PTRAIL_BRANCH_NONE:
        draft->address = ptrail_block_end(block);
        return true;
    case PTRAIL_BRANCH_JUMP:
    case PTRAIL_BRANCH_CALL:
        draft->address = block->target;
        return true;
    case PTRAIL_BRANCH_CONDITIONAL:
        if (draft->bits == PTRAIL_NO_BITS)
            return false;
        draft->address = ptrail_take_bit(&draft->bits) ? block->target : ptrail_block_end(block);
        return true;
    case PTRAIL_BRANCH_RETURN:
        return follow_return(draft);
    case PTRAIL_BRANCH_INDIRECT_JUMP:
    case PTRAIL_BRANCH_INDIRECT_CALL:
        draft->run.exit = PTRAIL_RUN_TO_TARGET;
        return true;
    default:
        return false;
    }
}

/* `blocks` has room for PTRAIL_RUN_BLOCKS. */
static inline struct ptrail_error *trace_run(struct ptrail_graph *graph, struct ptrail_code *code,
                                             uint64_t key, uint64_t give_up,
                                             const struct ptrail_block **blocks,
                                             struct ptrail_run *traced,
                                             struct ptrail_run_blocks *traced_blocks) {
    uint64_t start = ptrail_key_address(key);
    struct draft draft = {{.key = key}, start, start, key & PTRAIL_KEY_MASK};
    /* A run ends just after a branch that used the trace, since an event may come after that. */
    struct ptrail_run run = {.key = key, .exit = PTRAIL_RUN_NONE};
    struct ptrail_run_blocks listed = {0};

    for (const struct ptrail_block *block = NULL; draft.blocks < PTRAIL_RUN_BLOCKS;) {
        PTRAIL_TRY(ptrail_graph_next(graph, code, draft.address, &block));
        if (!block || !follow(&draft, block) || !ptrail_key_can_hold(draft.address) ||
            (uint64_t)(draft.run.instructions - run.instructions) > give_up)
            break;
        blocks[draft.blocks++] = block;
        if (block->branch < PTRAIL_BRANCH_CONDITIONAL)
            continue;
        if (!listed.count)
            listed.lead = draft.run.instructions - 1;
        listed.count = (uint16_t)draft.blocks;
        run = draft.run;
        run.next = draft.bits;
        if (run.exit != PTRAIL_RUN_DIRECT)
            break;
        run.next |= draft.address << PTRAIL_KEY_BITS;
        if (draft.bits == PTRAIL_NO_BITS)
            break;
    }

    *traced = run;
    *traced_blocks = listed;
    return NULL;
}

struct ptrail_error *ptrail_run_cache_add(struct ptrail_run_cache *runs, struct ptrail_graph *graph,
                                          struct ptrail_code *code, uint64_t key, uint64_t give_up,
                                          uint32_t *offset) {
    bool is_crowded = runs->runs.count > slot_count(runs) / 2;
    if ((is_crowded && !resize(runs, 64 - runs->shift + 1)) || !PTRAIL_RESERVE(&runs->runs, 1))
        return ptrail_out_of_memory();
    const struct ptrail_block *blocks[PTRAIL_RUN_BLOCKS];
    struct ptrail_run_blocks listed;
    PTRAIL_TRY(
        trace_run(graph, code, key, give_up, blocks, &runs->runs.items[runs->runs.count], &listed));
    *offset = *ptrail_run_cache_probe(runs, key) =
        (uint32_t)(runs->runs.count++ * sizeof(struct ptrail_run));
    return NULL;
}

struct ptrail_error *ptrail_run_cache_list_blocks(struct ptrail_run_cache *runs,
                                                  struct ptrail_graph *graph,
                                                  struct ptrail_code *code, size_t index,
                                                  uint64_t give_up) {
    while (runs->run_blocks.count <= index)
        if (!PTRAIL_PUSH(&runs->run_blocks, (struct ptrail_run_blocks){0}))
            return ptrail_out_of_memory();
    if (!PTRAIL_RESERVE(&runs->blocks, PTRAIL_RUN_BLOCKS))
        return ptrail_out_of_memory();
    struct ptrail_run run;
    struct ptrail_run_blocks *blocks = &runs->run_blocks.items[index];
    PTRAIL_TRY(trace_run(graph, code, runs->runs.items[index].key, give_up,
                         runs->blocks.items + runs->blocks.count, &run, blocks));
    blocks->first = (uint32_t)runs->blocks.count;
    runs->blocks.count += blocks->count;
    return NULL;
}
