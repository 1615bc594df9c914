#include "analysis/inline_ranges.h"

#include "base/array.h"

#include <stdlib.h>

enum { NOT_ASKED, WITHOUT_SOURCE, WITH_SOURCE };

void ptrail_inline_ranges_deinit(struct ptrail_inline_ranges *ranges) {
    free(ranges->blocks.items);
    free(ranges->has_source.items);
    ptrail_arena_deinit(&ranges->arena);
}

/* Asking about an address is slow, so it is not done in functions that have no lines. */
static struct ptrail_error *has_source(struct ptrail_inline_ranges *ranges,
                                       const struct ptrail_function *function, bool *has) {
    if (!PTRAIL_REACH(&ranges->has_source, function->index))
        return ptrail_out_of_memory();
    uint8_t *answer = &ranges->has_source.items[function->index];
    if (*answer == NOT_ASKED) {
        const struct ptrail_place *place;
        PTRAIL_TRY(ranges->source->describe(ranges->source->context, function->space,
                                            function->address, &place));
        *answer = place->scopes[0].file ? WITH_SOURCE : WITHOUT_SOURCE;
    }
    *has = *answer == WITH_SOURCE;
    return NULL;
}

static struct ptrail_error *find_inlined(const struct ptrail_inline_ranges *ranges,
                                         struct ptrail_inline_range *range, uint64_t *end) {
    const struct ptrail_place *place;
    PTRAIL_TRY(ranges->source->describe(ranges->source->context, range->space, range->first_address,
                                        &place));
    *end = place->end;
    range->inlined = place->scopes + 1;
    range->inlined_count = place->scope_count - 1;
    range->key = range->inlined_count ? range->inlined[range->inlined_count - 1].key : 0;
    return NULL;
}

struct ptrail_error *ptrail_inline_ranges_cut(struct ptrail_inline_ranges *ranges,
                                              const struct ptrail_block *block) {
    const struct ptrail_known_block *known;
    bool may_inline = false;
    PTRAIL_TRY(ptrail_effects_find(ranges->effects, block, &known));
    const struct ptrail_function *function = known->function;
    PTRAIL_TRY(has_source(ranges, function, &may_inline));
    if (!PTRAIL_REACH(&ranges->blocks, block->index))
        return ptrail_out_of_memory();

    struct ptrail_inline_range *last = NULL;
    uint64_t known_end = 0;
    for (unsigned i = 0; i < block->count; i++) {
        uint64_t address = ptrail_block_instruction(block, i);
        struct ptrail_inline_range range = {function, block->space, address,
                                            .has_source = may_inline};
        bool asks = may_inline && address >= known_end;
        if (asks)
            PTRAIL_TRY(find_inlined(ranges, &range, &known_end));
        if (!last || (asks && last->key != range.key)) {
            struct ptrail_inline_range **place =
                last ? &last->next : &ranges->blocks.items[block->index];
            if (!(last = *place = ptrail_arena_allocate(&ranges->arena, sizeof *last)))
                return ptrail_out_of_memory();
            *last = range;
        }
        last->last_address = address;
        last->instructions++;
    }
    return NULL;
}
