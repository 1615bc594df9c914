/* Cuts blocks where inlined calls begin and end, once for each block. */
#ifndef PTRAIL_HISTORY_PIECES_H
#define PTRAIL_HISTORY_PIECES_H

#include "history/segments.h"

/* Set the first two members and zero the rest. */
struct ptrail_pieces {
    struct ptrail_functions *functions;
    const struct ptrail_source_reader *source;
    PTRAIL_ARRAY(struct ptrail_block_piece *) blocks; /* the first piece, by block index */
    PTRAIL_ARRAY(uint8_t) has_source;                 /* by function index */
    struct ptrail_arena arena;
};

void ptrail_pieces_deinit(struct ptrail_pieces *pieces);

struct ptrail_error *ptrail_pieces_cut(struct ptrail_pieces *pieces,
                                       const struct ptrail_block *block);

static inline struct ptrail_error *ptrail_pieces_of(struct ptrail_pieces *pieces,
                                                    const struct ptrail_block *block,
                                                    struct ptrail_block_piece **first) {
    if (block->index >= pieces->blocks.count || !pieces->blocks.items[block->index])
        PTRAIL_TRY(ptrail_pieces_cut(pieces, block));
    *first = pieces->blocks.items[block->index];
    return NULL;
}

#endif
