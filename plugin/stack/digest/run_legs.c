#include "stack/digest/run_legs.h"

#include <stdlib.h>

void ptrail_run_legs_clear(struct ptrail_run_legs *table) {
    free(table->outlines.items);
    free(table->legs.items);
    free(table->blocks.items);
    free(table->functions.items);
    ptrail_map_deinit(&table->callees);
    *table = (struct ptrail_run_legs){table->effects};
}

/* Addresses that share their upper half never have the same hash. */
static uint32_t hash_address(uint64_t address) {
    return (uint32_t)(address + (ptrail_hash(address >> 32) >> 32));
}

static enum ptrail_departure departure_of(const struct ptrail_effect *effect) {
    if (effect->switches_stack || effect->starts_binding)
        return PTRAIL_DEPARTS_ODDLY;
    switch (effect->kind) {
    case PTRAIL_EFFECT_NONE:
        if (effect->loads_stack)
            return PTRAIL_DEPARTS_ODDLY;
        return effect->branch >= PTRAIL_BRANCH_RETURN ? PTRAIL_DEPARTS_INDIRECTLY
                                                      : PTRAIL_DEPARTS_DIRECTLY;
    case PTRAIL_EFFECT_CALL:
        return effect->is_stub ? PTRAIL_DEPARTS_ODDLY : PTRAIL_DEPARTS_BY_CALL;
    case PTRAIL_EFFECT_RETURN:
        return PTRAIL_DEPARTS_BY_RETURN;
    case PTRAIL_EFFECT_SYSTEM_CALL:
        return PTRAIL_DEPARTS_BY_SYSTEM_CALL;
    default:
        return PTRAIL_DEPARTS_ODDLY;
    }
}

static struct ptrail_run_leg leg_of(const struct ptrail_block *block,
                                    const struct ptrail_known_block *known) {
    const struct ptrail_function *function = known->function;
    bool ends_signal = known->effect.kind == PTRAIL_EFFECT_SIGNAL_RETURN;
    bool is_odd = function->kind == PTRAIL_FUNCTION_START ||
                  function->kind >= PTRAIL_FUNCTION_LONGJMP || ends_signal;
    bool is_entry =
        block->address == function->address && function->kind != PTRAIL_FUNCTION_UNBOUNDED;
    return (struct ptrail_run_leg){
        .code = (function->index + 1) << PTRAIL_LEG_CODE_SHIFT | ends_signal << 1 |
                known->effect.is_stub,
        .address_hash = hash_address(block->address),
        .end_hash = hash_address(ptrail_block_end(block)),
        .departure = departure_of(&known->effect),
        .flags = (is_entry ? PTRAIL_LEG_IS_ENTRY : 0) |
                 (known->effect.is_stub ? PTRAIL_LEG_IN_STUB : 0) |
                 (function->kind == PTRAIL_FUNCTION_SETJMP ? PTRAIL_LEG_IN_SETJMP : 0) |
                 (ptrail_function_is_generated(function) ? PTRAIL_LEG_IS_GENERATED : 0) |
                 (function->kind == PTRAIL_FUNCTION_UNBOUNDED ? PTRAIL_LEG_IS_UNBOUNDED : 0) |
                 (is_odd ? PTRAIL_LEG_IS_ODD : 0),
    };
}

static uint32_t jump_code_of(struct ptrail_run_leg leg) {
    return leg.departure <= PTRAIL_DEPARTS_INDIRECTLY ? leg.code : 0;
}

/* There is room for a leg for each block. */
static struct ptrail_error *add_legs(struct ptrail_run_legs *table, struct ptrail_run run) {
    for (size_t i = 0, offset = 0; i < run.count; offset += run.blocks[i++]->count) {
        const struct ptrail_block *block = run.blocks[i];
        const struct ptrail_known_block *known;
        PTRAIL_TRY(ptrail_effects_find(table->effects, block, &known));
        struct ptrail_run_leg leg = leg_of(block, known);
        struct ptrail_run_leg *last = &table->legs.items[table->legs.count - 1];
        if (i && jump_code_of(*last) == leg.code) {
            last->end_hash = leg.end_hash;
            last->departure = leg.departure;
            table->blocks.items[table->blocks.count - 1].last = block;
            continue;
        }
        if (!PTRAIL_REACH(&table->functions, known->function->index))
            return ptrail_out_of_memory();
        leg.offset = (uint16_t)offset;
        table->functions.items[known->function->index] = known->function;
        table->legs.items[table->legs.count++] = leg;
        table->blocks.items[table->blocks.count++] = (struct ptrail_leg_blocks){block, block};
    }
    return NULL;
}

static struct ptrail_error *add_run(struct ptrail_run_legs *table,
                                    const struct ptrail_window *window, uint32_t number) {
    struct ptrail_run run = ptrail_window_run(window, number);
    if (!PTRAIL_REACH(&table->outlines, number) || !PTRAIL_RESERVE(&table->legs, run.count + 1) ||
        !PTRAIL_RESERVE(&table->blocks, run.count + 1))
        return ptrail_out_of_memory();
    if (!table->legs.count) {
        table->legs.items[0] = (struct ptrail_run_leg){.departure = PTRAIL_DEPARTS_ODDLY};
        table->legs.count = table->blocks.count = 1;
    }
    uint32_t first = (uint32_t)table->legs.count;
    pthread_mutex_lock(&table->effects->lock);
    struct ptrail_error *error = add_legs(table, run);
    pthread_mutex_unlock(&table->effects->lock);
    PTRAIL_TRY(error);
    table->outlines.items[number] = (struct ptrail_run_outline){
        table->legs.items[first].code, jump_code_of(table->legs.items[table->legs.count - 1]),
        first, (uint16_t)(table->legs.count - first), (uint16_t)run.instructions};
    return NULL;
}

struct ptrail_error *ptrail_run_legs_find(struct ptrail_run_legs *table,
                                          const struct ptrail_window *window, uint32_t run,
                                          uint32_t *leg) {
    if (run >= table->outlines.count || !table->outlines.items[run].leg_count)
        PTRAIL_TRY(add_run(table, window, run));
    *leg = table->outlines.items[run].first_leg;
    return NULL;
}

/* Stops before a run that is not in the table. Whether a run holds transfers cannot be predicted,
 * so this does not branch on it: it writes a row for each run, and counts those that are not empty.
 */
static size_t take_known_runs(const struct ptrail_run_legs *table, const uint32_t *runs,
                              size_t next, size_t end,
                              struct ptrail_transfers *restrict transfers) {
    const struct ptrail_run_outline *outlines = table->outlines.items;
    size_t known = table->outlines.count, count = transfers->count;
    uint32_t last_leg = transfers->last_leg, jump_code = transfers->jump_code, instructions = 0;
    uint32_t base = (uint32_t)transfers->instructions;
    for (; next < end && runs[next] < known; next++) {
        const struct ptrail_run_outline *run = &outlines[runs[next]];
        uint32_t first = run->first_leg, leg_count = run->leg_count;
        if (!leg_count)
            break;
        uint32_t goes_on = run->first_code == jump_code;
        transfers->rows[count] =
            (struct ptrail_transfer_row){last_leg ^ ((last_leg ^ first) & -goes_on),
                                         first + goes_on, first + leg_count, base + instructions};
        count += leg_count != goes_on;
        instructions += run->instructions;
        last_leg = first + leg_count - 1;
        jump_code = run->jump_code;
    }
    transfers->count = count;
    transfers->last_leg = last_leg;
    transfers->jump_code = jump_code;
    transfers->instructions += instructions;
    return next;
}

struct ptrail_error *ptrail_run_legs_take(struct ptrail_run_legs *table,
                                          const struct ptrail_window *window, size_t *next,
                                          size_t end, struct ptrail_transfers *transfers) {
    transfers->count = 0;
    end = PTRAIL_MIN(end, *next + PTRAIL_TRANSFER_ROWS);
    while ((*next = take_known_runs(table, window->runs, *next, end, transfers)) < end)
        PTRAIL_TRY(add_run(table, window, window->runs[*next]));
    for (size_t i = 0; i < transfers->count; i++)
        __builtin_prefetch(&table->legs.items[transfers->rows[i].first]);
    return NULL;
}

struct ptrail_error *ptrail_run_legs_callee(struct ptrail_run_legs *table, uint32_t leg,
                                            const struct ptrail_function **callee) {
    if ((*callee = ptrail_map_get(&table->callees, leg)))
        return NULL;
    const struct ptrail_block *block = table->blocks.items[leg].first;
    pthread_mutex_lock(&table->effects->lock);
    struct ptrail_error *error =
        ptrail_function_called(table->effects->functions, block->space, block->address, callee);
    pthread_mutex_unlock(&table->effects->lock);
    if (!error && !ptrail_map_put(&table->callees, leg, (void *)*callee))
        error = ptrail_out_of_memory();
    return error;
}
