#include "history/pieces.h"

#include "history/by_index.h"

#include <stdlib.h>

enum { NOT_ASKED, WITHOUT_SOURCE, WITH_SOURCE };

void ptrail_pieces_deinit(struct ptrail_pieces *pieces) {
    free(pieces->blocks.items);
    free(pieces->has_source.items);
    ptrail_arena_deinit(&pieces->arena);
}

/* Asking about an address is slow, so it is not done in functions that have no lines. */
static struct ptrail_error *has_source(struct ptrail_pieces *pieces,
                                       const struct ptrail_function *function, bool *has) {
    if (!PTRAIL_REACH(&pieces->has_source, function->index))
        return ptrail_out_of_memory();
    uint8_t *answer = &pieces->has_source.items[function->index];
    if (*answer == NOT_ASKED) {
        const struct ptrail_source_place *place;
        PTRAIL_TRY(pieces->source->describe(pieces->source->context, function->space,
                                            function->address, &place));
        *answer = place->scopes[0].file ? WITH_SOURCE : WITHOUT_SOURCE;
    }
    *has = *answer == WITH_SOURCE;
    return NULL;
}

static struct ptrail_error *find_inlined(const struct ptrail_pieces *pieces,
                                         struct ptrail_block_piece *piece, uint64_t *end) {
    const struct ptrail_source_place *place;
    PTRAIL_TRY(pieces->source->describe(pieces->source->context, piece->space, piece->first_address,
                                        &place));
    *end = place->end;
    piece->inlined = place->scopes + 1;
    piece->inlined_count = place->scope_count - 1;
    piece->key = piece->inlined_count ? piece->inlined[piece->inlined_count - 1].key : 0;
    return NULL;
}

struct ptrail_error *ptrail_pieces_cut(struct ptrail_pieces *pieces,
                                       const struct ptrail_block *block) {
    struct ptrail_block_facts facts;
    bool may_inline = false;
    PTRAIL_TRY(ptrail_block_facts(pieces->functions, block, &facts));
    PTRAIL_TRY(has_source(pieces, facts.function, &may_inline));
    if (!PTRAIL_REACH(&pieces->blocks, block->index))
        return ptrail_out_of_memory();

    struct ptrail_block_piece *last = NULL;
    uint64_t known_end = 0;
    for (unsigned i = 0; i < block->count; i++) {
        uint64_t address = ptrail_block_instruction(block, i);
        struct ptrail_block_piece piece = {facts.function, block->space, address,
                                           .has_source = may_inline};
        bool asks = may_inline && address >= known_end;
        if (asks)
            PTRAIL_TRY(find_inlined(pieces, &piece, &known_end));
        if (!last || (asks && last->key != piece.key)) {
            struct ptrail_block_piece **place =
                last ? &last->next : &pieces->blocks.items[block->index];
            if (!(last = *place = ptrail_arena_allocate(&pieces->arena, sizeof *last)))
                return ptrail_out_of_memory();
            *last = piece;
        }
        last->last_address = address;
        last->instructions++;
    }
    return NULL;
}
