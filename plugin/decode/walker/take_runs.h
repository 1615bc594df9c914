/* Following the outcomes of a row with runs and long runs. */
#ifndef PTRAIL_DECODE_WALKER_TAKE_RUNS_H
#define PTRAIL_DECODE_WALKER_TAKE_RUNS_H

#include "decode/packets/rows.h"
#include "decode/walker/state.h"

#include <emmintrin.h>

/* All that changes with each run. Loops copy it, so that the compiler can hold it in registers. */
struct ptrail_fast_place {
    uint64_t address, items;
    uint32_t *next_number; /* in the path, if it lists runs */
    /* These stand for the top of the return stack, and for where that would make it full. */
    uint64_t *top, *ceiling;
};

struct ptrail_fast_walk {
    struct ptrail_walker *walker;
    struct ptrail_run_cache *cache;
    struct ptrail_fast_place place;
    uint64_t bits;        /* outcomes of earlier rows that are still to be used */
    uint64_t missed_hash; /* of the row that has just been found to have no long run */
    unsigned unused_bits; /* where it stopped: how many were left, of its row and earlier ones */
};

/* A row needs at most a run for each of its outcomes and those left over, and one for its target.
 */
enum { PTRAIL_MOST_RUNS_OF_ROW = 64 };

/* Takes the row from `left` outcomes before its end on, or all of it if `left` is negative. A
 * whole row that is untimed and has no outcomes before it must have been looked up already. Gives
 * false if the plain walker must go on. */
bool ptrail_take_row(struct ptrail_fast_walk *walk, const struct ptrail_row *row, int left);

PTRAIL_ALWAYS_INLINE void ptrail_place_read_stack(struct ptrail_fast_place *place,
                                                  struct ptrail_return_stack *stack) {
    place->top = ptrail_return_stack_top(stack);
    place->ceiling = place->top - stack->top + stack->base + PTRAIL_MOST_RETURNS;
}

PTRAIL_ALWAYS_INLINE void ptrail_place_write_stack(const struct ptrail_fast_place *place,
                                                   struct ptrail_return_stack *stack) {
    stack->top = (uint32_t)(place->top - stack->slots - PTRAIL_RETURN_MARGIN);
}

PTRAIL_ALWAYS_INLINE void ptrail_place_limit_stack(struct ptrail_fast_place *place,
                                                   struct ptrail_walker *walker, unsigned fall) {
    if (!PTRAIL_UNLIKELY(place->ceiling - fall < place->top))
        return;
    ptrail_place_write_stack(place, &walker->flow.returns);
    ptrail_return_stack_limit(&walker->flow.returns, fall);
    ptrail_place_read_stack(place, &walker->flow.returns);
}

PTRAIL_ALWAYS_INLINE void ptrail_place_pop_if_any(struct ptrail_fast_place *place) {
    place->top -= place->top[-1] != 0;
}

/* One load of both would wait until the two stores that it spans have reached the cache. */
PTRAIL_ALWAYS_INLINE __m128i ptrail_load_pair(const uint64_t *pair) {
    return _mm_castps_si128(
        _mm_loadh_pi(_mm_castsi128_ps(_mm_loadu_si64(pair)), (const __m64 *)(pair + 1)));
}

PTRAIL_ALWAYS_INLINE bool ptrail_long_run_fits(const struct ptrail_long_run *run,
                                               const uint64_t *top) {
    _Static_assert(PTRAIL_LONG_RUN_RETURNS == 4, "two vectors hold the addresses");
    static const uint16_t compared[] = {0, 0xf000, 0xff00, 0xfff0, 0xffff};
    const __m128i *popped = (const __m128i *)run;
    __m128i older = _mm_cmpeq_epi32(_mm_loadu_si128(popped - 2), ptrail_load_pair(top - 4));
    __m128i newer = _mm_cmpeq_epi32(_mm_loadu_si128(popped - 1), ptrail_load_pair(top - 2));
    return !(~_mm_movemask_epi8(_mm_packs_epi32(older, newer)) & compared[run->pops]);
}

/* Writing a fixed number of slots is cheaper than a branch that cannot be predicted. */
PTRAIL_ALWAYS_INLINE void ptrail_take_long_run(struct ptrail_fast_place *place,
                                               struct ptrail_walker *walker,
                                               const struct ptrail_long_run *run, uint64_t target,
                                               bool lists_runs) {
    size_t pushes = run->pushes;
    unsigned flags = run->flags;
    place->top -= run->pops;
    memcpy(place->top, run->pushed, PTRAIL_LONG_RUN_RETURNS * sizeof *run->pushed);
    place->top += pushes;
    place->items += run->instructions;
    place->address = run->next | (target & -(uint64_t)(flags & PTRAIL_LONG_RUN_TO_TARGET));
    if (lists_runs) {
        memcpy(place->next_number, run->pushed + pushes, PTRAIL_LONG_RUN_RUNS * sizeof(uint32_t));
        place->next_number += run->run_count;
    }
    ptrail_place_limit_stack(place, walker, run->fall);
    if (!PTRAIL_UNLIKELY(flags & (PTRAIL_LONG_RUN_RETURNS_TO_TARGET | PTRAIL_LONG_RUN_CHANGEABLE)))
        return;
    if (flags & PTRAIL_LONG_RUN_RETURNS_TO_TARGET)
        ptrail_place_pop_if_any(place);
    if (flags & PTRAIL_LONG_RUN_CHANGEABLE)
        walker->ran_changeable_code = true;
}

/* Gives the long run for `key` that fits the return stack, or else null and the hash to add one by.
 *
 * The first long run for a key is found by the key alone, so that it can be fetched before the
 * stack is known. Those that return elsewhere are found by their two newest returns too. */
const struct ptrail_long_run *ptrail_find_long_run(const struct ptrail_long_runs *long_runs,
                                                   uint64_t address, uint64_t key,
                                                   const uint64_t *top, uint64_t *hash);

#endif
