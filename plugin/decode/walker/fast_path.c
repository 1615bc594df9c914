/* The hot loop. It parses TNT, TIP, PAD, MTC and CYC packets in place and takes a memoised run for
 * each, and stops before anything else with the walk as walker.c would have left it. */
#include "decode/walker/walker.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    /* Staying this far from the block's end makes bounds checks within a packet needless. */
    MARGIN_BYTES = 16,
    TNT_BITS = PTRAIL_KEY_BITS - 1,
    OPCODE_PAD = 0x00,
    OPCODE_EXTENDED = 0x02,
    OPCODE_LONG_TNT = 0xa3,
    OPCODE_MTC = 0x59,
    OPCODE_TIP = 0x0d,
    MTC_BYTES = 2,
};

/* Kept apart from the walk, so that the compiler can hold it in registers. */
struct fast_path {
    const uint8_t *next, *limit;
    uint64_t key, last_address, depth, items;
    uint64_t reserve; /* outcomes that do not fit the key, below a leading 1 */
    const uint8_t *joined_begin, *joined_end; /* TNT packets that were taken ahead of their turn */
    const struct ptrail_block **next_block, **block_limit;
};

static uint64_t read_u64(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static unsigned bit_count(uint64_t bits) {
    return 63 - (unsigned)__builtin_clzll(bits);
}

static uint64_t join_bits(uint64_t older, uint64_t newer) {
    return ((older - 1) << bit_count(newer)) + newer;
}

ALWAYS_INLINE void refill_from_reserve(struct fast_path *fast_path) {
    unsigned count = bit_count(fast_path->reserve), left = count > TNT_BITS ? count - TNT_BITS : 0;
    fast_path->key += (fast_path->reserve >> left) - PTRAIL_NO_BITS;
    fast_path->reserve = UINT64_C(1) << left | (fast_path->reserve & ((UINT64_C(1) << left) - 1));
}

static bool is_short_tnt(unsigned opcode) {
    return !(opcode & 1) && opcode > OPCODE_EXTENDED;
}

/* One with 2, 4 or 6 bytes of address, the last being sign-extended. */
static bool is_common_tip(unsigned opcode) {
    return (opcode & 0x9f) == OPCODE_TIP && opcode != OPCODE_TIP;
}

ALWAYS_INLINE uint64_t take_target(struct fast_path *fast_path) {
    static const uint64_t updated_bits[] = {0, UINT16_MAX, UINT32_MAX, UINT64_MAX};
    unsigned form = *fast_path->next >> 5;
    uint64_t payload = (uint64_t)((int64_t)(read_u64(fast_path->next) << 8) >> 16);
    fast_path->last_address ^= (fast_path->last_address ^ payload) & updated_bits[form];
    fast_path->next += 1 + 2 * form;
    return fast_path->last_address;
}

ALWAYS_INLINE bool take_cycles(struct fast_path *fast_path, struct ptrail_walker *walker,
                               enum ptrail_detail detail) {
    const uint8_t *packet = fast_path->next;
    uint64_t cycles = packet[0] >> 3;
    unsigned has_more = packet[0] >> 2 & 1; /* too erratic to branch on */
    if (UNLIKELY(has_more & (packet[1] | ptrail_cyc_may_hide_overflow(packet))))
        return false;
    fast_path->next += 1 + has_more;
    if (detail == PTRAIL_DETAIL_TIMES)
        ptrail_timer_take_cycles(&walker->reader.position.timer,
                                 has_more ? cycles | (uint64_t)(packet[1] >> 1) << 5 : cycles);
    return true;
}

/* Takes a packet that leaves the address alone, or gives false. */
ALWAYS_INLINE bool take_other(struct fast_path *fast_path, struct ptrail_walker *walker,
                              enum ptrail_detail detail) {
    const uint8_t *packet = fast_path->next;
    if ((packet[0] & 3) == 3)
        return take_cycles(fast_path, walker, detail);
    if (packet[0] == OPCODE_PAD) {
        fast_path->next++;
        return true;
    }
    if (packet[0] == OPCODE_MTC) {
        struct ptrail_timer *timer = &walker->reader.position.timer;
        ptrail_timer_take_mtc(timer, packet[1]);
        fast_path->next += MTC_BYTES;
        return timer->now.coarse_tsc < walker->flow.owner.until_tsc;
    }
    if (packet[0] != OPCODE_EXTENDED || packet[1] != OPCODE_LONG_TNT || read_u64(packet) >> 17 == 0)
        return false;
    fast_path->reserve = read_u64(packet) >> 16;
    fast_path->next += 8;
    return true;
}

/* An MTC cuts a TNT short, which shifts all outcomes up to the next target into keys that are
 * seldom seen. Joining them again keeps to the runs that are in the cache. */
ALWAYS_INLINE void join_across_mtc(struct fast_path *fast_path, struct ptrail_walker *walker) {
    enum { MOST_PACKETS = 9 };
    fast_path->reserve = *fast_path->next++ >> 1;
    if (fast_path->limit - fast_path->next < MTC_BYTES + MOST_PACKETS ||
        walker->flow.owner.until_tsc != UINT64_MAX)
        return;
    const uint8_t *first = fast_path->next + MTC_BYTES, *next = first;
    for (; next < first + MOST_PACKETS && is_short_tnt(*next); next++)
        fast_path->reserve = join_bits(fast_path->reserve, *next >> 1);
    if (next == first)
        return;
    ptrail_timer_take_mtc(&walker->reader.position.timer, first[-1]);
    fast_path->joined_begin = first;
    fast_path->next = fast_path->joined_end = next;
}

/* Gives the outcomes that are left, less those of joined packets that have not been begun: the
 * walker must find these where they are. To take their MTC twice does no harm. */
ALWAYS_INLINE uint64_t unjoin(struct fast_path *fast_path) {
    uint64_t bits = join_bits(fast_path->key & PTRAIL_KEY_MASK, fast_path->reserve);
    if (fast_path->next != fast_path->joined_end)
        return bits;
    while (fast_path->next > fast_path->joined_begin &&
           bit_count(bits) > bit_count(fast_path->next[-1] >> 1))
        bits >>= bit_count(*--fast_path->next >> 1);
    if (fast_path->next == fast_path->joined_begin)
        fast_path->next -= MTC_BYTES;
    return bits;
}

/* Gives false unless the key then holds outcomes, or a target comes next. */
ALWAYS_INLINE bool find_branch_packet(struct fast_path *fast_path, struct ptrail_walker *walker,
                                      enum ptrail_detail detail) {
    do {
        if (UNLIKELY(fast_path->reserve != PTRAIL_NO_BITS)) {
            refill_from_reserve(fast_path);
            return true;
        }
        if (UNLIKELY(fast_path->next >= fast_path->limit))
            return false;
        unsigned opcode = *fast_path->next;
        if (is_short_tnt(opcode)) {
            if (detail != PTRAIL_DETAIL_TIMES && UNLIKELY(fast_path->next[1] == OPCODE_MTC)) {
                join_across_mtc(fast_path, walker);
                refill_from_reserve(fast_path);
                return true;
            }
            fast_path->key += (opcode >> 1) - PTRAIL_NO_BITS;
            fast_path->next++;
            return true;
        }
        if (is_common_tip(opcode))
            return true;
    } while (take_other(fast_path, walker, detail));
    return false;
}

ALWAYS_INLINE bool has_deferred_target(struct fast_path *fast_path, struct ptrail_walker *walker) {
    if (fast_path->next == fast_path->joined_end)
        return false;
    while (fast_path->next < fast_path->limit && *fast_path->next == OPCODE_PAD)
        fast_path->next++;
    if (fast_path->next >= fast_path->limit || !is_common_tip(*fast_path->next))
        return false;
    walker->flow.has_deferred = true;
    return true;
}

ALWAYS_INLINE bool reserve_blocks(struct fast_path *fast_path, struct ptrail_walker *walker) {
    struct ptrail_path *path = walker->path;
    if (fast_path->next_block)
        path->blocks.count = (size_t)(fast_path->next_block - path->blocks.items);
    if (!PTRAIL_RESERVE(&path->blocks, 2 * PTRAIL_RUN_BLOCKS)) {
        ptrail_walker_check(walker, ptrail_out_of_memory());
        return false;
    }
    fast_path->next_block = path->blocks.items + path->blocks.count;
    fast_path->block_limit = path->blocks.items + path->blocks.capacity - PTRAIL_RUN_BLOCKS;
    return true;
}

ALWAYS_INLINE void record_blocks(struct fast_path *fast_path, struct ptrail_walker *walker,
                                 const struct ptrail_run_cache *runs, size_t index,
                                 enum ptrail_detail detail) {
    enum { HALF = PTRAIL_RUN_BLOCKS / 2 };
    const struct ptrail_run_blocks listed = runs->run_blocks.items[index];
    const struct ptrail_block *const *blocks = runs->blocks.items + listed.first;
    memcpy(fast_path->next_block, blocks, HALF * sizeof *blocks);
    if (UNLIKELY(listed.count > HALF))
        memcpy(fast_path->next_block + HALF, blocks + HALF, HALF * sizeof *blocks);
    fast_path->next_block += listed.count;

    uint64_t tsc = walker->reader.position.timer.now.fine_tsc;
    if (detail == PTRAIL_DETAIL_TIMES && tsc != walker->anchored_tsc)
        ptrail_emit_anchor(walker, fast_path->items + listed.lead, tsc);
}

ALWAYS_INLINE void take_run(struct fast_path *fast_path, struct ptrail_walker *walker,
                            const struct ptrail_run_cache *runs, const struct ptrail_run *run,
                            enum ptrail_detail detail) {
    if (detail != PTRAIL_DETAIL_COUNTS)
        record_blocks(fast_path, walker, runs, (size_t)(run - runs->runs.items), detail);
    fast_path->items += run->instructions;
    /* Writing both slots is cheaper than a branch that cannot be predicted. */
    uint64_t address = ptrail_key_address(fast_path->key);
    for (unsigned i = 0; i < PTRAIL_RUN_CALLS; i++)
        walker->flow.returns[(fast_path->depth + i) % PTRAIL_RETURN_SLOTS] =
            address + (uint64_t)(int64_t)run->returns[i];
    fast_path->depth += run->calls;
}

/* Gives 0 if the walk has failed. */
static uint32_t add_run(struct ptrail_walker *walker, struct ptrail_run_cache *runs, uint64_t key) {
    uint32_t offset = 0;
    ptrail_walker_check(walker,
                        ptrail_run_cache_add(runs, &walker->decoder->graph, walker->code, key,
                                             walker->stream->thresholds.give_up, &offset));
    return offset;
}

/* Gives false for a run that cannot be taken, and if the walk has failed. */
ALWAYS_INLINE bool has_blocks(struct ptrail_walker *walker, struct ptrail_run_cache *runs,
                              size_t index) {
    if (!UNLIKELY(index >= runs->run_blocks.count || !runs->run_blocks.items[index].count))
        return true;
    return runs->runs.items[index].exit != PTRAIL_RUN_NONE &&
           ptrail_walker_check(
               walker, ptrail_run_cache_list_blocks(runs, &walker->decoder->graph, walker->code,
                                                    index, walker->stream->thresholds.give_up));
}

ALWAYS_INLINE void take_runs(struct fast_path *fast_path, struct ptrail_walker *walker,
                             struct ptrail_run_cache *runs, enum ptrail_detail detail) {
    struct ptrail_run *first = runs->runs.items, *previous = first;
    for (;;) {
        if ((fast_path->key & PTRAIL_KEY_MASK) == PTRAIL_NO_BITS &&
            !find_branch_packet(fast_path, walker, detail))
            return;
        if (detail != PTRAIL_DETAIL_COUNTS &&
            UNLIKELY(fast_path->next_block >= fast_path->block_limit) &&
            !reserve_blocks(fast_path, walker))
            return;
        struct ptrail_run *run = ptrail_run_at(first, previous->successor);
        if (run->key != fast_path->key) {
            uint32_t offset = *ptrail_run_cache_probe(runs, fast_path->key);
            if (UNLIKELY(!offset)) {
                size_t previous_index = (size_t)(previous - first);
                if (!(offset = add_run(walker, runs, fast_path->key)))
                    return;
                first = runs->runs.items;
                previous = first + previous_index;
            }
            previous->successor = offset;
            run = ptrail_run_at(first, offset);
        }
        previous = run;
        if (detail != PTRAIL_DETAIL_COUNTS && !has_blocks(walker, runs, (size_t)(run - first)))
            return;

        if (run->exit == PTRAIL_RUN_DIRECT) {
            take_run(fast_path, walker, runs, run, detail);
            fast_path->key = run->next;
        } else if (run->exit == PTRAIL_RUN_COMPRESSED_RETURN) {
            if (UNLIKELY(!fast_path->depth))
                return;
            uint64_t address = walker->flow.returns[--fast_path->depth % PTRAIL_RETURN_SLOTS];
            take_run(fast_path, walker, runs, run, detail);
            fast_path->key = address << PTRAIL_KEY_BITS | run->next;
        } else {
            if (UNLIKELY(run->exit == PTRAIL_RUN_NONE) ||
                (UNLIKELY(run->next != PTRAIL_NO_BITS) && !has_deferred_target(fast_path, walker)))
                return;
            take_run(fast_path, walker, runs, run, detail);
            fast_path->depth -= run->exit == PTRAIL_RUN_RETURN_TO_TARGET && fast_path->depth;
            fast_path->key = take_target(fast_path) << PTRAIL_KEY_BITS | run->next;
        }
    }
}

ALWAYS_INLINE void fast_path_with(struct ptrail_walker *walker, struct ptrail_run_cache *runs,
                                  enum ptrail_detail detail) {
    struct ptrail_flow *flow = &walker->flow;
    struct ptrail_token_reader_state *position = &walker->reader.position;
    const uint8_t *start = ptrail_packets_at(walker->reader.packets, position->offset);
    uint64_t limit = PTRAIL_MIN(walker->chunk->end, walker->reader.end - MARGIN_BYTES);
    struct fast_path fast_path = {
        .next = start,
        .limit = ptrail_packets_at(walker->reader.packets, PTRAIL_MAX(limit, position->offset)),
        .key = flow->address << PTRAIL_KEY_BITS | PTRAIL_NO_BITS,
        .last_address = position->last_address,
        .depth = flow->depth,
        .items = walker->path->item_count,
        .reserve = flow->bits};
    if (detail != PTRAIL_DETAIL_COUNTS && !reserve_blocks(&fast_path, walker))
        return;

    take_runs(&fast_path, walker, runs, detail);

    flow->bits = unjoin(&fast_path);
    flow->depth = fast_path.depth;
    position->offset += (uint64_t)(fast_path.next - start);
    position->last_address = fast_path.last_address;
    if (detail != PTRAIL_DETAIL_COUNTS)
        walker->path->blocks.count = (size_t)(fast_path.next_block - walker->path->blocks.items);
    if (fast_path.items != walker->path->item_count) {
        walker->path->item_count = fast_path.items;
        flow->is_in_gap = false;
        flow->expected_address = 0;
        ptrail_walker_jump(walker, ptrail_key_address(fast_path.key), true);
    }
}

void ptrail_fast_path_run(struct ptrail_walker *walker) {
    const struct ptrail_token_reader_state *position = &walker->reader.position;
    if (!ptrail_key_can_hold(walker->flow.address) ||
        !ptrail_key_can_hold(position->last_address) ||
        position->timer.now.coarse_tsc >= walker->flow.owner.until_tsc ||
        walker->flow.owner.doubtful_epochs)
        return;
    enum ptrail_detail detail = walker->path->detail;
    struct ptrail_run_cache *runs;
    if (!ptrail_walker_check(walker,
                             ptrail_decoder_run_cache(walker->decoder, walker->code, &runs)))
        return;
    if (detail == PTRAIL_DETAIL_COUNTS)
        fast_path_with(walker, runs, PTRAIL_DETAIL_COUNTS);
    else if (detail == PTRAIL_DETAIL_BLOCKS)
        fast_path_with(walker, runs, PTRAIL_DETAIL_BLOCKS);
    else
        fast_path_with(walker, runs, PTRAIL_DETAIL_TIMES);
}
