/* The hot loop. It parses TNT, TIP, PAD, MTC and CYC packets in place and takes a memoised run for
 * each, and stops before anything else with the walk as walker.c would have left it. */
#include "decode/walker.h"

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
struct sprint {
    const uint8_t *next, *limit;
    uint64_t key, last_address, depth, items;
    uint64_t reserve; /* outcomes that do not fit the key, below a leading 1 */
    const uint8_t *joined_begin, *joined_end; /* TNT packets that were taken ahead of their turn */
    const struct ptrail_block **step, **step_limit;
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

ALWAYS_INLINE void refill_from_reserve(struct sprint *sprint) {
    unsigned count = bit_count(sprint->reserve), left = count > TNT_BITS ? count - TNT_BITS : 0;
    sprint->key += (sprint->reserve >> left) - PTRAIL_NO_BITS;
    sprint->reserve = UINT64_C(1) << left | (sprint->reserve & ((UINT64_C(1) << left) - 1));
}

static bool is_short_tnt(unsigned opcode) {
    return !(opcode & 1) && opcode > OPCODE_EXTENDED;
}

/* One with 2, 4 or 6 bytes of address, the last being sign-extended. */
static bool is_common_tip(unsigned opcode) {
    return (opcode & 0x9f) == OPCODE_TIP && opcode != OPCODE_TIP;
}

ALWAYS_INLINE uint64_t take_target(struct sprint *sprint) {
    static const uint64_t updated_bits[] = {0, UINT16_MAX, UINT32_MAX, UINT64_MAX};
    unsigned form = *sprint->next >> 5;
    uint64_t payload = (uint64_t)((int64_t)(read_u64(sprint->next) << 8) >> 16);
    sprint->last_address ^= (sprint->last_address ^ payload) & updated_bits[form];
    sprint->next += 1 + 2 * form;
    return sprint->last_address;
}

ALWAYS_INLINE bool take_cycles(struct sprint *sprint, struct ptrail_walker *walker,
                               enum ptrail_detail detail) {
    const uint8_t *packet = sprint->next;
    uint64_t cycles = packet[0] >> 3;
    unsigned has_more = packet[0] >> 2 & 1; /* too erratic to branch on */
    if (UNLIKELY(has_more & (packet[1] | ptrail_cyc_may_hide_overflow(packet))))
        return false;
    sprint->next += 1 + has_more;
    if (detail == PTRAIL_DETAIL_TIMES)
        ptrail_timer_take_cycles(&walker->source.position.timer,
                                 has_more ? cycles | (uint64_t)(packet[1] >> 1) << 5 : cycles);
    return true;
}

/* Takes a packet that leaves the address alone, or gives false. */
ALWAYS_INLINE bool take_other(struct sprint *sprint, struct ptrail_walker *walker,
                              enum ptrail_detail detail) {
    const uint8_t *packet = sprint->next;
    if ((packet[0] & 3) == 3)
        return take_cycles(sprint, walker, detail);
    if (packet[0] == OPCODE_PAD) {
        sprint->next++;
        return true;
    }
    if (packet[0] == OPCODE_MTC) {
        struct ptrail_timer *timer = &walker->source.position.timer;
        ptrail_timer_take_mtc(timer, packet[1]);
        sprint->next += MTC_BYTES;
        return timer->now.coarse_tsc < walker->flow.owner.until_tsc;
    }
    if (packet[0] != OPCODE_EXTENDED || packet[1] != OPCODE_LONG_TNT || read_u64(packet) >> 17 == 0)
        return false;
    sprint->reserve = read_u64(packet) >> 16;
    sprint->next += 8;
    return true;
}

/* An MTC cuts a TNT short, which shifts all outcomes up to the next target into keys that are
 * seldom seen. Joining them again keeps to the runs that are in the cache. */
ALWAYS_INLINE void join_across_mtc(struct sprint *sprint, struct ptrail_walker *walker) {
    enum { MOST_PACKETS = 9 };
    sprint->reserve = *sprint->next++ >> 1;
    if (sprint->limit - sprint->next < MTC_BYTES + MOST_PACKETS ||
        walker->flow.owner.until_tsc != UINT64_MAX)
        return;
    const uint8_t *first = sprint->next + MTC_BYTES, *next = first;
    for (; next < first + MOST_PACKETS && is_short_tnt(*next); next++)
        sprint->reserve = join_bits(sprint->reserve, *next >> 1);
    if (next == first)
        return;
    ptrail_timer_take_mtc(&walker->source.position.timer, first[-1]);
    sprint->joined_begin = first;
    sprint->next = sprint->joined_end = next;
}

/* Gives the outcomes that are left, less those of joined packets that have not been begun: the
 * walker must find these where they are. To take their MTC twice does no harm. */
ALWAYS_INLINE uint64_t unjoin(struct sprint *sprint) {
    uint64_t bits = join_bits(sprint->key & PTRAIL_KEY_MASK, sprint->reserve);
    if (sprint->next != sprint->joined_end)
        return bits;
    while (sprint->next > sprint->joined_begin &&
           bit_count(bits) > bit_count(sprint->next[-1] >> 1))
        bits >>= bit_count(*--sprint->next >> 1);
    if (sprint->next == sprint->joined_begin)
        sprint->next -= MTC_BYTES;
    return bits;
}

/* Gives false unless the key then holds outcomes, or a target comes next. */
ALWAYS_INLINE bool find_branch_packet(struct sprint *sprint, struct ptrail_walker *walker,
                                      enum ptrail_detail detail) {
    do {
        if (UNLIKELY(sprint->reserve != PTRAIL_NO_BITS)) {
            refill_from_reserve(sprint);
            return true;
        }
        if (UNLIKELY(sprint->next >= sprint->limit))
            return false;
        unsigned opcode = *sprint->next;
        if (is_short_tnt(opcode)) {
            if (detail != PTRAIL_DETAIL_TIMES && UNLIKELY(sprint->next[1] == OPCODE_MTC)) {
                join_across_mtc(sprint, walker);
                refill_from_reserve(sprint);
                return true;
            }
            sprint->key += (opcode >> 1) - PTRAIL_NO_BITS;
            sprint->next++;
            return true;
        }
        if (is_common_tip(opcode))
            return true;
    } while (take_other(sprint, walker, detail));
    return false;
}

ALWAYS_INLINE bool has_deferred_target(struct sprint *sprint, struct ptrail_walker *walker) {
    if (sprint->next == sprint->joined_end)
        return false;
    while (sprint->next < sprint->limit && *sprint->next == OPCODE_PAD)
        sprint->next++;
    if (sprint->next >= sprint->limit || !is_common_tip(*sprint->next))
        return false;
    walker->flow.has_deferred = true;
    return true;
}

ALWAYS_INLINE bool reserve_steps(struct sprint *sprint, struct ptrail_walker *walker) {
    struct ptrail_path *path = walker->path;
    if (sprint->step)
        path->steps.count = (size_t)(sprint->step - path->steps.items);
    if (!PTRAIL_RESERVE(&path->steps, 2 * PTRAIL_RUN_STEPS)) {
        ptrail_walker_check(walker, ptrail_out_of_memory());
        return false;
    }
    sprint->step = path->steps.items + path->steps.count;
    sprint->step_limit = path->steps.items + path->steps.capacity - PTRAIL_RUN_STEPS;
    return true;
}

ALWAYS_INLINE void record_steps(struct sprint *sprint, struct ptrail_walker *walker,
                                const struct ptrail_runs *runs, size_t index,
                                enum ptrail_detail detail) {
    enum { HALF = PTRAIL_RUN_STEPS / 2 };
    const struct ptrail_run_steps steps = runs->run_steps.items[index];
    const struct ptrail_block *const *blocks = runs->steps.items + steps.first;
    memcpy(sprint->step, blocks, HALF * sizeof *blocks);
    if (UNLIKELY(steps.count > HALF))
        memcpy(sprint->step + HALF, blocks + HALF, HALF * sizeof *blocks);
    sprint->step += steps.count;

    uint64_t tsc = walker->source.position.timer.now.fine_tsc;
    if (detail == PTRAIL_DETAIL_TIMES && tsc != walker->anchored_tsc)
        ptrail_emit_anchor(walker, sprint->items + steps.lead, tsc);
}

ALWAYS_INLINE void take_run(struct sprint *sprint, struct ptrail_walker *walker,
                            const struct ptrail_runs *runs, const struct ptrail_run *run,
                            enum ptrail_detail detail) {
    if (detail != PTRAIL_DETAIL_COUNTS)
        record_steps(sprint, walker, runs, (size_t)(run - runs->runs.items), detail);
    sprint->items += run->instructions;
    /* Writing both slots is cheaper than a branch that cannot be predicted. */
    uint64_t address = ptrail_key_address(sprint->key);
    for (unsigned i = 0; i < PTRAIL_RUN_CALLS; i++)
        walker->flow.returns[(sprint->depth + i) % PTRAIL_RETURN_SLOTS] =
            address + (uint64_t)(int64_t)run->returns[i];
    sprint->depth += run->calls;
}

/* Gives 0 if the walk has failed. */
static uint32_t add_run(struct ptrail_walker *walker, struct ptrail_runs *runs, uint64_t key) {
    uint32_t offset = 0;
    ptrail_walker_check(walker, ptrail_runs_add(runs, &walker->decoder->graph, walker->code, key,
                                                walker->stream->thresholds.give_up, &offset));
    return offset;
}

/* Gives false for a run that cannot be taken, and if the walk has failed. */
ALWAYS_INLINE bool has_steps(struct ptrail_walker *walker, struct ptrail_runs *runs, size_t index) {
    if (!UNLIKELY(index >= runs->run_steps.count || !runs->run_steps.items[index].count))
        return true;
    return runs->runs.items[index].exit != PTRAIL_RUN_NONE &&
           ptrail_walker_check(walker,
                               ptrail_runs_list_steps(runs, &walker->decoder->graph, walker->code,
                                                      index, walker->stream->thresholds.give_up));
}

ALWAYS_INLINE void take_runs(struct sprint *sprint, struct ptrail_walker *walker,
                             struct ptrail_runs *runs, enum ptrail_detail detail) {
    struct ptrail_run *first = runs->runs.items, *previous = first;
    for (;;) {
        if ((sprint->key & PTRAIL_KEY_MASK) == PTRAIL_NO_BITS &&
            !find_branch_packet(sprint, walker, detail))
            return;
        if (detail != PTRAIL_DETAIL_COUNTS && UNLIKELY(sprint->step >= sprint->step_limit) &&
            !reserve_steps(sprint, walker))
            return;
        struct ptrail_run *run = ptrail_run_at(first, previous->successor);
        if (run->key != sprint->key) {
            uint32_t offset = *ptrail_runs_probe(runs, sprint->key);
            if (UNLIKELY(!offset)) {
                size_t previous_index = (size_t)(previous - first);
                if (!(offset = add_run(walker, runs, sprint->key)))
                    return;
                first = runs->runs.items;
                previous = first + previous_index;
            }
            previous->successor = offset;
            run = ptrail_run_at(first, offset);
        }
        previous = run;
        if (detail != PTRAIL_DETAIL_COUNTS && !has_steps(walker, runs, (size_t)(run - first)))
            return;

        if (run->exit == PTRAIL_RUN_DIRECT) {
            take_run(sprint, walker, runs, run, detail);
            sprint->key = run->next;
        } else if (run->exit == PTRAIL_RUN_COMPRESSED_RETURN) {
            if (UNLIKELY(!sprint->depth))
                return;
            uint64_t address = walker->flow.returns[--sprint->depth % PTRAIL_RETURN_SLOTS];
            take_run(sprint, walker, runs, run, detail);
            sprint->key = address << PTRAIL_KEY_BITS | run->next;
        } else {
            if (UNLIKELY(run->exit == PTRAIL_RUN_NONE) ||
                (UNLIKELY(run->next != PTRAIL_NO_BITS) && !has_deferred_target(sprint, walker)))
                return;
            take_run(sprint, walker, runs, run, detail);
            sprint->depth -= run->exit == PTRAIL_RUN_RETURN_TO_TARGET && sprint->depth;
            sprint->key = take_target(sprint) << PTRAIL_KEY_BITS | run->next;
        }
    }
}

ALWAYS_INLINE void sprint_with(struct ptrail_walker *walker, struct ptrail_runs *runs,
                               enum ptrail_detail detail) {
    struct ptrail_flow *flow = &walker->flow;
    struct ptrail_source_state *position = &walker->source.position;
    const uint8_t *start = ptrail_packets_at(walker->source.packets, position->offset);
    uint64_t limit = PTRAIL_MIN(walker->segment->end, walker->source.end - MARGIN_BYTES);
    struct sprint sprint = {
        .next = start,
        .limit = ptrail_packets_at(walker->source.packets, PTRAIL_MAX(limit, position->offset)),
        .key = flow->address << PTRAIL_KEY_BITS | PTRAIL_NO_BITS,
        .last_address = position->last_address,
        .depth = flow->depth,
        .items = walker->path->item_count,
        .reserve = flow->bits};
    if (detail != PTRAIL_DETAIL_COUNTS && !reserve_steps(&sprint, walker))
        return;

    take_runs(&sprint, walker, runs, detail);

    flow->bits = unjoin(&sprint);
    flow->depth = sprint.depth;
    position->offset += (uint64_t)(sprint.next - start);
    position->last_address = sprint.last_address;
    if (detail != PTRAIL_DETAIL_COUNTS)
        walker->path->steps.count = (size_t)(sprint.step - walker->path->steps.items);
    if (sprint.items != walker->path->item_count) {
        walker->path->item_count = sprint.items;
        flow->is_in_gap = false;
        flow->comeback = 0;
        ptrail_walker_jump(walker, ptrail_key_address(sprint.key), true);
    }
}

void ptrail_sprint(struct ptrail_walker *walker) {
    const struct ptrail_source_state *position = &walker->source.position;
    if (!ptrail_key_can_hold(walker->flow.address) ||
        !ptrail_key_can_hold(position->last_address) ||
        position->timer.now.coarse_tsc >= walker->flow.owner.until_tsc ||
        walker->flow.owner.doubtful_epochs)
        return;
    enum ptrail_detail detail = walker->path->detail;
    struct ptrail_runs *runs;
    if (!ptrail_walker_check(walker, ptrail_decoder_runs(walker->decoder, walker->code, &runs)))
        return;
    if (detail == PTRAIL_DETAIL_COUNTS)
        sprint_with(walker, runs, PTRAIL_DETAIL_COUNTS);
    else if (detail == PTRAIL_DETAIL_STEPS)
        sprint_with(walker, runs, PTRAIL_DETAIL_STEPS);
    else
        sprint_with(walker, runs, PTRAIL_DETAIL_TIMES);
}
