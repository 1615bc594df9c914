#include "decode/walker/fast_path.h"

#include "decode/walker/recovery.h"
#include "decode/walker/take_runs.h"

/* Rows are read ahead, and that work is lost where the plain walker must take over. So the number
 * that is read at once starts small, and smaller still while that keeps happening. */
enum { FEWEST_ROWS = 1, FIRST_ROWS = 16, MOST_ROWS = 64 };

/* Waiting for memory would be most of the cost. But a row most often begins at the target of the
 * one before, so its long run can be fetched before the walk is there. This is only a guess. */
static void fetch_long_runs(const struct ptrail_fast_walk *walk, const struct ptrail_row *rows,
                            size_t count, uint32_t *offsets) {
    const struct ptrail_long_runs *long_runs = &walk->cache->long_runs;
    const uint32_t *slots = long_runs->slots;
    const uint64_t *words = long_runs->words.items;
    unsigned shift = long_runs->shift;
    uint64_t address = walk->place.address;
    for (size_t i = 0; i < count; address = rows[i++].target) {
        uint64_t hash = ptrail_long_run_hash(address, rows[i].key);
        uint32_t first = ptrail_long_run_offset(slots[hash >> shift], hash);
        uint32_t second = ptrail_long_run_offset(slots[(hash >> shift) + 1], hash);
        uint32_t offset = PTRAIL_MIN(first, second);
        offset &= -(uint32_t)!(offset >> PTRAIL_LONG_RUN_OFFSET_BITS);
        offsets[i] = offset;
        __builtin_prefetch(words + offset + PTRAIL_LONG_RUN_RETURNS - 1);
        __builtin_prefetch(words + offset + 2 * PTRAIL_LONG_RUN_RETURNS + 3);
    }
}

/* Takes rows while they have long runs. `*left` tells what ptrail_take_row() is to take of the row
 * that it stops at. */
PTRAIL_ALWAYS_INLINE size_t take_long_runs(struct ptrail_fast_walk *walk,
                                           const struct ptrail_row *rows, const uint32_t *offsets,
                                           size_t index, size_t count, int *left, bool lists_runs) {
    struct ptrail_walker *walker = walk->walker;
    const uint64_t *words = walk->cache->long_runs.words.items;
    struct ptrail_fast_place place = walk->place;
    for (; index < count; index++) {
        const struct ptrail_long_run *run = ptrail_long_run_at(words, offsets[index]);
        uint64_t key = rows[index].key;
        if ((PTRAIL_UNLIKELY(run->address != place.address) || PTRAIL_UNLIKELY(run->key != key) ||
             PTRAIL_UNLIKELY(!ptrail_long_run_fits(run, place.top))) &&
            !(run = ptrail_find_long_run(&walk->cache->long_runs, place.address, key, place.top,
                                         &walk->missed_hash)))
            break;
        ptrail_take_long_run(&place, walker, run, rows[index].target, lists_runs);
        if (PTRAIL_UNLIKELY(run->flags & PTRAIL_LONG_RUN_PARTIAL)) {
            *left = run->left_bits;
            break;
        }
    }
    walk->place = place;
    return index;
}

/* Gives the number of rows that were taken whole. */
static size_t take_rows(struct ptrail_fast_walk *walk, const struct ptrail_row *rows,
                        size_t count) {
    enum ptrail_detail detail = walk->walker->path->detail;
    uint32_t offsets[MOST_ROWS];
    if (detail != PTRAIL_DETAIL_TIMES)
        fetch_long_runs(walk, rows, count, offsets);
    for (size_t index = 0; index < count; index++) {
        int left = -1;
        if (walk->bits == PTRAIL_NO_BITS && detail == PTRAIL_DETAIL_COUNTS)
            index = take_long_runs(walk, rows, offsets, index, count, &left, false);
        else if (walk->bits == PTRAIL_NO_BITS && detail == PTRAIL_DETAIL_RUNS)
            index = take_long_runs(walk, rows, offsets, index, count, &left, true);
        if (index == count || !ptrail_take_row(walk, &rows[index], left))
            return index;
    }
    return count;
}

/* Moves the walker past the packets of `count` rows and of the one that the walk stopped in, as far
 * as it would have read by itself. */
static void catch_up(const struct ptrail_fast_walk *walk, const struct ptrail_row *rows,
                     size_t count) {
    struct ptrail_walker *walker = walk->walker;
    size_t used = 0, targets = 0;
    for (size_t i = 0; i <= count; i++) {
        unsigned outcomes;
        ptrail_row_bits(&rows[i], &outcomes);
        used += outcomes;
        targets += i < count && rows[i].key & PTRAIL_ROW_HAS_TARGET;
    }
    used -= walk->unused_bits;
    size_t read = ptrail_bit_count(walker->flow.bits);
    for (struct ptrail_token token; read < used || targets;) {
        ptrail_token_reader_read(&walker->reader, &token);
        if (token.kind == PTRAIL_TOKEN_BITS) {
            walker->flow.bits = token.value;
            read += ptrail_bit_count(token.value);
        } else {
            targets--;
        }
    }
    walker->flow.bits = ptrail_newest_bits(walker->flow.bits, (unsigned)(read - used));
}

/* Gives false where the fast path ends. */
static bool take_some_rows(struct ptrail_fast_walk *walk, struct ptrail_row_reader *reader,
                           size_t most) {
    struct ptrail_walker *walker = walk->walker;
    struct ptrail_path *path = walker->path;
    bool lists_runs = path->detail != PTRAIL_DETAIL_COUNTS;
    if (!ptrail_long_runs_prepare(&walk->cache->long_runs) ||
        (lists_runs &&
         !PTRAIL_RESERVE(&path->runs, most * PTRAIL_MOST_RUNS_OF_ROW + PTRAIL_LONG_RUN_RUNS)))
        return ptrail_walker_check(walker, ptrail_out_of_memory());
    walk->place.next_number = lists_runs ? path->runs.items + path->runs.count : NULL;
    walk->bits = PTRAIL_NO_BITS;
    reader->bits = walker->flow.bits;

    struct ptrail_row rows[MOST_ROWS];
    size_t count = ptrail_rows_read(reader, rows, most), taken = take_rows(walk, rows, count);
    if (lists_runs)
        path->runs.count = (size_t)(walk->place.next_number - path->runs.items);
    if (taken == count) {
        walker->reader.position = reader->position;
        walker->flow.bits = ptrail_join_bits(walk->bits, reader->bits);
    } else if (!walker->failure) {
        catch_up(walk, rows, taken);
    }
    walker->decoder->lost_rows = taken < count && most < MOST_ROWS;
    return taken == most;
}

/* Code that is not followed stays so until a branch enters or leaves the kernel. Missing code is
 * different, as any target may lead out of it. */
static bool may_skip_rows(const struct ptrail_walker *walker) {
    const struct ptrail_flow *flow = &walker->flow;
    return !flow->has_deferred && flow->address && (flow->is_hidden || !flow->owner.process) &&
           flow->is_hidden == ptrail_recovery_hides(walker, flow->address);
}

static void skip_rows(struct ptrail_walker *walker, struct ptrail_row_reader *reader) {
    struct ptrail_row rows[MOST_ROWS];
    while (ptrail_rows_read(reader, rows, MOST_ROWS) == MOST_ROWS)
        continue;
    walker->reader.position = reader->position;
}

void ptrail_fast_path_run(struct ptrail_walker *walker) {
    const struct ptrail_bookmark *position = &walker->reader.position;
    const struct ptrail_flow *flow = &walker->flow;
    struct ptrail_decoder *decoder = walker->decoder;
    if ((flow->bits == PTRAIL_NO_BITS &&
         !ptrail_row_may_begin(ptrail_bytes_at(&decoder->bytes, position->packets.offset))) ||
        position->packets.item_bytes || position->timer.now.coarse_tsc >= flow->owner.until_tsc ||
        (flow->is_skipping ? !may_skip_rows(walker)
                           : position->is_in_guest || flow->owner.doubtful_epochs))
        return;
    struct ptrail_row_reader reader = {&decoder->bytes,
                                       walker->chunk->end,
                                       flow->owner.until_tsc,
                                       walker->path->detail == PTRAIL_DETAIL_TIMES,
                                       ptrail_is_kernel_address(flow->address),
                                       *position,
                                       PTRAIL_NO_BITS};
    if (flow->is_skipping) {
        skip_rows(walker, &reader);
        return;
    }
    struct ptrail_fast_walk walk = {walker, NULL, {flow->address, walker->path->item_count}};
    if (!ptrail_walker_check(walker, ptrail_run_caches_find(
                                         &decoder->run_caches, &decoder->runs, flow->owner.process,
                                         ptrail_walker_code(walker), &walk.cache)))
        return;
    ptrail_place_read_stack(&walk.place, &walker->flow.returns);
    size_t most = decoder->lost_rows ? FEWEST_ROWS : FIRST_ROWS;
    while (take_some_rows(&walk, &reader, most))
        most = PTRAIL_MIN(2 * most, MOST_ROWS);
    ptrail_place_write_stack(&walk.place, &walker->flow.returns);
    if (walk.place.items != walker->path->item_count) {
        ptrail_walker_advance(walker, walk.place.items - walker->path->item_count);
        ptrail_walker_jump(walker, walk.place.address, true);
    }
}
