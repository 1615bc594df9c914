#include "decode/runs.h"

#include <stdlib.h>
#include <string.h>

/* The table starts small, since touching memory is most of the cost of a small trace. */
enum { FIRST_SLOT_BITS = 10, MOST_SLOT_BITS = 18, GROWTH_BITS = 2, MOST_STEPS = 1 << 21 };

static size_t slot_count(const struct ptrail_runs *runs) {
    return runs->slots ? (size_t)1 << (64 - runs->shift) : 0;
}

static struct ptrail_error *resize(struct ptrail_runs *runs, unsigned bits, bool keeps_steps) {
    struct ptrail_runs larger = {.shift = 64 - bits, .steps = runs->steps};
    size_t count = (size_t)1 << bits;
    larger.slots = aligned_alloc(2 * sizeof *larger.slots, count * sizeof *larger.slots);
    larger.slot_steps = keeps_steps ? malloc(count * sizeof *larger.slot_steps) : NULL;
    if (!larger.slots || (keeps_steps && !larger.slot_steps)) {
        free(larger.slots);
        free(larger.slot_steps);
        return ptrail_out_of_memory();
    }
    memset(larger.slots, 0, count * sizeof *larger.slots);
    for (size_t i = 0; i < slot_count(runs); i++) {
        if (!runs->slots[i].key)
            continue;
        size_t slot = ptrail_runs_slot(larger.shift, runs->slots[i].key);
        larger.slots[slot] = runs->slots[i];
        if (keeps_steps)
            larger.slot_steps[slot] = runs->slot_steps[i];
    }
    free(runs->slots);
    free(runs->slot_steps);
    *runs = larger;
    return NULL;
}

struct ptrail_error *ptrail_runs_init(struct ptrail_runs *runs, bool keeps_steps) {
    return resize(runs, FIRST_SLOT_BITS, keeps_steps);
}

size_t ptrail_runs_bytes(const struct ptrail_runs *runs) {
    size_t slot_size = sizeof *runs->slots + (runs->slot_steps ? sizeof *runs->slot_steps : 0);
    return slot_count(runs) * slot_size + PTRAIL_BYTES(&runs->steps);
}

void ptrail_runs_deinit(struct ptrail_runs *runs) {
    free(runs->slots);
    free(runs->slot_steps);
    free(runs->steps.items);
    *runs = (struct ptrail_runs){0};
}

static struct ptrail_error *make_room(struct ptrail_runs *runs) {
    unsigned bits = 64 - runs->shift;
    if (++runs->misses > slot_count(runs) / 2 && bits < MOST_SLOT_BITS)
        PTRAIL_TRY(resize(runs, bits + GROWTH_BITS, runs->slot_steps));
    if (!runs->slot_steps)
        return NULL;
    /* Evicted runs leave their steps behind, so start afresh now and then. */
    if (runs->steps.count > MOST_STEPS - 2 * PTRAIL_RUN_STEPS) {
        memset(runs->slots, 0, slot_count(runs) * sizeof *runs->slots);
        runs->steps.count = 0;
    }
    return PTRAIL_RESERVE(&runs->steps, PTRAIL_RUN_STEPS) ? NULL : ptrail_out_of_memory();
}

struct draft {
    struct ptrail_run run;
    uint64_t start, address, bits;
    unsigned steps;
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

struct ptrail_error *ptrail_runs_build(struct ptrail_runs *runs, struct ptrail_graph *graph,
                                       struct ptrail_code *code, uint64_t key, uint64_t give_up) {
    PTRAIL_TRY(make_room(runs));
    uint64_t start = ptrail_key_address(key);
    struct draft draft = {{.key = key, .tag = code->tag}, start, start, key & PTRAIL_KEY_MASK};
    /* A run ends just after a branch that used the trace, since an event may come after that. */
    struct ptrail_run run = {.key = key, .tag = code->tag, .exit = PTRAIL_RUN_NONE};
    struct ptrail_run_steps steps = {.first = (uint32_t)runs->steps.count};

    while (draft.steps < PTRAIL_RUN_STEPS) {
        const struct ptrail_block *block;
        PTRAIL_TRY(ptrail_graph_block(graph, code, draft.address, &block));
        if (!block || !follow(&draft, block) || !ptrail_key_can_hold(draft.address) ||
            (uint64_t)(draft.run.instructions - run.instructions) > give_up)
            break;
        if (runs->slot_steps)
            runs->steps.items[steps.first + draft.steps] = block;
        draft.steps++;
        if (block->branch < PTRAIL_BRANCH_CONDITIONAL)
            continue;
        if (!steps.count)
            steps.lead = draft.run.instructions - 1;
        steps.count = (uint16_t)draft.steps;
        run = draft.run;
        run.next = draft.bits;
        if (run.exit != PTRAIL_RUN_DIRECT)
            break;
        run.next |= draft.address << PTRAIL_KEY_BITS;
        if (draft.bits == PTRAIL_NO_BITS)
            break;
    }

    size_t slot = ptrail_runs_slot(runs->shift, key);
    runs->slots[slot] = run;
    if (runs->slot_steps) {
        runs->slot_steps[slot] = steps;
        runs->steps.count += steps.count;
    }
    return NULL;
}
