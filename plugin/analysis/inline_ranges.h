/* Cuts blocks where inlined calls begin and end, once for each block. */
#ifndef PTRAIL_ANALYSIS_INLINE_RANGES_H
#define PTRAIL_ANALYSIS_INLINE_RANGES_H

#include "analysis/segments.h"
#include "stack/effects.h"

/* Set the first two members and zero the rest. */
struct ptrail_inline_ranges {
    struct ptrail_effects *effects;
    const struct ptrail_source_reader *source;
    PTRAIL_ARRAY(struct ptrail_inline_range *) blocks; /* the first range, by block index */
    PTRAIL_ARRAY(uint8_t) has_source;                  /* by function index */
    struct ptrail_arena arena;
};

void ptrail_inline_ranges_deinit(struct ptrail_inline_ranges *ranges);

struct ptrail_error *ptrail_inline_ranges_cut(struct ptrail_inline_ranges *ranges,
                                              const struct ptrail_block *block);

static inline struct ptrail_error *ptrail_inline_ranges_of(struct ptrail_inline_ranges *ranges,
                                                           const struct ptrail_block *block,
                                                           struct ptrail_inline_range **first) {
    if (block->index >= ranges->blocks.count || !ranges->blocks.items[block->index])
        PTRAIL_TRY(ptrail_inline_ranges_cut(ranges, block));
    *first = ranges->blocks.items[block->index];
    return NULL;
}

#endif
