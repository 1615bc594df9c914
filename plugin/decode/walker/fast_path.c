#include "decode/walker/fast_path.h"

#include "decode/walker/rows.h"

/* A row needs at most a run for each outcome and one for its target. */
enum { MOST_RUNS_OF_ROW = PTRAIL_LONG_RUN_BITS + 1 + PTRAIL_LONG_RUN_RUNS };

/* What changes with every run. It is kept apart, so that the compiler can hold it in registers. */
struct place {
    uint64_t address, items;
    uint32_t top, depth; /* of the return stack */
    uint32_t *next_number;
    unsigned left; /* outcomes of the row that are still to be used */
    unsigned exit; /* enum ptrail_run_exit, of the last run */
};

struct fast_path {
    struct ptrail_row_reader reader;
    struct ptrail_run_cache *cache;
    const uint8_t *first; /* the packet at the walker's position */
    /* The row that is being used, and the walk as it was when that began. */
    const uint8_t *row_start;
    uint64_t pending_bits; /* below a leading 1 */
};

static uint64_t low_bits(uint64_t bits, unsigned count) {
    return (bits & ((UINT64_C(1) << count) - 1)) | UINT64_C(1) << count;
}

static uint64_t *return_slot(struct ptrail_walker *walker, uint32_t index) {
    return &walker->flow.returns.slots[index % PTRAIL_RETURN_SLOTS];
}

static struct ptrail_token_reader reader_at_row(const struct fast_path *fast_path) {
    struct ptrail_token_reader reader = fast_path->reader.walker->reader;
    reader.position.packets.offset += (uint64_t)(fast_path->row_start - fast_path->first);
    if (fast_path->reader.saved.row_start == fast_path->row_start)
        reader.position.timer = fast_path->reader.saved.timer;
    return reader;
}

/* Reads the row's packets as the plain walker would for `used` outcomes, and gives those that are
 * left of the last packet. */
static uint64_t read_row_again(const struct fast_path *fast_path,
                               struct ptrail_token_reader *reader, unsigned used) {
    struct ptrail_token token = {.value = fast_path->pending_bits};
    while (used > ptrail_bit_count(token.value)) {
        used -= ptrail_bit_count(token.value);
        ptrail_token_reader_read(reader, &token);
    }
    return low_bits(token.value, ptrail_bit_count(token.value) - used);
}

/* A target that is deferred comes right after the TNT that holds the outcomes that are left. */
static bool accepts_deferral(const struct fast_path *fast_path, const struct ptrail_row *row,
                             uint64_t address, unsigned left) {
    struct ptrail_walker *walker = fast_path->reader.walker;
    if (!row->has_target || !ptrail_walker_may_defer(walker, address))
        return false;
    /* The outcome after the branch must be the first of the last packet, or a later one. */
    unsigned before = row->count - left + 1;
    bool is_in_last = left == 1 || row->next == fast_path->row_start;
    if (!is_in_last) {
        struct ptrail_token_reader reader = reader_at_row(fast_path);
        is_in_last = ptrail_bit_count(read_row_again(fast_path, &reader, before)) == left - 1;
    }
    walker->flow.has_deferred |= is_in_last;
    return is_in_last;
}

/* Collects the runs that are taken into a long run. */
struct recorder {
    struct ptrail_long_run run;
    uint32_t numbers[PTRAIL_LONG_RUN_RUNS];
    unsigned deepest; /* counted as `pushes` is */
};

/* Gives false if the long run has no room for this one. */
static bool record(struct recorder *recorder, const struct ptrail_run_effect *effect,
                   uint32_t number, uint64_t newest_return) {
    struct ptrail_long_run *run = &recorder->run;
    bool pops = effect->exit == PTRAIL_RUN_COMPRESSED_RETURN, pops_outside = pops && !run->pushes;
    if (run->run_count == PTRAIL_LONG_RUN_RUNS ||
        run->pushes + effect->calls > PTRAIL_LONG_RUN_RETURNS ||
        run->pops + pops_outside > PTRAIL_LONG_RUN_RETURNS)
        return false;
    recorder->numbers[run->run_count++] = number;
    recorder->deepest = PTRAIL_MAX(recorder->deepest, 0U + run->pushes + effect->deepest);
    run->instructions += effect->instructions;
    run->may_have_changed |= effect->may_have_changed;
    if (pops_outside) {
        run->popped[run->pops++] = newest_return;
        recorder->deepest++;
    } else {
        run->pushes -= pops;
    }
    for (unsigned i = 0; i < effect->calls; i++)
        run->pushed[run->pushes++] = effect->address + (uint64_t)(int64_t)effect->returns[i];
    return true;
}

PTRAIL_ALWAYS_INLINE void take_run(struct ptrail_walker *walker, struct place *place,
                                   const struct ptrail_run_effect *effect) {
    unsigned pops = effect->exit == PTRAIL_RUN_COMPRESSED_RETURN;
    uint64_t newest_return = *return_slot(walker, place->top - 1);
    /* Writing both slots is cheaper than a branch that cannot be predicted. */
    for (unsigned i = 0; i < PTRAIL_RUN_CALLS; i++)
        *return_slot(walker, place->top + i) =
            effect->address + (uint64_t)(int64_t)effect->returns[i];
    place->top += effect->calls - pops;
    place->depth = PTRAIL_MIN(place->depth + effect->deepest, PTRAIL_MOST_RETURNS) -
                   effect->deepest + effect->calls - pops;
    place->address = pops ? newest_return : effect->next;
    place->items += effect->instructions;
    walker->ran_changeable_code |= effect->may_have_changed;
    place->left -= effect->used_bits;
    place->exit = pops ? PTRAIL_RUN_DIRECT : effect->exit;
}

/* The time of a packet is that of the first branch that uses it. */
static void emit_time(struct ptrail_walker *walker, uint64_t id, uint32_t number) {
    const struct ptrail_block *const *block = walker->decoder->runs.listed.items[number].blocks;
    do
        id += (*block)->count;
    while ((*block++)->branch < PTRAIL_BRANCH_CONDITIONAL);
    ptrail_emit_time(walker, id - 1, &walker->reader.position.timer.now);
}

PTRAIL_ALWAYS_INLINE bool is_used_up(const struct place *place, const struct ptrail_row *row) {
    return place->exit != PTRAIL_RUN_DIRECT || (!place->left && !row->has_target);
}

/* Takes runs one by one, until the row is used up or the recorder, if there is one, is full. It
 * leaves PTRAIL_RUN_NONE as the exit where the plain walker must go on. */
PTRAIL_ALWAYS_INLINE void take_runs(struct fast_path *fast_path, struct place *place,
                                    const struct ptrail_row *row, struct recorder *recorder) {
    struct ptrail_walker *walker = fast_path->reader.walker;
    struct ptrail_run_cache *cache = fast_path->cache;
    bool is_timed = walker->path->detail == PTRAIL_DETAIL_TIMES;
    uint64_t bits = row->bits >> (row->count - PTRAIL_MIN(row->count, PTRAIL_LONG_RUN_BITS));
    do {
        unsigned count = PTRAIL_MIN(place->left, PTRAIL_RUN_BITS);
        unsigned key =
            (unsigned)low_bits(bits >> (place->left - count), count) |
            (unsigned)(row->has_target & (count == place->left)) * PTRAIL_KEY_THEN_TARGET;
        uint32_t number = *ptrail_run_cache_probe(cache, place->address, key);
        if (PTRAIL_UNLIKELY(!number) &&
            !ptrail_walker_check(walker, ptrail_run_cache_add(cache, place->address, key,
                                                              walker->stream->thresholds.give_up,
                                                              &number))) {
            place->exit = PTRAIL_RUN_NONE;
            return;
        }
        const struct ptrail_run_effect *effect = &cache->runs->effects.items[number];
        unsigned left = place->left - effect->used_bits;
        if (PTRAIL_UNLIKELY((effect->exit == PTRAIL_RUN_NONE) |
                            ((effect->exit == PTRAIL_RUN_COMPRESSED_RETURN) & !place->depth) |
                            ((effect->exit > PTRAIL_RUN_NONE) & (left || !row->has_target))) &&
            (effect->exit <= PTRAIL_RUN_NONE ||
             !accepts_deferral(fast_path, row, place->address, left))) {
            place->exit = PTRAIL_RUN_NONE;
            return;
        }
        if (recorder && !record(recorder, effect, number, *return_slot(walker, place->top - 1)))
            return;
        if (is_timed && walker->reader.position.timer.now.fine_tsc != walker->anchored_tsc)
            emit_time(walker, place->items, number);
        if (place->next_number)
            *place->next_number++ = number;
        take_run(walker, place, effect);
    } while (!is_used_up(place, row));
}

PTRAIL_ALWAYS_INLINE bool fits_stack(struct ptrail_walker *walker, const struct place *place,
                                     const struct ptrail_long_run *run) {
    unsigned differences = 0;
    for (unsigned i = 0; i < PTRAIL_LONG_RUN_RETURNS; i++)
        differences |= (unsigned)(*return_slot(walker, place->top - 1 - i) != run->popped[i]) << i;
    return !((differences & ((1U << run->pops) - 1)) | (place->depth < run->pops));
}

/* Sets `*has_key` if there is a run for the key, even one that does not fit the stack. */
PTRAIL_ALWAYS_INLINE const struct ptrail_long_run *find_long_run(const struct fast_path *fast_path,
                                                                 const struct place *place,
                                                                 uint64_t key, uint64_t hash,
                                                                 bool *has_key) {
    const struct ptrail_long_runs *long_runs = &fast_path->cache->long_runs;
    const uint32_t *slot = long_runs->slots + (hash >> long_runs->shift);
    for (unsigned i = 0; i < PTRAIL_LONG_RUN_PROBES && slot[i]; i++) {
        uint32_t index = slot[i] ^ ptrail_long_run_tag(hash);
        if (PTRAIL_UNLIKELY(index >> PTRAIL_LONG_RUN_INDEX_BITS))
            continue;
        const struct ptrail_long_run *run = &long_runs->runs.items[index];
        if (PTRAIL_UNLIKELY((run->address ^ place->address) | (run->key ^ key)))
            continue;
        if (!PTRAIL_UNLIKELY(!fits_stack(fast_path->reader.walker, place, run)))
            return run;
        *has_key = true;
    }
    return NULL;
}

PTRAIL_ALWAYS_INLINE void take_long_run(struct fast_path *fast_path, struct place *place,
                                        const struct ptrail_long_run *run, bool lists_runs) {
    place->top -= run->pops;
    for (unsigned i = 0; i < PTRAIL_LONG_RUN_RETURNS; i++)
        *return_slot(fast_path->reader.walker, place->top + i) = run->pushed[i];
    place->top += run->pushes;
    place->depth = PTRAIL_MIN(place->depth - run->pops + run->pushes,
                              (uint32_t)PTRAIL_MOST_RETURNS - run->fall);
    place->address = run->next;
    place->items += run->instructions;
    fast_path->reader.walker->ran_changeable_code |= run->may_have_changed;
    place->left = run->left_bits;
    place->exit = run->exit;
    if (lists_runs) {
        memcpy(place->next_number, fast_path->cache->long_runs.numbers.items + run->first_number,
               PTRAIL_LONG_RUN_RUNS * sizeof *place->next_number);
        place->next_number += run->run_count;
    }
}

/* A deferred target is not recorded, as it must be checked each time. */
static void record_runs(struct fast_path *fast_path, struct place *place,
                        const struct ptrail_row *row, uint64_t key, uint64_t hash) {
    struct recorder recorder = {{place->address, key}};
    take_runs(fast_path, place, row, &recorder);
    struct ptrail_long_run *run = &recorder.run;
    run->next = place->address;
    run->left_bits = (uint8_t)place->left;
    run->exit = (uint8_t)(place->exit == PTRAIL_RUN_NONE ? PTRAIL_RUN_DIRECT : place->exit);
    run->fall = (uint8_t)(recorder.deepest - run->pushes);
    if (run->run_count && (run->exit == PTRAIL_RUN_DIRECT || !run->left_bits) &&
        !ptrail_long_runs_add(&fast_path->cache->long_runs, hash, run, recorder.numbers)) {
        ptrail_walker_check(fast_path->reader.walker, ptrail_out_of_memory());
        place->exit = place->exit == PTRAIL_RUN_DIRECT ? PTRAIL_RUN_NONE : place->exit;
    }
}

/* The first long run for a key is found by the key alone, so that the look-up need not wait for the
 * return stack. Those that return elsewhere are found by their two newest returns as well. */
static __attribute__((noinline)) void take_after_miss(struct fast_path *fast_path,
                                                      struct place *shared,
                                                      const struct ptrail_row *row, uint64_t key,
                                                      bool has_key) {
    struct ptrail_walker *walker = fast_path->reader.walker;
    struct place place = *shared;
    uint64_t hash = ptrail_long_run_hash(place.address, key);
    const struct ptrail_long_run *run = NULL;
    if (has_key) {
        hash += ptrail_long_run_hash(*return_slot(walker, place.top - 1),
                                     *return_slot(walker, place.top - 2));
        run = find_long_run(fast_path, &place, key, hash, &has_key);
    }
    bool is_wanted = false;
    if (run) {
        take_long_run(fast_path, &place, run, place.next_number);
    } else if (walker->path->detail != PTRAIL_DETAIL_TIMES &&
               !ptrail_long_runs_miss(&fast_path->cache->long_runs, hash, &is_wanted)) {
        ptrail_walker_check(walker, ptrail_out_of_memory());
        place.exit = PTRAIL_RUN_NONE;
    } else if (is_wanted) {
        record_runs(fast_path, shared, row, key, hash);
        return;
    } else {
        take_runs(fast_path, &place, row, NULL);
    }
    *shared = place;
}

PTRAIL_ALWAYS_INLINE void take_row(struct fast_path *fast_path, struct place *place,
                                   const struct ptrail_row *row, uint64_t bits,
                                   enum ptrail_detail detail) {
    do {
        uint64_t key =
            low_bits(bits, place->left) | (row->has_target ? PTRAIL_LONG_KEY_THEN_TARGET : 0);
        bool has_key = false;
        const struct ptrail_long_run *run =
            detail == PTRAIL_DETAIL_TIMES
                ? NULL
                : find_long_run(fast_path, place, key, ptrail_long_run_hash(place->address, key),
                                &has_key);
        if (!PTRAIL_UNLIKELY(!run)) {
            take_long_run(fast_path, place, run, detail != PTRAIL_DETAIL_COUNTS);
            continue;
        }
        struct place place_copy = *place;
        struct ptrail_row row_copy = *row;
        place_copy.exit = PTRAIL_RUN_DIRECT;
        take_after_miss(fast_path, &place_copy, &row_copy, key, has_key);
        *place = place_copy;
    } while (PTRAIL_UNLIKELY(!is_used_up(place, row)));
}

PTRAIL_ALWAYS_INLINE bool reserve_numbers(struct ptrail_walker *walker, struct place *place) {
    struct ptrail_path *path = walker->path;
    if (place->next_number)
        path->runs.count = (size_t)(place->next_number - path->runs.items);
    if (!PTRAIL_RESERVE(&path->runs, MOST_RUNS_OF_ROW))
        return ptrail_walker_check(walker, ptrail_out_of_memory());
    place->next_number = path->runs.items + path->runs.count;
    return true;
}

PTRAIL_ALWAYS_INLINE void take_rows(struct fast_path *fast_path, enum ptrail_detail detail) {
    struct ptrail_walker *walker = fast_path->reader.walker;
    struct ptrail_flow *flow = &walker->flow;
    struct ptrail_path *path = walker->path;
    struct place place = {flow->address, path->item_count, flow->returns.top, flow->returns.depth};
    struct ptrail_row row = {fast_path->first, flow->bits, ptrail_bit_count(flow->bits)};
    uint64_t last_address = walker->reader.position.packets.last_address, target = 0;
    unsigned used;
    for (;;) {
        fast_path->row_start = row.next;
        fast_path->pending_bits = row.bits = low_bits(row.bits, row.count);
        used = 0;
        if (detail != PTRAIL_DETAIL_COUNTS && !reserve_numbers(walker, &place))
            break;
        ptrail_row_gather(&fast_path->reader, &row, detail == PTRAIL_DETAIL_TIMES);
        if (row.has_target) {
            target = ptrail_common_tip_address(row.next, last_address);
            /* The plain walker takes the branches into and out of the kernel. */
            row.has_target = !ptrail_is_kernel_address(target ^ place.address);
        }
        if (PTRAIL_UNLIKELY(!(row.count | row.has_target)))
            break;
        place.left = PTRAIL_MIN(row.count, PTRAIL_LONG_RUN_BITS);
        unsigned carried = row.count - place.left;
        take_row(fast_path, &place, &row, row.bits >> carried, detail);
        used = row.count - carried - place.left;
        if (PTRAIL_UNLIKELY(place.exit == PTRAIL_RUN_NONE))
            break;
        row.count = carried + place.left;
        if (row.has_target) {
            unsigned pops = (place.exit == PTRAIL_RUN_RETURN_TO_TARGET) & (place.depth > 0);
            place.top -= pops;
            place.depth -= pops;
            place.address = last_address = target;
            row.next += ptrail_common_tip_size(row.next);
        }
    }

    struct ptrail_token_reader reader = reader_at_row(fast_path);
    flow->bits = read_row_again(fast_path, &reader, used);
    reader.position.packets.last_address = last_address;
    walker->reader = reader;
    flow->returns.top = place.top;
    flow->returns.depth = place.depth;
    if (place.next_number)
        path->runs.count = (size_t)(place.next_number - path->runs.items);
    if (place.items != path->item_count) {
        ptrail_walker_advance(walker, place.items - path->item_count);
        ptrail_walker_jump(walker, place.address, true);
    }
}

static bool may_begin_row(unsigned opcode, unsigned second_byte) {
    return opcode == PTRAIL_OPCODE_EXTENDED
               ? second_byte == PTRAIL_EXTENDED_LONG_TNT
               : !(opcode & 1) || ptrail_opcode_is_cyc(opcode) ||
                     ptrail_opcode_is_common_tip(opcode) || opcode == PTRAIL_OPCODE_MTC;
}

void ptrail_fast_path_run(struct ptrail_walker *walker) {
    const struct ptrail_position *position = &walker->reader.position;
    const struct ptrail_flow *flow = &walker->flow;
    struct ptrail_decoder *decoder = walker->decoder;
    uint64_t offset = position->packets.offset;
    const uint8_t *first = ptrail_bytes_at(&decoder->bytes, offset);
    if ((flow->bits == PTRAIL_NO_BITS && !may_begin_row(first[0], first[1])) ||
        position->packets.item_bytes || position->is_in_guest ||
        position->timer.now.coarse_tsc >= flow->owner.until_tsc || flow->owner.doubtful_epochs)
        return;
    struct fast_path fast_path;
    fast_path.first = first;
    fast_path.reader.walker = walker;
    fast_path.reader.limit =
        ptrail_bytes_at(&decoder->bytes, PTRAIL_MAX(walker->chunk->end, offset));
    fast_path.reader.saved.row_start = NULL;
    if (!ptrail_walker_check(walker, ptrail_run_caches_find(
                                         &decoder->run_caches, &decoder->runs, flow->owner.process,
                                         ptrail_walker_code(walker), &fast_path.cache)))
        return;
    if (walker->path->detail == PTRAIL_DETAIL_COUNTS)
        take_rows(&fast_path, PTRAIL_DETAIL_COUNTS);
    else if (walker->path->detail == PTRAIL_DETAIL_RUNS)
        take_rows(&fast_path, PTRAIL_DETAIL_RUNS);
    else
        take_rows(&fast_path, PTRAIL_DETAIL_TIMES);
}
