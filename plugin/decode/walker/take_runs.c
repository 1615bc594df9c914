#include "decode/walker/take_runs.h"

/* A key for outcomes that are not a whole row has two flags below them. */
enum { MOST_KEY_BITS = 61, KEY_IS_PART = 1, KEY_HAS_TARGET = 2 };

enum { MOST_NEAR_RUNS = 8192 };

/* What is left of a row. */
struct rest {
    const struct ptrail_row *row;
    uint64_t bits; /* the newest `count` of them */
    unsigned count;
    bool has_target;
    uint8_t exit; /* enum ptrail_run_exit, of the last run; none if the plain walker must go on */
};

static bool is_used_up(const struct rest *rest) {
    return rest->exit != PTRAIL_RUN_DIRECT || (!rest->count && !rest->has_target);
}

/* Collects the runs that are taken into a long run. */
struct recorder {
    struct ptrail_long_run *run;
    uint64_t popped[PTRAIL_LONG_RUN_RETURNS], pushed[PTRAIL_LONG_RUN_RETURNS];
    uint32_t numbers[PTRAIL_LONG_RUN_RUNS];
    unsigned deepest; /* counted as `pushes` is */
};

/* Gives false if this run cannot join the long one. */
static bool record(struct recorder *recorder, const struct ptrail_run_effect *effect,
                   uint32_t number, uint64_t newest_return) {
    struct ptrail_long_run *run = recorder->run;
    bool pops = effect->exit == PTRAIL_RUN_COMPRESSED_RETURN, pops_outside = pops && !run->pushes;
    if (effect->is_short_lived || run->run_count == PTRAIL_LONG_RUN_RUNS ||
        run->pushes + effect->calls > PTRAIL_LONG_RUN_RETURNS ||
        run->pops + pops_outside > PTRAIL_LONG_RUN_RETURNS)
        return false;
    recorder->numbers[run->run_count++] = number;
    recorder->deepest = PTRAIL_MAX(recorder->deepest, 0U + run->pushes + effect->deepest);
    run->instructions += effect->instructions;
    run->flags |= effect->may_have_changed ? PTRAIL_LONG_RUN_CHANGEABLE : 0;
    if (pops_outside) {
        recorder->popped[run->pops++] = newest_return;
        recorder->deepest++;
    } else {
        run->pushes -= pops;
    }
    for (unsigned i = 0; i < effect->calls; i++)
        recorder->pushed[run->pushes++] = ptrail_run_address(effect, effect->returns[i]);
    return true;
}

/* A deferred target comes right after the TNT that holds the outcomes that are left. */
static bool accepts_deferral(struct ptrail_walker *walker, const struct rest *rest,
                             uint64_t address, unsigned left) {
    unsigned last_count = ptrail_row_last_count(rest->row);
    bool is_deferral = rest->has_target && ptrail_walker_may_defer(walker, address) &&
                       (left <= last_count || !last_count);
    walker->flow.has_deferred |= is_deferral;
    return is_deferral;
}

/* The time of a packet is that of the first branch that uses it. */
static void emit_time(struct ptrail_walker *walker, uint64_t id, uint32_t number, uint64_t tsc) {
    const struct ptrail_block *const *block = walker->decoder->runs.listed.items[number].blocks;
    do
        id += (*block)->count;
    while ((*block++)->branch < PTRAIL_BRANCH_CONDITIONAL);
    ptrail_emit_anchor(walker, id - 1, tsc);
}

/* Gives 0 if there can be none. */
static uint32_t add_run(const struct ptrail_fast_walk *walk, uint64_t address, unsigned key) {
    uint32_t number = 0;
    ptrail_walker_check(walk->walker,
                        ptrail_run_cache_add(walk->cache, address, key,
                                             walk->walker->stream->thresholds.give_up, &number));
    return number;
}

/* `previous` may be 0. Keeps `*effects` up to date if they move. */
PTRAIL_ALWAYS_INLINE uint32_t find_run(const struct ptrail_fast_walk *walk,
                                       struct ptrail_run_effect **effects, uint32_t previous,
                                       uint64_t address, unsigned key) {
    if (previous) {
        const uint32_t *successors = (*effects)[previous].successors;
        uint32_t link = successors[(uint8_t)successors[0] != key];
        const struct ptrail_run_effect *guess = &(*effects)[link >> 8];
        if ((uint8_t)link == key && guess->address == address && guess->key)
            return link >> 8;
    }
    uint32_t number = *ptrail_run_cache_probe(walk->cache, address, key) >> 8;
    if (PTRAIL_UNLIKELY(!(*effects)[number].key)) {
        number = add_run(walk, address, key);
        *effects = walk->cache->runs->effects.items;
    }
    if (previous) {
        uint32_t *successors = (*effects)[previous].successors;
        successors[1] = successors[0];
        successors[0] = ptrail_run_link(number, key);
    }
    return number;
}

static bool may_take(struct ptrail_walker *walker, const struct rest *rest,
                     const struct ptrail_run_effect *effect, unsigned count) {
    return effect->exit > PTRAIL_RUN_NONE &&
           accepts_deferral(walker, rest, effect->address, count - effect->used_bits);
}

PTRAIL_ALWAYS_INLINE void take_run(struct ptrail_fast_place *place, struct ptrail_walker *walker,
                                   const struct ptrail_run_effect *effect) {
    uint64_t pops = effect->exit & PTRAIL_RUN_COMPRESSED_RETURN;
    uint64_t next = ptrail_run_address(effect, effect->next);
    place->address = next ^ ((next ^ place->top[-1]) & -pops);
    for (unsigned i = 0; i < PTRAIL_RUN_CALLS; i++)
        place->top[i] = ptrail_run_address(effect, effect->returns[i]);
    place->top = place->top + effect->calls - pops;
    place->items += effect->instructions;
    ptrail_place_limit_stack(place, walker, effect->deepest - effect->calls + (unsigned)pops);
    if (PTRAIL_UNLIKELY(effect->may_have_changed))
        walker->ran_changeable_code = true;
}

/* Takes runs one by one, until the row is used up or the recorder, if there is one, is full. */
PTRAIL_ALWAYS_INLINE void take_runs(struct ptrail_fast_walk *walk, struct rest *rest,
                                    struct recorder *recorder, bool is_timed) {
    struct ptrail_walker *walker = walk->walker;
    struct ptrail_run_effect *effects = walk->cache->runs->effects.items;
    struct ptrail_fast_place place = walk->place;
    const uint64_t bits = rest->bits;
    const unsigned last_flag = rest->has_target ? PTRAIL_KEY_THEN_TARGET : 0;
    /* While all runs fit a core's cache, guessing wrong costs more than the hash table does. */
    const bool tries_successors = walk->cache->used_slots > MOST_NEAR_RUNS;
    unsigned count = rest->count, exit = PTRAIL_RUN_DIRECT;
    for (uint32_t previous = 0; exit == PTRAIL_RUN_DIRECT && (count | last_flag);) {
        unsigned key =
            (unsigned)(count > PTRAIL_RUN_BITS
                           ? ptrail_newest_bits(bits >> (count - PTRAIL_RUN_BITS), PTRAIL_RUN_BITS)
                           : ptrail_newest_bits(bits, count) | last_flag);
        uint32_t number = find_run(walk, &effects, previous, place.address, key);
        const struct ptrail_run_effect *effect = &effects[number];
        bool is_plain =
            effect->exit < PTRAIL_RUN_NONE
                ? !(effect->exit & !place.top[-1])
                : effect->exit > PTRAIL_RUN_NONE && effect->used_bits == count && last_flag;
        if (PTRAIL_UNLIKELY(!is_plain) && !may_take(walker, rest, effect, count)) {
            exit = PTRAIL_RUN_NONE;
            break;
        }
        if (recorder && !record(recorder, effect, number, place.top[-1])) {
            if (recorder->run->run_count)
                break;
            recorder = NULL;
        }
        if (is_timed && rest->row->tsc != walker->anchored_tsc)
            emit_time(walker, place.items, number, rest->row->tsc);
        if (place.next_number)
            *place.next_number++ = number;
        count -= effect->used_bits;
        exit = effect->exit & ~(unsigned)PTRAIL_RUN_COMPRESSED_RETURN;
        take_run(&place, walker, effect);
        previous = tries_successors ? number : 0;
    }
    if (exit == PTRAIL_RUN_RETURN_TO_TARGET)
        ptrail_place_pop_if_any(&place);
    if (exit > PTRAIL_RUN_NONE)
        place.address = rest->row->target;
    walk->place = place;
    rest->count = count;
    rest->exit = (uint8_t)exit;
}

/* A deferred target is not recorded, as it must be checked each time. */
static bool record_runs(struct ptrail_fast_walk *walk, struct rest *rest, uint64_t key,
                        uint64_t hash) {
    struct ptrail_long_run run = {walk->place.address, key};
    struct recorder recorder = {&run};
    take_runs(walk, rest, &recorder, false);
    bool ends_at_target = rest->exit > PTRAIL_RUN_NONE;
    if (!run.run_count || (ends_at_target && rest->count))
        return true;
    run.next = ends_at_target ? 0 : walk->place.address;
    run.left_bits = (uint8_t)rest->count;
    run.fall = (uint8_t)(recorder.deepest - run.pushes);
    run.flags |=
        (ends_at_target ? PTRAIL_LONG_RUN_TO_TARGET : 0) |
        (rest->exit == PTRAIL_RUN_RETURN_TO_TARGET ? PTRAIL_LONG_RUN_RETURNS_TO_TARGET : 0) |
        (rest->exit == PTRAIL_RUN_NONE || !is_used_up(rest) ? PTRAIL_LONG_RUN_PARTIAL : 0);
    return ptrail_long_runs_add(&walk->cache->long_runs, hash, &run, recorder.popped,
                                recorder.pushed, recorder.numbers);
}

const struct ptrail_long_run *ptrail_find_long_run(const struct ptrail_long_runs *long_runs,
                                                   uint64_t address, uint64_t key,
                                                   const uint64_t *top, uint64_t *hash) {
    *hash = ptrail_long_run_hash(address, key);
    const uint32_t *slot = long_runs->slots + (*hash >> long_runs->shift);
    const uint32_t *end = slot + PTRAIL_LONG_RUN_PROBES;
    for (bool is_first = true; slot < end && *slot;) {
        uint32_t offset = ptrail_long_run_offset(*slot++, *hash);
        if (offset >> PTRAIL_LONG_RUN_OFFSET_BITS)
            continue;
        const struct ptrail_long_run *run = ptrail_long_run_at(long_runs->words.items, offset);
        if (run->address != address || run->key != key)
            continue;
        if (ptrail_long_run_fits(run, top))
            return run;
        if (!is_first)
            continue;
        is_first = false;
        *hash += ptrail_long_run_hash(top[-1], top[-1] ? top[-2] : 0);
        slot = long_runs->slots + (*hash >> long_runs->shift);
        end = slot + PTRAIL_LONG_RUN_PROBES;
    }
    return NULL;
}

static void take_after_miss(struct ptrail_fast_walk *walk, struct rest *rest, uint64_t key) {
    bool is_wanted;
    bool has_memory = ptrail_long_runs_miss(&walk->cache->long_runs, walk->missed_hash,
                                            walk->cache->used_slots, &is_wanted);
    if (has_memory && is_wanted)
        has_memory = record_runs(walk, rest, key, walk->missed_hash);
    else if (has_memory)
        take_runs(walk, rest, NULL, false);
    if (!has_memory) {
        ptrail_walker_check(walk->walker, ptrail_out_of_memory());
        rest->exit = PTRAIL_RUN_NONE;
    }
}

static void take_part(struct ptrail_fast_walk *walk, struct rest *rest) {
    struct ptrail_fast_place *place = &walk->place;
    uint64_t key = ptrail_newest_bits(rest->bits, rest->count) << 2 |
                   (rest->has_target ? KEY_HAS_TARGET : 0) | KEY_IS_PART;
    const struct ptrail_long_run *run = ptrail_find_long_run(
        &walk->cache->long_runs, place->address, key, place->top, &walk->missed_hash);
    if (!run) {
        take_after_miss(walk, rest, key);
        return;
    }
    ptrail_take_long_run(place, walk->walker, run, rest->row->target, place->next_number);
    rest->count = run->left_bits;
    rest->exit = run->flags & PTRAIL_LONG_RUN_TO_TARGET ? PTRAIL_RUN_TO_TARGET : PTRAIL_RUN_DIRECT;
}

bool ptrail_take_row(struct ptrail_fast_walk *walk, const struct ptrail_row *row, int left) {
    struct rest rest = {row, .has_target = row->key & PTRAIL_ROW_HAS_TARGET};
    rest.bits = ptrail_row_bits(row, &rest.count);
    bool is_whole = left < 0 && walk->bits == PTRAIL_NO_BITS;
    if (walk->bits != PTRAIL_NO_BITS) {
        walk->unused_bits = rest.count += ptrail_bit_count(walk->bits);
        if (rest.count > MOST_KEY_BITS)
            return false;
        rest.bits = ptrail_join_bits(walk->bits, rest.bits);
    }
    rest.count = left < 0 ? rest.count : (unsigned)left;
    if (walk->walker->path->detail == PTRAIL_DETAIL_TIMES)
        take_runs(walk, &rest, NULL, true);
    else if (is_whole)
        take_after_miss(walk, &rest, row->key);
    while (!is_used_up(&rest))
        take_part(walk, &rest);
    walk->bits = ptrail_newest_bits(rest.bits, rest.count);
    walk->unused_bits = rest.count;
    return rest.exit != PTRAIL_RUN_NONE;
}
